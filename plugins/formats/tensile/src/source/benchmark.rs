//! Benchmark configurations, in the usual format and in the alternate one, and lists of sizes.

use super::document::{Document, Group};
use super::keys::{Key, Keys};
use super::node::{Content, Node, Parsed};
use super::problem_type::ProblemType;
use super::remarks::{self, Remarks};
use super::settings::Settings;
use super::{Options, sizes};

/// The earlier steps of a group, which in old files have sizes of their own.
const STEPS: &[&str] = &[
    "BenchmarkCommonParameters",
    "ForkParameters",
    "BenchmarkForkParameters",
    "JoinParameters",
    "BenchmarkJoinParameters",
];

pub fn read(root: &Node, options: &Options) -> Parsed<Document> {
    if root.get("BenchmarkProblems").is_none() && root.get("ProblemType").is_some() {
        let remedy = "give the list of sizes as the input, and this file as `-p tensile:config=FILE`";
        return Err(root.error(format_args!("this is the alternate format, which has no sizes; {remedy}")));
    }
    let mut keys = Keys::of(root)?;
    let mut document = read_globals(&mut keys, options)?;
    let problems = keys.require("BenchmarkProblems", |problems| Ok(problems.list()?.to_vec()))?;
    for problem in &problems {
        read_problem(problem, options, &mut document)?;
    }
    note_unread(&keys, &mut document.remarks);
    Ok(document)
}

/// Reads one entry of `BenchmarkProblems`: a problem type, followed by its groups.
fn read_problem(problem: &Node, options: &Options, document: &mut Document) -> Parsed<()> {
    let Some([problem_type, groups @ ..]) = problem.items() else {
        return Err(problem.unexpected("a list of a problem type and its groups").within("BenchmarkProblems"));
    };
    let problem_type = ProblemType::read(problem_type, options, &mut document.remarks)?;
    let one_empty_group = [Node { line: problem.line, content: Content::Null }];
    let groups = if groups.is_empty() { &one_empty_group } else { groups };
    for group in groups {
        let FinalParameters { sizes, mut rest } = FinalParameters::of(group, &mut document.remarks)?;
        let sizes = sizes.unwrap_or_else(|| default_sizes(&problem_type, problem.line));
        document.add(Group::of(problem_type.clone(), &mut rest)?, &sizes)?;
        note_unread(&rest, &mut document.remarks);
    }
    Ok(())
}

/// Reads the alternate format, which has one `ProblemType` at its top. The document's one group has no sizes yet.
pub fn read_alternate(root: &Node, options: &Options) -> Parsed<Document> {
    let mut keys = Keys::of(root)?;
    let mut document = read_globals(&mut keys, options)?;
    let problem_type = keys.require("ProblemType", |map| ProblemType::read(map, options, &mut document.remarks))?;
    document.groups.push(Group::of(problem_type, &mut keys)?);
    note_unread(&keys, &mut document.remarks);
    Ok(document)
}

/// Reads a list of sizes that has no configuration. Its first entry shows whether the sizes are batched.
pub fn read_bare_sizes(list: &Node, options: &Options) -> Parsed<Document> {
    let entries = sizes::entries(list)?;
    let first_length = entries.first().and_then(|entry| entry_length(&entry.value));
    let mut problem_type = options.bare_type.clone();
    let mut document = Document::default();
    if let Some(shape) = &mut problem_type.shape {
        // An unbatched entry has three sizes, which four leading dimensions may follow.
        shape.batched = !matches!(first_length, Some(..=3 | 7));
        if !options.has_bare_type {
            let input = problem_type.types.input;
            let a = if shape.trans_a { 'T' } else { 'N' };
            let b = if shape.trans_b { 'T' } else { 'N' };
            let remedy = "`-p tensile:type=f16,trans_b=T` or `config=FILE` gives them";
            document.assumption =
                Some(format!("a list of sizes has no type or transposes, so it is read as {input} {a}{b}; {remedy}"));
        }
    }
    document.add(Group::of(problem_type, &mut Keys::default())?, list)?;
    Ok(document)
}

/// How many numbers or ranges an entry lists.
fn entry_length(entry: &Node) -> Option<usize> {
    let list = entry.get("sizes").unwrap_or(entry);
    Some(list.items()?.len())
}

fn read_globals(keys: &mut Keys, options: &Options) -> Parsed<Document> {
    let mut globals = keys.get(&["GlobalParameters"], Keys::of)?.unwrap_or_default();
    let mut document = Document::default();
    document.settings = Settings::read(&mut globals, options, &mut document.remarks)?;
    note_unread(&globals, &mut document.remarks);
    Ok(document)
}

/// A group's `BenchmarkFinalParameters`.
#[derive(Default)]
struct FinalParameters {
    /// The first `ProblemSizes`.
    sizes: Option<Node>,
    rest: Keys,
}

impl FinalParameters {
    fn of(group: &Node, remarks: &mut Remarks) -> Parsed<Self> {
        let mut keys = Keys::of(group)?;
        let last_step = keys.take(&["BenchmarkFinalParameters"]);
        note_unread(&keys, remarks);
        let Some(last_step) = last_step else {
            // If that key is misspelled, the default sizes would run in place of the user's.
            return match keys.unread.iter().find(|key| has_sizes(key) && !key.is_among(STEPS)) {
                Some(key) => Err(key.unexpected("`BenchmarkFinalParameters`, with `ProblemSizes` in its list")),
                None => Ok(Self::default()),
            };
        };
        let items: Vec<_> = last_step.read(|list| list.list()?.iter().map(Keys::of).collect())?;
        let mut rest = Keys { line: last_step.line, unread: items.into_iter().flat_map(|keys| keys.unread).collect() };
        let lists = rest.take_all(&["ProblemSizes"]);
        let Some(first) = lists.first() else {
            return Err(last_step.value.unexpected("`- ProblemSizes:` and its entries").within(&last_step.name));
        };
        if lists.len() > 1 {
            remarks.add("ProblemSizes after a group's first", remarks::UNUSED);
        }
        Ok(Self { sizes: Some(first.value.clone()), rest })
    }
}

fn has_sizes(key: &Key) -> bool {
    let items = key.value.items().unwrap_or(std::slice::from_ref(&key.value));
    items.iter().any(|item| item.get("ProblemSizes").or(item.get("Exact")).or(item.get("Range")).is_some())
}

/// The sizes of a group that states none: `Range: [[64, 64, 64, 512], 0, [1], 0]`, without the batch if it has none.
fn default_sizes(problem_type: &ProblemType, line: usize) -> Node {
    let text = |text| Node::of_text(line, text);
    let list = |items: &[Node]| Node { line, content: Content::List(items.into()) };
    let mut axes = vec![list(&["64", "64", "64", "512"].map(text)), text("0")];
    if problem_type.shape.is_some_and(|shape| shape.batched) {
        axes.push(list(&[text("1")]));
    }
    list(&[Node { line, content: Content::Map([(text("Range"), list(&axes))].into()) }])
}

/// Adds a remark for each key that nothing has read.
fn note_unread(keys: &Keys, remarks: &mut Remarks) {
    for key in &keys.unread {
        remarks.add_unread(key, remarks::GENERATOR);
    }
}
