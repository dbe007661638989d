//! Building the problem of one combination of sizes, types and labels.

use std::collections::HashSet;
use std::path::Path;

use kernmark_expr::{Expr, Scope};
use kernmark_plugin_api::{Access, Argument, Error, Literal, Problem, Result, Scalar, Tensor, Values};
use kernmark_text::is_identifier;
use toml::Spanned;

use crate::data::Store;
use crate::document::Document;
use crate::schema::{CheckTable, File, Named, ProblemTable, ScalarTable};
use crate::sweep::Point;
use crate::tensor::{self, Context};
use crate::{answers, check, key, structure};

/// The most dims, labels and arguments, together.
const MAX_NAMES: usize = 256;

/// Makes the problems of one file.
pub struct Builder<'a> {
    document: &'a Document<'a>,
    table: &'a ProblemTable,
    file: &'a File,
    functions: Scope<'static>,
    store: Store<'a>,
}

impl<'a> Builder<'a> {
    /// Checks everything that is the same for all combinations. Paths of data files are relative to `folder`.
    pub fn new(document: &'a Document, table: &'a ProblemTable, file: &'a File, folder: &'a Path) -> Result<Self> {
        check_names(document, table, &file.check)?;
        if table.op.get_ref().is_empty() {
            return Err(document.error(&table.op, "`op` is empty; name the operation"));
        }
        check::agree_with_tensors(document, &file.check, &table.tensors)?;
        if table.tensors.values().all(|tensor| tensor.access == Access::Read) {
            return Err(document.error(&table.op, "no tensor is an output; give one `access = \"write\"`"));
        }
        Ok(Self { document, table, file, functions: Scope::default(), store: Store::new(folder) })
    }

    /// Builds the problem of a combination, unless `when` leaves it out. An error names the combination.
    pub fn problem(&mut self, point: &Point) -> Result<Option<Problem>> {
        let mut chosen = point.labels.clone();
        self.build(point, &mut chosen).map_err(|error| with_combination(error, &chosen))
    }

    /// Adds each dim to `chosen` as it becomes known.
    fn build(&mut self, point: &Point, chosen: &mut Values) -> Result<Option<Problem>> {
        let Self { document, table, .. } = *self;
        let mut scope = self.functions.child();
        scope.set_all(&point.labels);
        let mut dims = Values::new();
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
        let constants = self.constants(&mut scope, chosen)?;
        let mut tensors = Vec::new();
        let mut digests = Vec::new();
        for (name, written) in &table.tensors {
            let mut context = Context { scope: &scope, chosen, store: &mut self.store, digests: &mut digests };
            let has_tolerance = self.file.check.get(name).is_some_and(check::has_tolerance);
            let tensor = document.within(name, context.tensor(name.get_ref(), written, has_tolerance))?;
            scope.set_record(&tensor.name, &record(&tensor));
            tensors.push(tensor);
        }
        let mut checks = Vec::new();
        for (name, written) in &self.file.check {
            checks.push(document.within(name, check::check(name.get_ref(), written, &scope))?);
        }
        let moved_bytes = tensors.iter().map(moved_bytes).fold(0, u64::saturating_add);
        let mut problem = Problem {
            op: table.op.get_ref().as_str().into(),
            dims,
            labels: point.labels.clone(),
            checks: checks.into(),
            precision: table.precision,
            flops: self.amount_or(0, &table.flops, &scope)?,
            bytes: self.amount_or(moved_bytes, &table.bytes, &scope)?,
            calls: self.amount_or(1, &table.calls, &scope)?,
            origin: point.origin.as_str().into(),
            arguments: tensors.into_iter().map(Argument::Tensor).chain(constants).collect(),
            ..Problem::default()
        };
        self.describe_inputs(&mut problem, &scope)?;
        // What a check allows doesn't change the key.
        problem.key = key::key(&problem, &digests)?.into();
        self.describe_outputs(&mut problem, &scope)?;
        Ok(Some(problem))
    }

    fn describe_inputs(&self, problem: &mut Problem, scope: &Scope) -> Result<()> {
        let document = self.document;
        if let Some(generator) = &self.file.generator {
            structure::mark_generated(document, generator, problem)?;
        }
        let tensors: Vec<_> = problem.tensors().cloned().collect();
        for ((name, written), tensor) in self.table.tensors.iter().zip(&tensors) {
            if let Some(structure) = document.within(name, structure::structure(written, tensor, scope))? {
                problem.set_structure(&tensor.name, structure);
            }
            document.within(name, structure::check_uses(problem, tensor))?;
        }
        Ok(())
    }

    fn describe_outputs(&self, problem: &mut Problem, scope: &Scope) -> Result<()> {
        if let Some(checker) = &self.file.checker {
            answers::mark_judged(self.document, checker, problem)?;
        }
        for (name, check) in &self.file.check {
            self.document.within(name, answers::describe(name.get_ref(), check, scope, problem))?;
        }
        Ok(())
    }

    /// Evaluates the scalars and the literals, and adds each to the scope.
    fn constants(&self, scope: &mut Scope, chosen: &Values) -> Result<Vec<Argument>> {
        let mut constants = Vec::new();
        for (name, written) in &self.table.scalars {
            let scalar = self.document.within(name, scalar(name.get_ref(), written, scope, chosen))?;
            scope.set(&scalar.name, &scalar.value);
            constants.push(Argument::Scalar(scalar));
        }
        for (name, expr) in &self.table.literals {
            let value = self.document.within(name, scope.value(expr))?;
            scope.set(name.get_ref(), &value);
            constants.push(Argument::Literal(Literal { name: name.get_ref().as_str().into(), value }));
        }
        Ok(constants)
    }

    fn amount_or(&self, default: u64, written: &Option<Spanned<Expr>>, scope: &Scope) -> Result<u64> {
        let Some(expr) = written else { return Ok(default) };
        amount(scope, expr.get_ref()).map_err(|error| error.at(self.document.place(expr)))
    }
}

/// Adds the chosen dims and labels to an error's message.
fn with_combination(error: Error, chosen: &Values) -> Error {
    let pairs: Vec<_> = chosen.iter().map(|(name, value)| format!("{name} = {value}")).collect();
    if pairs.is_empty() {
        return error;
    }
    Error::new(error.fault, format!("{error} (at {})", pairs.join(", ")))
}

/// Checks that every name that expressions and kernels can use is valid and unique.
fn check_names(document: &Document, table: &ProblemTable, checks: &Named<CheckTable>) -> Result<()> {
    // Every shape has the same dims as the first.
    let first_shape = table.shapes.as_ref().and_then(|shapes| shapes.get_ref().first());
    let shape_dims = first_shape.into_iter().flat_map(|shape| shape.get_ref().keys());
    let choices = shape_dims.chain(table.dims.keys()).chain(table.types.keys()).chain(table.labels.keys());
    let arguments = table.tensors.keys().chain(table.scalars.keys()).chain(table.literals.keys());
    let mut names = HashSet::new();
    for name in choices.chain(arguments) {
        document.within(name, declare(name.get_ref(), &mut names))?;
    }
    for (output, check) in checks {
        for (key, name) in [("scale", &check.scale), ("counts", &check.counts)] {
            let Some(name) = name else { continue };
            document.within(output, declare(name, &mut names).map_err(|error| error.at(key)))?;
        }
    }
    Ok(())
}

/// Adds a name to the set, or refuses it.
fn declare<'a>(name: &'a str, names: &mut HashSet<&'a str>) -> Result<()> {
    if !is_identifier(name) {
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

/// Evaluates a count, which may be an estimate such as `2.5 * double(n)`.
fn amount(scope: &Scope, expr: &Expr) -> Result<u64> {
    if let Some(count) = scope.value(expr)?.as_u64() {
        return Ok(count);
    }
    let number = scope.number(expr)?;
    if !(0.0..u64::MAX as f64).contains(&number) {
        return Err(Error::input(format_args!("`{expr}` is {number}; expected a count, 0 or more")));
    }
    Ok(number.round() as u64)
}

/// The bytes of a tensor's distinct elements, twice if they are read and written.
fn moved_bytes(tensor: &Tensor) -> u64 {
    let passes = if tensor.access == Access::ReadWrite { 2 } else { 1 };
    let distinct_per_axis = tensor.layout.axes().map(|axis| if axis.stride == 0 { 1 } else { axis.size });
    let distinct = distinct_per_axis.fold(1, u64::saturating_mul).min(tensor.layout.extent());
    distinct.saturating_mul(passes * tensor.data_type.bytes())
}
