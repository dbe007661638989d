//! `ClientParameters.ini`: the options with which Tensile starts its client.

use kernmark_gemm_problem::spelling::quoted;

use super::data_type::Type;
use super::document::{Document, Group};
use super::keys::{Key, Keys};
use super::node::{Content, Diagnostic, Node, Parsed};
use super::problem_type::{ProblemType, Types};
use super::settings::Settings;
use super::shape::Shape;
use super::sizes::Size;
use super::{Options, data_type, remarks};

/// Keys that change the mathematics when they are on.
#[rustfmt::skip]
const FEATURES: &[&str] = &[
    "a-ops", "b-ops", "c-ops", "d-ops", "a-zero-pads", "b-zero-pads", "convolution-*", "fp16AltImpl*",
    "grouped-gemm", "mx-*", "output-amaxD", "sparse", "stochastic-rounding", "swizzle-tensor-*", "use-e",
    "use-gradient", "use-scale*",
];
/// Keys that describe one of those features, and are written whether or not it is on.
#[rustfmt::skip]
const DETAILS: &[&str] = &[
    "activation-*", "amaxD-type", "bias-*", "e-strides", "e-type", "init-e", "init-scale*",
    "prune-mode",
];
/// Keys that only TensileLite has.
const LITE: &[&str] = &["activation-type", "compute-input-type", "use-bias", "rotating-buffer-size"];

pub fn read(text: &str, options: &Options) -> Parsed<Document> {
    let mut keys = keys(text)?;
    let mut document = Document::default();
    document.settings = Settings::read(&mut keys, options, &mut document.remarks)?;
    let problem_type = read_type(&mut keys, options)?;
    let mut group = Group::of(problem_type, &mut keys)?;
    group.sizes = read_sizes(&mut keys, group.problem_type.shape)?;
    if !keys.flag(&["strided-batched"], true)? {
        document.remarks.add("strided-batched", remarks::POINTERS);
    }
    for key in &keys.unread {
        match remarks::reason(key) {
            Some(reason) => document.remarks.add_unread(key, reason),
            None => group.problem_type.check_unread_key(key, FEATURES, DETAILS, options, &mut document.remarks),
        }
    }
    document.push(group)?;
    Ok(document)
}

fn keys(text: &str) -> Parsed<Keys> {
    let mut keys = Keys { line: 1, unread: Vec::new() };
    // A carriage return ends a setting too, but doesn't count as a line.
    for (numbered_text, line) in text.split('\n').zip(1..) {
        for text in numbered_text.split('\r') {
            let text = text.split('#').next().unwrap_or_default().trim();
            if !text.is_empty() && !text.starts_with(';') {
                keys.unread.push(key(text, line)?);
            }
        }
    }
    Ok(keys)
}

fn key(text: &str, line: usize) -> Parsed<Key> {
    let (name, value) = text.split_once('=').ok_or_else(|| Node::of_text(line, text).unexpected("`key=value`"))?;
    let name = name.trim().chars().take(80).collect();
    Ok(Key { name, line, value: Node::of_text(line, value.trim().trim_matches('"')) })
}

fn read_type(keys: &mut Keys, options: &Options) -> Parsed<ProblemType> {
    let mut problem_type = ProblemType::begin(keys, LITE, options)?;
    let identifier = keys.require("problem-identifier", |node| match node.text() {
        Some(text) if text.starts_with("Contraction_") => Ok(node.clone()),
        _ => Err(node.unexpected("an identifier such as Contraction_l_Ailk_Bljk_Cijk_Dijk")),
    })?;
    let name = identifier.text().unwrap_or_default();
    problem_type.shape = Shape::of_identifier(name);
    if problem_type.shape.is_none() {
        problem_type.mark_unsupported(identifier.line, format!("{}, which is no GEMM", quoted(&identifier.excerpt(0))));
    }
    read_data_types(&mut problem_type, keys, &identifier)?;
    problem_type.conjugate(name.contains("C_B"), name.contains("C_C"));
    Ok(problem_type)
}

fn read_data_types(problem_type: &mut ProblemType, keys: &mut Keys, identifier: &Node) -> Parsed<()> {
    let common = take_stated(keys, "type");
    let mut key_of = |name| take_stated(keys, name).or(common.clone());
    let Some(a_key) = key_of("a-type") else {
        return Err(identifier.error("the problem has no type; add `type=Float`, or `a-type` and the others"));
    };
    let a = a_key.read(|node| problem_type.data_type(node))?;
    let b = type_or(a, key_of("b-type"), problem_type)?;
    let input = Type { b: b.b, ..a };
    let output = type_or(input, key_of("d-type"), problem_type)?;
    let compute = type_or(output, key_of("alpha-type"), problem_type)?;
    problem_type.expect(keys, &["compute-input-type-A"], input, |found| found.a)?;
    problem_type.expect(keys, &["compute-input-type-B"], input, |found| found.b)?;
    problem_type.expect(keys, &["compute-input-type"], input, |found| found.a)?;
    problem_type.expect(keys, &["c-type"], output, |found| found.a)?;
    problem_type.expect(keys, &["beta-type"], compute, |found| found.a)?;
    let is_tf32 = keys.get(&["f32-xdl-math-op"], data_type::is_tf32)?.unwrap_or(false);
    let high_precision = keys.flag(&["high-precision-accumulate"], false)?;
    problem_type.set_types(a_key.line, Types { input, output, compute, high_precision, is_tf32 });
    if a.is_complex != b.is_complex {
        problem_type.mark_unsupported(a_key.line, "real and complex types together".into());
    }
    Ok(())
}

/// Takes a key, and returns it unless its value is `None`.
fn take_stated(keys: &mut Keys, name: &str) -> Option<Key> {
    keys.take(&[name]).filter(|key| !key.value.is_none())
}

fn type_or(default: Type, key: Option<Key>, problem_type: &mut ProblemType) -> Parsed<Type> {
    let Some(key) = key else { return Ok(default) };
    key.read(|node| problem_type.data_type(node))
}

fn read_sizes(keys: &mut Keys, shape: Option<Shape>) -> Parsed<Vec<Size>> {
    let mut sizes = Vec::new();
    for key in keys.take_all(&["problem-size"]) {
        sizes.push(match shape {
            Some(shape) => key.read(|text| Size::read(&list(text), shape))?,
            None => Size::default(),
        });
    }
    if sizes.is_empty() {
        return Err(Diagnostic::new(1, "`problem-size` is missing; add one such as `problem-size=64,64,1,64`"));
    }
    read_strides(keys, &mut sizes, shape)?;
    let first = keys.get(&["problem-start-idx"], |node| match node.whole()? {
        first if first < sizes.len() as u64 => Ok(first as usize),
        _ => Err(node.unexpected(&format!("an index below {}, the number of sizes", sizes.len()))),
    })?;
    let count = keys.get(&["num-problems"], Node::whole_or_default)?.flatten().unwrap_or(u64::MAX);
    Ok(sizes.into_iter().skip(first.unwrap_or(0)).take(count as usize).collect())
}

/// Reads each matrix's strides, which are given once for all sizes or once for each.
fn read_strides(keys: &mut Keys, sizes: &mut [Size], shape: Option<Shape>) -> Parsed<()> {
    for (matrix, name) in ["a-strides", "b-strides", "c-strides", "d-strides"].into_iter().enumerate() {
        let given = keys.take_all(&[name]);
        if given.len() > 1 && given.len() != sizes.len() {
            let cause = format!("`{name}` is given {} times for {} sizes", given.len(), sizes.len());
            return Err(Diagnostic::new(given[0].line, format_args!("{cause}; give it once, or once for each")));
        }
        let Some(shape) = shape else { continue };
        for (size, key) in sizes.iter_mut().zip(given.iter().cycle()) {
            key.read(|text| size.read_strides(matrix, &list(text), shape))?;
        }
    }
    Ok(())
}

/// Splits a text at its commas or semicolons, into a list.
fn list(node: &Node) -> Node {
    let items = node.text().unwrap_or_default().split([',', ';']).map(|item| Node::of_text(node.line, item.trim()));
    Node { line: node.line, content: Content::List(items.collect()) }
}
