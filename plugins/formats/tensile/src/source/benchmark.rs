//! Benchmark configurations, in the usual format and in the alternate one, and lists of sizes.

use super::document::{Document, Group};
use super::keys::{Key, Keys};
use super::node::{Content, Node, Read};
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

pub fn read(root: &Node, options: &Options) -> Read<Document> {
    if root.get("BenchmarkProblems").is_none() && root.get("ProblemType").is_some() {
        let remedy = "give the list of sizes as the input, and this file as `-p tensile:config=FILE`";
        return Err(root.flaw(format_args!("this is the alternate format, which has no sizes; {remedy}")));
    }
    let mut keys = Keys::of(root)?;
    let mut document = read_globals(&mut keys, options)?;
    for problem in keys.require("BenchmarkProblems", |problems| problems.list().map(<[_]>::to_vec))? {
        let Some([problem_type, groups @ ..]) = problem.items() else {
            return Err(problem.is_not("a list of a problem type and its groups").within("BenchmarkProblems"));
        };
        let problem_type = ProblemType::read(problem_type, options, &mut document.remarks)?;
        let unstated = Node { line: problem.line, content: Content::Null };
        for group in groups.iter().chain(groups.is_empty().then_some(&unstated)) {
            let (list, mut finals) = sizes_of(group, &mut document.remarks)?;
            let list = list.unwrap_or_else(|| default_sizes(&problem_type, problem.line));
            document.add(Group::of(problem_type.clone(), &mut finals)?, &list)?;
            name_the_rest(&finals, &mut document.remarks);
        }
    }
    name_the_rest(&keys, &mut document.remarks);
    Ok(document)
}

/// A file with one `ProblemType` at its top. Its group has no sizes yet.
pub fn read_alternate(root: &Node, options: &Options) -> Read<Document> {
    let mut keys = Keys::of(root)?;
    let mut document = read_globals(&mut keys, options)?;
    let problem_type = keys.require("ProblemType", |map| ProblemType::read(map, options, &mut document.remarks))?;
    document.groups.push(Group::of(problem_type, &mut keys)?);
    name_the_rest(&keys, &mut document.remarks);
    Ok(document)
}

/// A list of sizes with no configuration. Its first entry shows whether they are batched.
pub fn read_bare_sizes(list: &Node, options: &Options) -> Read<Document> {
    let first = sizes::entries(list)?.into_iter().next().map(|entry| entry.value);
    let length = first.as_ref().and_then(|first| first.get("sizes").unwrap_or(first).items()).map(<[_]>::len);
    let (mut problem_type, mut document) = (options.bare_type.clone(), Document::default());
    if let Some(shape) = &mut problem_type.shape {
        shape.batched = !matches!(length, Some(..=3 | 7));
        let [a, b] = [shape.trans_a, shape.trans_b].map(|transposed| if transposed { 'T' } else { 'N' });
        let (input, remedy) = (problem_type.types.input, "`-p tensile:type=f16,trans_b=T` or `config=FILE` gives them");
        document.assumption = (!options.has_bare_type)
            .then(|| format!("a list of sizes has no type or transposes, so it is read as {input} {a}{b}; {remedy}"));
    }
    document.add(Group::of(problem_type, &mut Keys::default())?, list)?;
    Ok(document)
}

fn read_globals(keys: &mut Keys, options: &Options) -> Read<Document> {
    let mut globals = keys.get(&["GlobalParameters"], Keys::of)?.unwrap_or_default();
    let mut document = Document::default();
    document.settings = Settings::read(&mut globals, options, &mut document.remarks)?;
    name_the_rest(&globals, &mut document.remarks);
    Ok(document)
}

/// The first `ProblemSizes` of a group's final parameters, and the rest of those.
fn sizes_of(group: &Node, remarks: &mut Remarks) -> Read<(Option<Node>, Keys)> {
    let mut keys = Keys::of(group)?;
    let last_step = keys.take(&["BenchmarkFinalParameters"]);
    // With a slip in that key, the default sizes would run in place of the user's.
    if let Some(key) = keys.left.iter().find(|key| last_step.is_none() && has_sizes(key) && !key.is_among(STEPS)) {
        return Err(
            Node::of_text(key.line, &key.name).is_not("`BenchmarkFinalParameters`, with `ProblemSizes` in its list")
        );
    }
    name_the_rest(&keys, remarks);
    let Some(last_step) = last_step else { return Ok(Default::default()) };
    let items = last_step.read(|list| list.list()?.iter().map(Keys::of).collect::<Read<Vec<_>>>())?;
    let mut keys = Keys { line: last_step.line, left: items.into_iter().flat_map(|keys| keys.left).collect() };
    let mut lists = keys.take_all(&["ProblemSizes"]).into_iter();
    let first = lists
        .next()
        .ok_or_else(|| last_step.value.is_not("`- ProblemSizes:` and its entries").within(&last_step.name))?;
    if lists.next().is_some() {
        remarks.add("ProblemSizes after a group's first", remarks::UNUSED);
    }
    Ok((Some(first.value), keys))
}

fn has_sizes(key: &Key) -> bool {
    let items = key.value.items().unwrap_or(std::slice::from_ref(&key.value));
    items.iter().any(|item| ["ProblemSizes", "Exact", "Range"].iter().any(|name| item.get(name).is_some()))
}

/// The sizes of a group that states none: `Range: [[64, 64, 64, 512], 0, [1], 0]`, less the batch if it has none.
fn default_sizes(problem_type: &ProblemType, line: usize) -> Node {
    let text = |text| Node::of_text(line, text);
    let list = |items: &[Node]| Node { line, content: Content::List(items.into()) };
    let mut axes = vec![list(&["64", "64", "64", "512"].map(text)), text("0")];
    axes.extend(problem_type.shape.is_some_and(|shape| shape.batched).then(|| list(&[text("1")])));
    list(&[Node { line, content: Content::Map([(text("Range"), list(&axes))].into()) }])
}

fn name_the_rest(keys: &Keys, remarks: &mut Remarks) {
    keys.left.iter().for_each(|key| remarks.add_unread(key, remarks::GENERATOR));
}
