//! One combination as a problem.

use std::collections::HashSet;
use std::path::Path;

use kernmark_expr::{Expr, Scope};
use kernmark_plugin_api::{Access, Argument, Error, Literal, Problem, Result, Scalar, Tensor, Values};
use toml::Spanned;

use crate::data::Store;
use crate::document::Document;
use crate::schema::{CheckTable, Named, ProblemTable, ScalarTable};
use crate::sweep::Point;
use crate::tensor::{self, Context};
use crate::{check, key};

/// The most dims, labels and arguments, together.
const MAX_NAMES: usize = 256;

/// Makes the problems of one file.
pub struct Builder<'a> {
    document: &'a Document<'a>,
    table: &'a ProblemTable,
    checks: &'a Named<CheckTable>,
    functions: Scope<'static>,
    store: Store<'a>,
}

impl<'a> Builder<'a> {
    /// Checks what no combination changes. Data files are sought in `folder`.
    pub fn new(
        document: &'a Document,
        table: &'a ProblemTable,
        checks: &'a Named<CheckTable>,
        folder: &'a Path,
    ) -> Result<Self> {
        let shape = table.shapes.iter().flat_map(|list| list.get_ref().first()).flat_map(|it| it.get_ref().keys());
        let choices = shape.chain(table.dims.keys()).chain(table.types.keys()).chain(table.labels.keys());
        let mut names = HashSet::new();
        for name in choices.chain(table.tensors.keys()).chain(table.scalars.keys()).chain(table.literals.keys()) {
            document.within(name, admit(name.get_ref(), &mut names))?;
        }
        for (output, check) in checks {
            for (key, name) in [("scale", &check.scale), ("counts", &check.counts)] {
                let Some(name) = name else { continue };
                document.within(output, admit(name, &mut names).map_err(|error| error.at(key)))?;
            }
        }
        if table.op.get_ref().is_empty() {
            return Err(document.error(&table.op, "`op` is empty; name the operation"));
        }
        check::agree_with_tensors(document, checks, &table.tensors)?;
        if table.tensors.values().all(|tensor| tensor.access == Access::Read) {
            return Err(document.error(&table.op, "no tensor is an output; give one `access = \"write\"`"));
        }
        Ok(Self { document, table, checks, functions: Scope::default(), store: Store::new(folder) })
    }

    /// The problem of a combination, unless `when` leaves it out.
    pub fn problem(&mut self, point: &Point) -> Result<Option<Problem>> {
        let mut chosen = point.labels.clone();
        self.build(point, &mut chosen).map_err(|error| {
            let chosen: Vec<_> = chosen.iter().map(|(name, value)| format!("{name} = {value}")).collect();
            if chosen.is_empty() {
                error
            } else {
                Error::new(error.fault, format!("{error} (at {})", chosen.join(", ")))
            }
        })
    }

    /// Adds each dim to `chosen` as it becomes known.
    fn build(&mut self, point: &Point, chosen: &mut Values) -> Result<Option<Problem>> {
        let (document, table) = (self.document, self.table);
        let (mut scope, mut dims) = (self.functions.child(), Values::new());
        scope.set_all(&point.labels);
        for (name, expr) in &point.dims {
            let size = document.within(name, scope.size(expr))?;
            scope.set(name.get_ref(), &size.into());
            dims.set(name.get_ref(), size);
            chosen.set(name.get_ref(), size);
        }
        if let Some(when) = &table.when
            && !scope.holds(when.get_ref()).map_err(|error| error.at(document.place(when)))?
        {
            return Ok(None);
        }
        let mut constants = Vec::new();
        for (name, written) in &table.scalars {
            let scalar = document.within(name, scalar(name.get_ref(), written, &scope, chosen))?;
            scope.set(&scalar.name, &scalar.value);
            constants.push(Argument::Scalar(scalar));
        }
        for (name, expr) in &table.literals {
            let value = document.within(name, scope.value(expr))?;
            scope.set(name.get_ref(), &value);
            constants.push(Argument::Literal(Literal { name: name.get_ref().as_str().into(), value }));
        }
        let (mut tensors, mut digests) = (Vec::new(), Vec::new());
        for (name, written) in &table.tensors {
            let mut context = Context { scope: &scope, chosen, store: &mut self.store, digests: &mut digests };
            let has_tolerance = self.checks.get(name).is_some_and(check::has_tolerance);
            let tensor = document.within(name, context.tensor(name.get_ref(), written, has_tolerance))?;
            scope.set_record(&tensor.name, &record(&tensor));
            tensors.push(tensor);
        }
        let amount = |written: &Option<Spanned<Expr>>, default| match written {
            Some(expr) => amount(&scope, expr.get_ref()).map_err(|error| error.at(document.place(expr))),
            None => Ok(default),
        };
        let checks =
            self.checks.iter().map(|(name, it)| document.within(name, check::check(name.get_ref(), it, &scope)));
        let problem = Problem {
            op: table.op.get_ref().as_str().into(),
            dims,
            labels: point.labels.clone(),
            checks: checks.collect::<Result<_>>()?,
            precision: table.precision,
            flops: amount(&table.flops, 0)?,
            bytes: amount(&table.bytes, tensors.iter().map(moved_bytes).fold(0, u64::saturating_add))?,
            calls: amount(&table.calls, 1)?,
            origin: point.origin.as_str().into(),
            arguments: tensors.into_iter().map(Argument::Tensor).chain(constants).collect(),
            ..Problem::default()
        };
        Ok(Some(Problem { key: key::key(&problem, &digests)?.into(), ..problem }))
    }
}

/// Adds a name to those that expressions and kernels can use.
fn admit<'a>(name: &'a str, names: &mut HashSet<&'a str>) -> Result<()> {
    let is_word = name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
    if !is_word || name.chars().next().is_none_or(|first| first.is_ascii_digit()) {
        Err(Error::input("a name has letters, digits and `_`, and starts with no digit; rename it"))
    } else if !names.insert(name) {
        Err(Error::input(format_args!("`{name}` names two things; rename one")))
    } else if names.len() > MAX_NAMES {
        Err(Error::input(format_args!("a problem may have {MAX_NAMES} dims, labels and arguments at most")))
    } else {
        Ok(())
    }
}

fn scalar(name: &str, written: &ScalarTable, scope: &Scope, labels: &Values) -> Result<Scalar> {
    let data_type = tensor::data_type(&written.data_type, labels)?;
    Ok(Scalar { name: name.into(), data_type, value: tensor::rounded(&scope.value(&written.value)?, data_type)? })
}

/// A tensor as expressions see it.
fn record(tensor: &Tensor) -> Values {
    Values::new()
        .with("sizes", tensor.layout.sizes.to_vec())
        .with("strides", tensor.layout.strides.to_vec())
        .with("type", tensor.data_type.name())
        .with("element_bytes", tensor.data_type.bytes())
}

/// A count, which may be an estimate such as `2.5 * double(n)`.
fn amount(scope: &Scope, expr: &Expr) -> Result<u64> {
    match scope.value(expr)?.as_u64() {
        Some(count) => Ok(count),
        None => match scope.number(expr)? {
            number if (0.0..u64::MAX as f64).contains(&number) => Ok(number.round() as u64),
            number => Err(Error::input(format_args!("`{expr}` is {number}; expected a count, 0 or more"))),
        },
    }
}

/// The bytes of a tensor's distinct elements, twice if they are read and written.
fn moved_bytes(tensor: &Tensor) -> u64 {
    let passes = if tensor.access == Access::ReadWrite { 2 } else { 1 };
    let steps = tensor.layout.axes().map(|axis| if axis.stride == 0 { 1 } else { axis.size });
    steps.fold(1, u64::saturating_mul).min(tensor.layout.extent()).saturating_mul(passes * tensor.data_type.bytes())
}
