//! A tensor's type, layout and contents.

use std::fmt::Display;

use kernmark_expr::{Expr, Scope};
use kernmark_plugin_api::{Access, Contents, DataType, Error, Layout, MAX_RANK, Result, Tensor, Value, Values};

use crate::data::{Data, Store};
use crate::schema::{Pair, TensorTable};

/// What a combination's tensors are made from.
pub struct Context<'a, 'file> {
    pub scope: &'a Scope<'a>,
    /// The dims and labels.
    pub chosen: &'a Values,
    pub store: &'a mut Store<'file>,
    /// The hash of each input that has come from a file.
    pub digests: &'a mut Vec<blake3::Hash>,
}

impl Context<'_, '_> {
    pub fn tensor(&mut self, name: &str, written: &TensorTable, has_tolerance: bool) -> Result<Tensor> {
        let data_type = data_type(&written.data_type, self.chosen)?;
        let mut tensor = Tensor::new(name, data_type, self.layout(written)?, written.access);
        tensor.literal_sizes = self.literals("literal_sizes", &written.literal_sizes, &tensor.layout.sizes)?.into();
        tensor.literal_strides =
            self.literals("literal_strides", &written.literal_strides, &tensor.layout.strides)?.into();
        tensor.contents = self.contents(written, &tensor)?;
        if let Some(file) = &written.expected {
            let data = self.load(file, &tensor, data_type.widened())?;
            let is_coarser = data.stored_as.is_float() && data.stored_as.unit_roundoff() > data_type.unit_roundoff();
            if data_type.is_float() && is_coarser && !has_tolerance {
                return Err(Error::input(format_args!(
                    "{file} holds {}, too coarse to judge {data_type} by; save it as f64, or give [check.{name}] a tolerance",
                    data.stored_as
                )));
            }
            tensor.expected = Some(data.bytes).into();
        }
        Ok(tensor)
    }

    fn layout(&self, written: &TensorTable) -> Result<Layout> {
        if written.shape.len() > MAX_RANK {
            return Err(Error::input(format_args!("a tensor may have {MAX_RANK} axes at most; merge some")));
        }
        let sizes = self.scope.sizes(&written.shape)?;
        match &written.strides {
            None => Ok(Layout::row_major(&sizes)),
            Some(strides) if strides.len() == sizes.len() => Ok(Layout::new(&sizes, &self.scope.sizes(strides)?)),
            Some(strides) => {
                Err(Error::input(format_args!("{} strides for {} axes; give one each", strides.len(), sizes.len())))
            }
        }
    }

    fn literals(&self, key: &str, written: &[Expr], actual: &[u64]) -> Result<Vec<u64>> {
        let literals = self.scope.sizes(written)?;
        if literals.iter().zip(actual).any(|(literal, actual)| literal != actual) {
            return Err(Error::input(format_args!("`{key}` is {literals:?}, but has to be the start of {actual:?}")));
        }
        Ok(literals)
    }

    fn contents(&mut self, written: &TensorTable, tensor: &Tensor) -> Result<Contents> {
        let (scope, data_type) = (self.scope, tensor.data_type);
        let mut given = [
            written.range.as_ref().map(|pair| uniform(scope, pair, data_type)),
            written.integers.as_ref().map(|pair| integers(scope, pair, data_type)),
            written.normal.as_ref().map(|pair| normal(scope, pair)),
            written.constant.as_ref().map(|expr| rounded(&scope.value(expr)?, data_type).map(Contents::Constant)),
            written.pattern.map(|pattern| Ok(Contents::Pattern(pattern))),
            written.file.as_ref().map(|file| {
                let data = self.load(file, tensor, data_type)?;
                self.digests.push(data.digest);
                Ok(Contents::Data(data.bytes))
            }),
        ]
        .into_iter()
        .flatten();
        match (given.next(), given.next()) {
            (None, _) => Ok(Contents::Any),
            (_, Some(_)) => Err(Error::input("give only one of range, integers, normal, constant, pattern and file")),
            _ if tensor.access == Access::Write => {
                Err(Error::input("it is only written, so it has no contents; remove them, or make it `read-write`"))
            }
            (Some(contents), None) => contents,
        }
    }

    /// A file's array, laid out like the tensor. The file's name may hold dims and labels, as in `x_{rows}.npy`.
    fn load(&mut self, file: &str, tensor: &Tensor, data_type: DataType) -> Result<Data> {
        let fill =
            |file: String, (name, value): (&str, &Value)| file.replace(&format!("{{{name}}}"), &value.to_string());
        let file = self.chosen.iter().fold(file.into(), fill);
        self.store.load(&file, tensor, data_type).map_err(|error| error.at(file))
    }
}

/// A type, given by its name or by that of a label.
pub fn data_type(name: &str, labels: &Values) -> Result<DataType> {
    match labels.text(name).unwrap_or(name).parse() {
        Ok(DataType::TF32) => {
            Err(Error::input("tf32 is stored as f32; write that, and `precision.multiply = \"tf32\"`"))
        }
        parsed => parsed.map_err(|error| Error::input(format_args!("{error}, or a name under `types`"))),
    }
}

/// A number as a type holds it.
pub fn rounded(value: &Value, data_type: DataType) -> Result<Value> {
    let is_finite = |value: &Value| value.as_f64().is_some_and(f64::is_finite);
    let rounded = data_type.encode(value).and_then(|bytes| data_type.decode(&bytes));
    let kept = rounded.filter(|rounded| is_finite(rounded) == is_finite(value));
    kept.ok_or_else(|| Error::input(format_args!("{data_type} can't hold `{value}`; change the value or the type")))
}

fn numbers(scope: &Scope, Pair([first, second]): &Pair) -> Result<(f64, f64)> {
    Ok((scope.number(first)?, scope.number(second)?))
}

fn uniform(scope: &Scope, pair: &Pair, data_type: DataType) -> Result<Contents> {
    let ((low, high), (least, most)) = (numbers(scope, pair)?, data_type.range());
    let (first, last) = if data_type.is_float() { (low, high) } else { (low.ceil(), high.ceil() - 1.0) };
    if low < high && least <= first && first <= last && last <= most {
        return Ok(Contents::Uniform(low, high));
    }
    Err(misfit("range", low, high, format_args!("it has to rise, and to lie within {data_type}")))
}

fn integers(scope: &Scope, pair: &Pair, data_type: DataType) -> Result<Contents> {
    let ((low, high), (least, most)) = (numbers(scope, pair)?, data_type.range());
    // Read apart from the floats, which lose the last digits of a large integer.
    match (scope.value(&pair.0[0])?, scope.value(&pair.0[1])?) {
        (Value::Signed(first), Value::Signed(last)) if least <= low && first <= last && high <= most => {
            Ok(Contents::Integers(first, last))
        }
        _ => Err(misfit("integers", low, high, format_args!("give the least and the greatest, within {data_type}"))),
    }
}

fn normal(scope: &Scope, pair: &Pair) -> Result<Contents> {
    match numbers(scope, pair)? {
        (mean, spread) if mean.is_finite() && spread.is_finite() && spread >= 0.0 => Ok(Contents::Normal(mean, spread)),
        (mean, spread) => Err(misfit("normal", mean, spread, "give a finite mean and a standard deviation, 0 or more")),
    }
}

fn misfit(key: &str, first: f64, second: f64, remedy: impl Display) -> Error {
    Error::input(format_args!("`{key}` is [{first}, {second}]; {remedy}"))
}
