//! Library logic: the sizes of its table of winners.

use super::Options;
use super::document::{Document, Group};
use super::keys::{Key, Keys};
use super::node::{Node, Parsed};
use super::problem_type::ProblemType;
use super::remarks;
use super::shape::Shape;
use super::sizes::Size;

/// The library types that only TensileLite has. The type is a file's 12th item.
const LITE_LIBRARIES: [&str; 4] = ["Equality", "GridBased", "FreeSize", "Range"];

/// The parts of a file, in either of its forms.
struct Parts<'a> {
    problem_type: &'a Node,
    table: &'a Node,
    metric: Option<&'a Node>,
    library: Option<&'a Node>,
}

pub fn is_logic(root: &Node) -> bool {
    let first = root.items().unwrap_or_default().first();
    first.is_some_and(|first| first.get("MinimumRequiredVersion").is_some()) || root.get("Solutions").is_some()
}

/// Whether a node holds a kernel's parameters, which make up most of a file and aren't needed.
pub fn is_solution(node: &Node) -> bool {
    node.get("SolutionIndex").is_some()
}

pub fn read(root: &Node, options: &Options) -> Parsed<Document> {
    let Parts { problem_type, table, metric, library } = parts(root)?;
    let library = library.and_then(Node::text).unwrap_or_default();
    let mut document = Document::default();
    let mut problem_type = ProblemType::read(problem_type, options, &mut document.remarks)?;
    problem_type.dialect.is_lite |= LITE_LIBRARIES.contains(&library);
    if let Some(metric) = metric {
        let key = Key { name: "PerfMetric".into(), line: metric.line, value: metric.clone() };
        document.remarks.add_unread(&key, remarks::GENERATOR);
    }
    if table.is_off() {
        return Err(table.error("this library has no table of sizes; run a benchmark configuration instead"));
    }
    let mut shape = problem_type.shape;
    if library == "Range" {
        problem_type.mark_unsupported(table.line, "a table of bounds, in place of sizes".into());
        shape = None;
    }
    let sizes = table.list()?.iter().map(|entry| read_entry(entry, shape)).collect::<Parsed<_>>()?;
    document.push(Group { sizes, ..Group::of(problem_type, &mut Keys::default())? })?;
    Ok(document)
}

/// Reads the sizes of one entry of the table. Without a shape, the entry is only counted.
fn read_entry(entry: &Node, shape: Option<Shape>) -> Parsed<Size> {
    let Some([sizes, _winner]) = entry.items() else {
        return Err(entry.unexpected("[[M, N, batch, K], [index, speed]]"));
    };
    match shape {
        Some(shape) => Size::read(sizes, shape),
        None => Ok(Size::default()),
    }
}

fn parts(root: &Node) -> Parsed<Parts<'_>> {
    if let Some(items) = root.items() {
        let [_, _, _, _, problem_type, _, _, table, ..] = items else {
            let cause = format!("library logic has its table as the 8th item, and this has {}", items.len());
            return Err(root.error(format_args!("{cause}; check that the file is whole")));
        };
        return Ok(Parts { problem_type, table, metric: items.get(10), library: items.get(11) });
    }
    let missing = |what| root.error(format_args!("this library logic has no {what}; check that the file is whole"));
    let table = root.get("Library").and_then(|library| library.get("table")).or(root.get("ExactLogic"));
    Ok(Parts {
        problem_type: root.get("ProblemType").ok_or_else(|| missing("`ProblemType`"))?,
        table: table.ok_or_else(|| missing("`table` in its `Library`"))?,
        metric: root.get("PerfMetric"),
        library: root.get("LibraryType"),
    })
}
