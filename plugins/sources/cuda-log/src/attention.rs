//! Attention in cuDNN's log. It is one operation, or else a graph with a softmax between two products.

use kernmark_attention_problem::{Attention, Order, equal_lengths, usual_scale};
use kernmark_gemm_problem::spelling::quoted;
use kernmark_plugin_api::{DataType, Problem, Result};

use crate::cudnn::Operation;
use crate::record::Fields;

const PLAIN: &[&str] = &["matmul", "reduce_max", "sub", "exp", "reduce_add", "div", "matmul"];
/// The statistics for the backward pass, the scale, and a change of type.
const OPTIONAL: [&[&str]; 3] = [&["log", "add"], &["mul"], &["identity"]];
const CAUSAL_MASK: &[&str] = &["gen_index", "gen_index", "cmp_ge", "binary_select"];
/// These add the difference of the lengths to the mask's rows.
const BOTTOM_RIGHT: &[&str] = &["add", "sub"];
/// The tensors of the single operation that don't change its mathematics.
const PLAIN_TENSORS: [&str; 6] = ["qDesc", "kDesc", "vDesc", "oDesc", "statsDesc", "scaleDesc"];
/// The id of a tensor that isn't set.
const UNSET: &str = "-1";
/// The log has six digits of the scale.
const SCALE_ROUNDING: f32 = 1e-5;

const OTHER_SCORES: &str = "a mask or a bias";
const UNKNOWN_LENGTHS: &str = "lengths that the log lacks";
const UNKNOWN_TENSORS: &str = "tensors that the log doesn't describe";

/// The forward pass of attention, or else what keeps it from being run. `None` for another graph.
pub fn problem(operations: &[Operation]) -> Option<Result<Problem, String>> {
    let steps: Vec<_> = operations.iter().map(step).collect();
    let count = |name: &str| steps.iter().filter(|step| *step == name).count();
    let has_softmax = count("exp") + count("softmax") > 0;
    if count("sdpa_bwd") > 0 || (has_softmax && count("matmul") > 2) {
        return Some(Err("the gradients of attention".into()));
    }
    let graph = if count("sdpa_fwd") > 0 {
        Graph::of_one(operations)
    } else if has_softmax && count("matmul") == 2 {
        Graph::of_several(operations, steps)
    } else {
        return None;
    };
    let attention = graph.and_then(|graph| graph.attention()).map_err(|feature| format!("attention with {feature}"));
    Some(attention.and_then(|attention| attention.problem().map_err(|error| format!("attention: {error}"))))
}

/// What an operation does, such as `matmul`, `exp` or `reduce_max`.
fn step(operation: &Operation) -> String {
    let mode = operation.fields.get("mode").and_then(|mode| mode.strip_prefix("CUDNN_POINTWISE_"));
    let reduction = operation.fields.get("reduceOp").map(|name| name.replace("CUDNN_REDUCE_TENSOR", "reduce"));
    mode.or(reduction.as_deref()).unwrap_or(&operation.kind).to_lowercase()
}

#[derive(PartialEq)]
enum Mask {
    None,
    TopLeft,
    BottomRight,
}

/// The parts of a forward pass. The sizes of k follow from those of q and v.
struct Graph<'a> {
    q: Option<Fields<'a>>,
    v: Option<Fields<'a>>,
    scale: Option<Fields<'a>>,
    mask: Mask,
}

impl<'a> Graph<'a> {
    fn of_one(operations: &[Operation<'a>]) -> Result<Self, String> {
        let &[Operation { fields, .. }] = operations else { return Err(OTHER_SCORES.into()) };
        let tensor = |name| fields.descriptor(name).filter(|tensor| tensor.get("uid") != Some(UNSET));
        if tensor("seqLenKVDesc").is_some() {
            return Err(UNKNOWN_LENGTHS.into());
        }
        let tensor_count = fields.all("uid").filter(|uid| *uid != UNSET).count();
        if tensor_count > PLAIN_TENSORS.into_iter().filter_map(tensor).count() {
            return Err(OTHER_SCORES.into());
        }
        Ok(Self { q: tensor("qDesc"), v: tensor("vDesc"), scale: tensor("scaleDesc"), mask: Mask::None })
    }

    fn of_several(operations: &[Operation<'a>], steps: Vec<String>) -> Result<Self, String> {
        let fields_of = |name: &'static str| {
            operations.iter().zip(&steps).filter(move |(_, step)| *step == name).map(|(operation, _)| operation.fields)
        };
        // The first factor of the second product is the softmax, which isn't stored.
        let stores_a =
            |product: &Fields| product.descriptor("aDesc").is_some_and(|a| a.get("isVirtual") != Some("true"));
        Ok(Self {
            q: fields_of("matmul").find(stores_a).and_then(|product| product.descriptor("aDesc")),
            v: fields_of("matmul").find(|it| !stores_a(it)).and_then(|product| product.descriptor("bDesc")),
            scale: fields_of("mul").next().and_then(|product| product.descriptor("bDesc")),
            mask: mask(&steps)?,
        })
    }

    fn attention(&self) -> Result<Attention, String> {
        let q = self.q.and_then(Tensor::of).ok_or(UNKNOWN_TENSORS)?;
        let v = self.v.and_then(Tensor::of).ok_or(UNKNOWN_TENSORS)?;
        let [batch, heads, q_len, head_dim] = q.sizes;
        let [_, kv_heads, kv_len, v_dim] = v.sizes;
        let data_type = match q.type_name {
            "CUDNN_DATA_HALF" => DataType::F16,
            "CUDNN_DATA_BFLOAT16" => DataType::BF16,
            other => return Err(format!("the type {}", quoted(other))),
        };
        if self.mask == Mask::TopLeft && q_len != kv_len {
            return Err("a causal mask from the top left, and unequal lengths".into());
        }
        let lengths = |length| equal_lengths(batch, length).map_err(|_| format!("a batch of {batch}"));
        Ok(Attention {
            data_type,
            heads,
            kv_heads,
            head_dim,
            v_dim,
            q_lens: lengths(q_len)?,
            kv_lens: lengths(kv_len)?,
            is_causal: self.mask != Mask::None,
            scale: self.scale(head_dim)?,
            page_size: None,
            order: q.order,
            kv_order: v.order,
        })
    }

    /// The log has no value for a scale that lies on the device.
    fn scale(&self, head_dim: u64) -> Result<f32, String> {
        let Some(tensor) = self.scale else { return Ok(1.0) };
        if !tensor.sizes("dimA").is_ok_and(|sizes| sizes.iter().all(|size| *size == 1)) {
            return Err(OTHER_SCORES.into());
        }
        let usual = usual_scale(head_dim);
        let logged = tensor.number("value").map(|scale| scale as f32);
        Ok(logged.filter(|scale| (scale / usual - 1.0).abs() > SCALE_ROUNDING).unwrap_or(usual))
    }
}

/// Finds the mask among a graph's steps, whose order varies. Any step that isn't known may change the mathematics.
fn mask(steps: &[String]) -> Result<Mask, &'static str> {
    let mut rest: Vec<_> = steps.iter().map(String::as_str).collect();
    if rest.contains(&"rng") {
        return Err("dropout");
    }
    if rest.contains(&"cmp_lt") || rest.contains(&"paged_cache_load") {
        return Err(UNKNOWN_LENGTHS);
    }
    if !remove_all(&mut rest, PLAIN) {
        return Err("a softmax of an unknown form");
    }
    for part in OPTIONAL {
        remove_all(&mut rest, part);
    }
    let mask = if !remove_all(&mut rest, CAUSAL_MASK) {
        Mask::None
    } else if remove_all(&mut rest, BOTTOM_RIGHT) {
        Mask::BottomRight
    } else {
        Mask::TopLeft
    };
    if rest.is_empty() { Ok(mask) } else { Err(OTHER_SCORES) }
}

/// Removes each step of a part once, and returns true. If any is missing, it removes none.
fn remove_all(steps: &mut Vec<&str>, part: &[&str]) -> bool {
    let mut rest = steps.clone();
    for name in part {
        let Some(index) = rest.iter().position(|step| step == name) else { return false };
        rest.swap_remove(index);
    }
    *steps = rest;
    true
}

struct Tensor<'a> {
    type_name: &'a str,
    sizes: [u64; 4],
    order: Order,
}

impl<'a> Tensor<'a> {
    fn of(members: Fields<'a>) -> Option<Self> {
        let four = |name| <[u64; 4]>::try_from(members.sizes(name).ok()?).ok();
        let sizes = four("dimA")?;
        Some(Self { type_name: members.get("type")?, sizes, order: Order::of(&sizes, &four("strideA")?) })
    }
}
