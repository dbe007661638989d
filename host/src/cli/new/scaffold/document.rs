//! Writes the kernel file's text.

use kernmark_expr::PLACEHOLDER;
use kernmark_plugin_api::{Access, DataType};

use super::candidate::Role;
use super::fit::Fit;
use super::group::Group;
use super::launch::Launch;
use super::problem::{self, Kind, Operand};
use super::program::Program;

/// The keys that name a kernel, which stay in its own table.
const OWN_KEYS: [&str; 3] = ["name", "entry", "launcher"];

#[derive(Clone, PartialEq)]
pub struct Line {
    key: String,
    value: String,
    comment: Option<String>,
}

impl Line {
    pub fn new(key: impl Into<String>, value: impl Into<String>) -> Self {
        Self { key: key.into(), value: value.into(), comment: None }
    }

    pub fn with_comment(self, comment: impl Into<String>) -> Self {
        Self { comment: Some(comment.into()), ..self }
    }

    /// The first part of the key. A kernel takes all of that part from `[defaults]`, or none of it.
    fn top_key(&self) -> &str {
        self.key.split('.').next().unwrap_or_default()
    }

    /// Whether it only defines a name, which does no harm to the kernels that don't use the name.
    fn is_definition(&self) -> bool {
        matches!(self.top_key(), "let" | "buffers")
    }
}

pub fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// An expression, which needs no quotes if it is a number.
pub fn value(expression: &str) -> String {
    let is_number = expression.parse::<f64>().is_ok() && expression.parse::<toml::Value>().is_ok();
    if is_number && !expression.starts_with(char::is_alphabetic) { expression.into() } else { quoted(expression) }
}

pub fn list(expressions: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    format!("[{}]", expressions.into_iter().map(|it| value(it.as_ref())).collect::<Vec<_>>().join(", "))
}

/// `code` has the keys that name the source. `needs_nvcc` says that the run-time compiler may refuse it.
pub fn text(op: &str, code: Vec<Line>, needs_nvcc: bool, group: &Group, program: &Program) -> String {
    let operands = problem::operands(group, program);
    let lines_of = |fit: &Fit, is_reference| {
        let mut lines = Launch { program, operands: &operands, fit, is_reference }.lines();
        if needs_nvcc && fit.candidate.role == Role::Kernel {
            lines.push(Line::new("compiler", quoted("nvcc")));
        }
        lines
    };
    let mut kernels: Vec<_> = group.solutions.iter().map(|fit| lines_of(fit, false)).collect();
    let defaults = [code, take_shared(&mut kernels)].concat();

    let mut text = table("[problem]", &problem_lines(op, &operands));
    text += &table("\n[defaults]", &defaults);
    text += "\n";
    if group.reference.candidate.role != Role::Native {
        text +=
            "# The source has no C reference for these kernels, so they are only checked against this one of them.\n";
    }
    text += &table("[reference]", &lines_of(&group.reference, true));
    text.extend(kernels.iter().map(|lines| table("\n[[kernel]]", lines)));
    text
}

fn table(header: &str, lines: &[Line]) -> String {
    let mut text = format!("{header}\n");
    for Line { key, value, comment } in lines {
        let comment = comment.as_ref().map(|comment| format!("  # {comment}")).unwrap_or_default();
        text += &format!("{key} = {value}{comment}\n");
    }
    text
}

/// Takes from the kernels the lines that can stand in `[defaults]`, so that each is filled in or changed only once.
fn take_shared(kernels: &mut [Vec<Line>]) -> Vec<Line> {
    let mut shared: Vec<Line> = Vec::new();
    let under = |lines: &[Line], key: &str| lines.iter().filter(|it| it.top_key() == key).cloned().collect::<Vec<_>>();
    for line in kernels.iter().flatten().filter(|it| kernels.len() > 1 && !OWN_KEYS.contains(&it.top_key())) {
        let of_first = under(&kernels[0], line.top_key());
        let is_in_all = kernels.iter().all(|lines| under(lines, line.top_key()) == of_first);
        if (is_in_all || line.is_definition()) && shared.iter().all(|known| known.key != line.key) {
            shared.push(line.clone());
        }
    }
    for lines in kernels {
        // A kernel whose buffer has another type keeps its own.
        let all = lines.clone();
        lines.retain(|line| !under(&all, line.top_key()).iter().all(|sibling| shared.contains(sibling)));
    }
    shared
}

fn problem_lines(op: &str, operands: &[Operand]) -> Vec<Line> {
    let has_open_shape = operands.iter().any(|operand| matches!(operand.kind, Kind::Tensor(_, None)));
    let dim_count = operands.iter().filter(|operand| matches!(operand.kind, Kind::Dim { .. })).count();
    let has_size_of_main = operands.iter().any(|operand| matches!(operand.kind, Kind::Dim { in_main: Some(_), .. }));
    // A problem of these sizes takes a GPU some microseconds, and the CPU some seconds.
    let usual_size = match dim_count {
        1 if !has_open_shape => 1 << 20,
        ..=2 => 1024,
        3 => 256,
        _ => 32,
    };
    let mut dims = Vec::new();
    let mut tensors = Vec::new();
    let mut scalars = Vec::new();
    for operand in operands {
        let name = &operand.name;
        let type_name = quoted(operand.data_type.map_or(PLACEHOLDER, DataType::name));
        match &operand.kind {
            // A usual size may not go with the source's own sizes, as a row's padded length has to go with its length.
            Kind::Dim { in_main: None, default: None } if has_size_of_main && has_open_shape => {
                dims.push(format!("{name} = {}", quoted(PLACEHOLDER)))
            }
            Kind::Dim { in_main, default } => {
                dims.push(format!("{name} = {}", in_main.or(*default).unwrap_or(usual_size)))
            }
            Kind::Scalar(number) => {
                let keys = format!("{{ type = {type_name}, value = {} }}", value(number));
                scalars.push(Line::new(format!("scalars.{name}"), keys));
            }
            Kind::Tensor(access, length) => {
                let shape = list([length.as_deref().unwrap_or(PLACEHOLDER)]);
                let mut keys = format!("type = {type_name}, shape = {shape}");
                keys += match access {
                    Access::Read => "",
                    Access::Write => ", access = \"write\"",
                    Access::ReadWrite => ", access = \"read-write\"",
                };
                let mut comment = None;
                // If every shape is known, then no tensor is indexed by these integers.
                if !operand.is_float() && *access == Access::Read && has_open_shape {
                    keys += &format!(", integers = {}", list(["0", PLACEHOLDER]));
                    comment = Some("The least and the greatest value, such as the last valid index.".into());
                } else if !operand.is_float() && *access != Access::Write {
                    comment = Some("If only some values are valid, add `integers = [LEAST, GREATEST]`.".into());
                }
                tensors.push(Line { key: format!("tensors.{name}"), value: format!("{{ {keys} }}"), comment });
            }
        }
    }
    let dims = (dim_count > 0).then(|| Line::new("dims", format!("{{ {} }}", dims.join(", "))));
    [Line::new("op", quoted(op))].into_iter().chain(dims).chain(tensors).chain(scalars).collect()
}
