//! `ClientParameters.ini`: the options with which Tensile starts its client.

use kernmark_gemm_problem::spelling::quoted;

use super::data_type::Type;
use super::document::{Document, Group};
use super::keys::{Key, Keys};
use super::node::{Content, Flaw, Node, Read};
use super::problem_type::ProblemType;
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

pub fn read(text: &str, options: &Options) -> Read<Document> {
    let (mut keys, mut document) = (keys(text)?, Document::default());
    document.settings = Settings::read(&mut keys, options, &mut document.remarks)?;
    let mut group = Group::of(read_type(&mut keys, options)?, &mut keys)?;
    group.sizes = read_sizes(&mut keys, group.problem_type.shape)?;
    if !keys.flag(&["strided-batched"], true)? {
        document.remarks.add("strided-batched", remarks::POINTERS);
    }
    for key in &keys.left {
        match remarks::reason(key) {
            Some(reason) => document.remarks.add_unread(key, reason),
            None => {
                group.problem_type.judge(key, FEATURES, key.is_among(DETAILS), &options.ignore, &mut document.remarks)
            }
        }
    }
    document.push(group)?;
    Ok(document)
}

fn keys(text: &str) -> Read<Keys> {
    let lines = text.split('\n').zip(1..).flat_map(|(text, line)| text.split('\r').map(move |text| (text, line)));
    let lines = lines.map(|(text, line)| (text.split('#').next().unwrap_or_default().trim(), line));
    let keys = lines.filter(|(text, _)| !text.is_empty() && !text.starts_with(';')).map(|(text, line)| {
        let (name, value) = text.split_once('=').ok_or_else(|| Node::of_text(line, text).is_not("`key=value`"))?;
        Ok(Key {
            name: name.trim().chars().take(80).collect(),
            line,
            value: Node::of_text(line, value.trim().trim_matches('"')),
        })
    });
    Ok(Keys { line: 1, left: keys.collect::<Read<_>>()? })
}

fn read_type(keys: &mut Keys, options: &Options) -> Read<ProblemType> {
    let mut this = ProblemType::begin(keys, LITE, options)?;
    let identifier = keys.require("problem-identifier", |node| match node.text() {
        Some(text) if text.starts_with("Contraction_") => Ok(node.clone()),
        _ => Err(node.is_not("an identifier such as Contraction_l_Ailk_Bljk_Cijk_Dijk")),
    })?;
    this.shape = identifier.text().and_then(Shape::of_identifier);
    if this.shape.is_none() {
        this.refuse(identifier.line, format!("{}, which is no GEMM", quoted(&identifier.sketch(0))));
    }

    let mut stated = |name: &str| keys.take(&[name]).filter(|key| !key.value.is_none());
    let [all, a, b, d, alpha] = ["type", "a-type", "b-type", "d-type", "alpha-type"].map(&mut stated);
    let Some(first) = a.as_ref().or(all.as_ref()) else {
        return Err(identifier.flaw("the problem has no type; add `type=Float`, or `a-type` and the others"));
    };
    let mut read = |key: &Key| key.read(|node| this.data_type(node));
    let of_a = read(first)?;
    let of_b = b.as_ref().or(all.as_ref()).map_or(Ok(of_a), &mut read)?;
    let input = Type { b: of_b.b, ..of_a };
    let output = d.as_ref().or(all.as_ref()).map_or(Ok(input), &mut read)?;
    let compute = alpha.as_ref().or(all.as_ref()).map_or(Ok(output), &mut read)?;
    this.expect_inputs(keys, [&["compute-input-type-A"], &["compute-input-type-B"]], input)?;
    this.expect(keys, &["compute-input-type"], input, |found| found.a)?;
    this.expect(keys, &["c-type"], output, |found| found.a)?;
    this.expect(keys, &["beta-type"], compute, |found| found.a)?;
    let is_tf32 = keys.get(&["f32-xdl-math-op"], data_type::is_tf32)?.unwrap_or(false);
    this.set_types(first.line, [input, output, compute], keys.flag(&["high-precision-accumulate"], false)?, is_tf32);
    if of_a.is_complex != of_b.is_complex {
        this.refuse(first.line, "real and complex types together".into());
    }
    let name = identifier.text().unwrap_or_default();
    this.conjugate(name.contains("C_B"), name.contains("C_C"));
    Ok(this)
}

fn read_sizes(keys: &mut Keys, shape: Option<Shape>) -> Read<Vec<Size>> {
    let size = |key: &Key| shape.map_or(Ok(Size::default()), |shape| key.read(|text| Size::read(&list(text), shape)));
    let mut sizes = keys.take_all(&["problem-size"]).iter().map(size).collect::<Read<Vec<_>>>()?;
    if sizes.is_empty() {
        return Err(Flaw::new(1, "`problem-size` is missing; add one such as `problem-size=64,64,1,64`"));
    }
    for (matrix, name) in ["a-strides", "b-strides", "c-strides", "d-strides"].into_iter().enumerate() {
        let given = keys.take_all(&[name]);
        if given.len() > 1 && given.len() != sizes.len() {
            let cause = format!("`{name}` is given {} times for {} sizes", given.len(), sizes.len());
            return Err(Flaw::new(given[0].line, format_args!("{cause}; give it once, or once for each")));
        }
        for (size, key) in sizes.iter_mut().zip(given.iter().cycle()) {
            shape.map(|shape| key.read(|text| size.read_strides(matrix, &list(text), shape))).transpose()?;
        }
    }
    let first = keys.get(&["problem-start-idx"], |node| match node.whole()? {
        first if first < sizes.len() as u64 => Ok(first as usize),
        _ => Err(node.is_not(&format!("an index below {}, the number of sizes", sizes.len()))),
    })?;
    let count = keys.get(&["num-problems"], Node::whole_or_default)?.flatten().unwrap_or(u64::MAX);
    Ok(sizes.into_iter().skip(first.unwrap_or(0)).take(count as usize).collect())
}

/// The numbers between commas or semicolons.
fn list(node: &Node) -> Node {
    let items = node.text().unwrap_or_default().split([',', ';']).map(|item| Node::of_text(node.line, item.trim()));
    Node { line: node.line, content: Content::List(items.collect()) }
}
