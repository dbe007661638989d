//! A job's arguments, as the tensors and scalars of a problem.

use kernmark_expr::Expr;
use kernmark_plugin_api::{DataType, Error, Result};
use kernmark_text::is_identifier;

use crate::job::{AccessType, Argument, Code, Job, MemoryType};
use crate::kernel_file::{identifier, quoted};
use crate::launch;
use crate::python::{self, Value, Variables};
use crate::space::{Space, is_word};

/// Words that mean something else in a kernel file.
const RESERVED: [&str; 7] = ["arguments", "workspace", "null", "true", "false", "device", "features"];

#[derive(Default)]
pub struct Arguments {
    pub tensors: Vec<Tensor>,
    /// Each scalar's name, type and value.
    pub scalars: Vec<(String, DataType, Value)>,
    /// The names of the kernel's parameters, in order.
    pub passed: Vec<String>,
    /// Each variable of the source, with the argument that fills it.
    pub constants: Vec<(String, String)>,
    pub shared_bytes: u64,
}

pub struct Tensor {
    pub name: String,
    pub job_name: Option<String>,
    pub data_type: DataType,
    /// The number of elements. A vector such as `float4` counts as its numbers.
    pub size: u64,
    pub access: AccessType,
    /// The key that gives its contents, with the value.
    pub contents: Option<String>,
    pub is_random: bool,
}

impl Tensor {
    pub fn bytes(&self) -> u64 {
        self.size.saturating_mul(self.data_type.bytes())
    }

    pub fn is_output(&self) -> bool {
        self.access != AccessType::ReadOnly
    }
}

impl Arguments {
    pub fn read(job: &Job, space: &Space, source: &str) -> Result<Self> {
        // As in Kernel Tuner, a tunable's name stands for the list of its values here.
        let mut variables = space.lists();
        variables.push(("ProblemSize".into(), launch::problem_size(job, space)?));
        let mut all = Self::default();
        for (argument, number) in job.kernel.arguments.iter().zip(1..) {
            let label = argument.name.clone().unwrap_or_else(|| format!("argument{number}"));
            let name = all.free_name(&label, space);
            let reader = Reader { job, argument, variables: &variables };
            all.add(&reader, name, source).map_err(|error| job.error(&label, format_args!("`{label}`: {error}")))?;
        }
        Ok(all)
    }

    fn free_name(&self, label: &str, space: &Space) -> String {
        let mut name = identifier(label);
        if !is_identifier(&name) {
            name.insert(0, '_');
        }
        let is_taken = |name: &str| {
            let tensors = self.tensors.iter().map(|tensor| &tensor.name);
            let mut names = tensors.chain(self.scalars.iter().map(|(name, ..)| name)).chain(space.tunables.keys());
            // The source gets each argument's type as a macro.
            let type_macro = format!("{}_TYPE", name.to_uppercase());
            names.any(|known| known == name || *known == type_macro) || RESERVED.contains(&name)
        };
        if Expr::parse(&name).is_err() {
            name.push('_');
        }
        while is_taken(&name) {
            name.push('_');
        }
        name
    }

    fn add(&mut self, reader: &Reader, name: String, source: &str) -> Result<()> {
        let argument = reader.argument;
        let is_symbol = argument.memory_type == MemoryType::Symbol;
        if argument.memory_type == MemoryType::Local {
            self.shared_bytes = self.shared_bytes.saturating_add(reader.tensor(name)?.bytes());
            return Ok(());
        }
        if argument.memory_type == MemoryType::Scalar || (is_symbol && argument.size.is_none()) {
            let (data_type, 1) = reader.data_type()? else {
                return Err(Error::input("a scalar has to be one number; port the job, and pass a struct in `args`"));
            };
            self.scalars.push((name.clone(), data_type, reader.fill_value(data_type)?));
        } else {
            self.tensors.push(reader.tensor(name.clone())?);
        }
        let is_constant = argument.mem_type.as_deref() == Some("Constant");
        if let Some(variable) = &argument.name
            && (is_symbol || (is_constant && declares_constant(source, variable)))
        {
            if !is_identifier(variable) {
                return Err(Error::input("it has to have the name of a variable of the source"));
            }
            self.constants.push((variable.clone(), name.clone()));
        }
        if !is_symbol {
            self.passed.push(name);
        }
        Ok(())
    }

    /// The bytes that one call has to move, by the job's own sizes.
    pub fn bytes(&self) -> u64 {
        let passes = |tensor: &Tensor| if tensor.access == AccessType::ReadWrite { 2 } else { 1 };
        self.tensors.iter().map(|tensor| tensor.bytes().saturating_mul(passes(tensor))).fold(0, u64::saturating_add)
    }

    /// Kernel Tuner doesn't notice a read beyond an array, so real jobs have sizes that lack a halo or are placeholders.
    /// This gives such inputs the size of the largest argument, and returns their names.
    pub fn enlarge_inputs(&mut self) -> Vec<String> {
        let largest = self.tensors.iter().map(|tensor| tensor.size).max().unwrap_or(0);
        let mut enlarged = Vec::new();
        for tensor in self.tensors.iter_mut().filter(|tensor| tensor.is_random && !tensor.is_output()) {
            let is_constant = self.constants.iter().any(|(_, name)| *name == tensor.name);
            if !is_constant && tensor.size < largest && (tensor.size == 1 || tensor.size > largest / 2) {
                tensor.size = largest;
                enlarged.push(tensor.name.clone());
            }
        }
        enlarged
    }
}

/// Jobs mark arguments as constant memory that their source takes only as parameters.
fn declares_constant(source: &str, name: &str) -> bool {
    let mut declarations = source.split("__constant__").skip(1).filter_map(|rest| rest.split(';').next());
    declarations.any(|declaration| declaration.split(|character| !is_word(character)).any(|word| word == name))
}

struct Reader<'a> {
    job: &'a Job,
    argument: &'a Argument,
    variables: &'a Variables,
}

impl Reader<'_> {
    fn evaluate(&self, key: &str, code: Option<&Code>) -> Result<Value> {
        let code = code.ok_or_else(|| Error::input(format_args!("`{key}` is missing")))?;
        let value = python::parse(&code.0).and_then(|node| python::evaluate(&node, self.variables));
        value.and_then(|value| value.number().and(Ok(value))).map_err(|error| error.at(key))
    }

    /// The type of the numbers, and how many of them an element has.
    fn data_type(&self) -> Result<(DataType, u64)> {
        let written = self.argument.data_type.as_str();
        let scalar = |name| match name {
            "bool" | "uint8" => Some(DataType::U8),
            "int8" => Some(DataType::I8),
            "int16" => Some(DataType::I16),
            "uint16" => Some(DataType::U16),
            "int32" | "int" => Some(DataType::I32),
            "uint32" | "uint" => Some(DataType::U32),
            "int64" => Some(DataType::I64),
            "uint64" => Some(DataType::U64),
            "half" => Some(DataType::F16),
            "float" | "float32" => Some(DataType::F32),
            "double" | "float64" => Some(DataType::F64),
            _ => None,
        };
        let vector = |lanes: u64| Some((scalar(written.strip_suffix(&lanes.to_string())?)?, lanes));
        let custom = self.argument.type_size.filter(|_| written == "custom").map(|bytes| (DataType::U8, bytes));
        let found = scalar(written).map(|data_type| (data_type, 1)).or([2, 4, 8, 16].into_iter().find_map(vector));
        found.or(custom).ok_or_else(|| {
            Error::input(format_args!(
                "`{written}` is no type; write one such as float or int32, or custom with `TypeSize`"
            ))
        })
    }

    fn fill_value(&self, data_type: DataType) -> Result<Value> {
        let value = self.evaluate("FillValue", self.argument.fill_value.as_ref())?;
        if data_type.is_float() { Ok(value) } else { value.integer().map(Value::Integer) }
    }

    fn tensor(&self, name: String) -> Result<Tensor> {
        let argument = self.argument;
        let (data_type, lanes) = self.data_type()?;
        let size = self.evaluate("Size", argument.size.as_ref())?.integer()?;
        let Some(size @ 1..) = size.checked_mul(lanes as i64) else {
            return Err(Error::input(format_args!("`Size` is {size}; it has to be 1 or more, and to fit in memory")));
        };
        let is_marked = argument.output.as_ref().is_some_and(|mark| *mark != 0 && *mark != false);
        let is_constant = argument.memory_type == MemoryType::Symbol || argument.mem_type.is_some();
        let access = match argument.access_type {
            Some(AccessType::ReadOnly) | None if is_marked => AccessType::ReadWrite,
            Some(access) => access,
            None if is_constant => AccessType::ReadOnly,
            None => AccessType::ReadWrite,
        };
        let is_random = argument.fill_type.as_deref() == Some("Random");
        let contents = self.contents(data_type)?;
        Ok(Tensor { name, job_name: argument.name.clone(), data_type, size: size as u64, access, contents, is_random })
    }

    fn contents(&self, data_type: DataType) -> Result<Option<String>> {
        let argument = self.argument;
        let has_value = argument.fill_value.is_some();
        Ok(Some(match argument.fill_type.as_deref() {
            None if !has_value => return Ok(None),
            Some("Constant") if !has_value => "constant = 0".into(),
            None | Some("Constant") => format!("constant = {}", self.fill_value(data_type)?),
            // Kernel Tuner ignores the `FillValue` of random floats.
            Some("Random") if data_type.is_float() => "normal = [0, 1]".into(),
            Some("Random") if has_value => format!("integers = [0, {}]", self.fill_value(data_type)?.integer()?.max(1)),
            Some("Random") => "integers = [0, 1]".into(),
            Some("BinaryRaw") => format!("file = {}", raw_file(self.job, argument.data_source.as_deref())?),
            Some(other) => {
                return Err(Error::input(format_args!(
                    "the `FillType` {other} isn't supported; use Constant or Random, or save the data and use BinaryRaw"
                )));
            }
        }))
    }
}

/// The value by which a kernel file names a `DataSource`.
pub fn raw_file(job: &Job, data_source: Option<&str>) -> Result<String> {
    let file = data_source.ok_or_else(|| Error::input("BinaryRaw needs a `DataSource`"))?;
    Ok(quoted(&format!("{}:raw", job.find(file)?.display())))
}
