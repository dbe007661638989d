//! The sizes of a transformer whose layers each have attention, and then an MLP or a mixture of experts.

use std::fmt::{self, Display};

use kernmark_gemm_problem::spelling::{self, quoted};
use kernmark_plugin_api::{DataType, Error, Result};
use kernmark_projection_problem::Scaling;

use crate::attention::Masking;
use crate::config::Config;

/// Keys of models whose layers have other parts, or differ in size.
#[rustfmt::skip]
const OTHER_ARCHITECTURES: [&str; 15] = [
    "encoder_layers", "num_decoder_layers", "d_kv", "block_configs", "hybrid_override_pattern", "attn_layer_period",
    "mamba_d_state", "state_size", "linear_conv_kernel_dim", "linear_attn_config", "attn_config", "ffn_config",
    "conv_L_cache", "lru_width", "altup_num_inputs",
];
const ATTENTION_LAYERS: [&str; 4] = ["full_attention", "sliding_attention", "chunked_attention", "attention"];
const EXPERT_COUNTS: [&str; 4] = ["num_local_experts", "n_routed_experts", "num_experts", "moe_num_experts"];
const ACTIVATIONS: [&str; 5] =
    ["hidden_activation", "hidden_act", "activation_function", "activation_type", "activation"];
/// How the names of models begin whose MLP has a gate, although their activation doesn't suggest one.
const GATED_MODELS: [&str; 4] = ["gemma", "modernbert", "bitnet", "chatglm"];
/// How the names of models begin whose MLP is four times as wide as the model, unless a key says otherwise.
const FOURFOLD_MODELS: [&str; 7] = ["gpt", "openai-gpt", "codegen", "bloom", "falcon", "RefinedWeb", "dinov2"];

pub struct Model {
    pub layers: u64,
    pub hidden: u64,
    pub heads: u64,
    pub attention: Attention,
    pub masking: Masking,
    /// The width of the MLP in the layers without experts.
    pub mlp: u64,
    pub is_gated: bool,
    pub experts: Option<Experts>,
    /// Set if the model has a head that predicts tokens.
    pub vocabulary: Option<u64>,
    pub biases: Biases,
    pub data_type: DataType,
    pub is_quantized: bool,
    /// The blocks of a model that multiplies in `e4m3` with scales for blocks, as DeepSeek-V3 does.
    pub scaling: Option<Scaling>,
}

pub enum Attention {
    /// Each head of keys and values serves a group of queries' heads. A group may be one head, or all.
    Grouped { kv_heads: u64, head_size: u64 },
    /// DeepSeek's multi-head latent attention.
    Latent { q_rank: Option<u64>, kv_rank: u64, key_size: u64, rope_size: u64, value_size: u64 },
}

pub struct Experts {
    /// The number of layers that have experts.
    pub layers: u64,
    pub count: u64,
    pub per_token: u64,
    pub width: u64,
    /// The width of the experts that every token uses, together.
    pub shared_width: Option<u64>,
}

pub struct Biases {
    pub qkv: bool,
    pub output: bool,
    pub mlp: bool,
}

impl Model {
    pub fn of(config: &Config) -> Result<Self> {
        check_architecture(config)?;
        let kind = config.text(&["model_type"]).unwrap_or_default();
        let hidden = config.required(&["hidden_size", "n_embd", "n_embed", "d_model", "dim"])?;
        let layers = config.required(&["num_hidden_layers", "n_layer", "n_layers", "num_layers"])?;
        // A step without an image skips the layers that attend to one.
        let skipped = config.list("cross_attention_layers").unwrap_or_default().len() as u64;
        let layers = layers.saturating_sub(skipped).max(1);
        let heads = config.required(&["num_attention_heads", "n_head", "n_heads", "num_heads"])?;
        let is_gated = is_gated(config, kind);
        let type_name = config.text(&["dtype", "torch_dtype"]).unwrap_or("bf16");
        Ok(Self {
            layers,
            hidden,
            heads,
            attention: attention(config, hidden, heads)?,
            masking: Masking::of(config, kind, layers),
            mlp: mlp_width(config, kind, hidden, is_gated)?,
            is_gated,
            experts: experts(config, kind, layers)?,
            vocabulary: config.size(&["padded_vocab_size", "vocab_size"])?.filter(|_| predicts_tokens(config)),
            biases: biases(config, kind, is_gated),
            data_type: spelling::data_type(type_name).map_err(|error| error.at("dtype"))?,
            is_quantized: config.find(&["quantization_config"]).is_some(),
            scaling: scaling(config),
        })
    }
}

fn scaling(config: &Config) -> Option<Scaling> {
    let (_, quantization) = config.find(&["quantization_config"])?;
    let [rows, length] = quantization["weight_block_size"].as_array()?.as_slice() else { return None };
    let blocks = format!("1x{length}+{rows}x{length}");
    blocks.parse().ok().filter(|_| quantization["quant_method"] == "fp8")
}

fn check_architecture(config: &Config) -> Result<()> {
    let layer_types = config.list("layer_types").unwrap_or_default().iter().filter_map(|name| name.as_str());
    let mut other_layers = layer_types.filter(|name| !ATTENTION_LAYERS.contains(name));
    let encoder = config.flag(&["is_encoder_decoder"]).filter(|is_set| *is_set).map(|_| "is_encoder_decoder");
    // In this list, 1 stands for attention with a softmax.
    let attention_types = config.list("attn_type_list").unwrap_or_default();
    let linear = attention_types.iter().any(|it| it != 1).then_some("attn_type_list");
    match config.find(&OTHER_ARCHITECTURES).map(|(key, _)| key).or(encoder).or(linear).or(other_layers.next()) {
        Some(sign) => Err(Error::input(format_args!(
            "a model with {} is not a plain stack of attention and MLP layers; record it with `kernmark capture`",
            quoted(sign)
        ))),
        None => Ok(()),
    }
}

/// No key says whether the MLP has a gate. Nearly all models that use SiLU have one, and few others do.
fn is_gated(config: &Config, kind: &str) -> bool {
    let by_activation = match config.text(&ACTIVATIONS) {
        Some(name) => ["silu", "swish"].contains(&name) || name.ends_with("glu"),
        None => kind == "qwen" || config.find(&["rms_norm_eps"]).is_some(),
    };
    by_activation
        || config.flag(&["use_swiglu_ffn"]) == Some(true)
        || GATED_MODELS.iter().any(|start| kind.starts_with(start))
}

fn mlp_width(config: &Config, kind: &str, hidden: u64, is_gated: bool) -> Result<u64> {
    // Llama 4's `intermediate_size` is that of its experts.
    let keys = ["intermediate_size_mlp", "intermediate_size", "ffn_hidden_size", "ffn_dim", "n_inner", "hidden_dim"];
    match config.size(&keys)? {
        // The first Qwen gives the width of the gate and the up projection together.
        Some(width) if kind == "qwen" => Ok(width / 2),
        Some(width) => Ok(width),
        None if !is_gated && FOURFOLD_MODELS.iter().any(|start| kind.starts_with(start)) => Ok(4 * hidden),
        None => config.required(&keys[1..]),
    }
}

/// A class is named after its task, as in `BertForMaskedLM`. One such as `BertModel` has no head.
fn predicts_tokens(config: &Config) -> bool {
    let Some(class) = config.class() else { return true };
    match class.rsplit_once("For").filter(|(_, task)| task.starts_with(char::is_uppercase)) {
        Some((_, task)) => task.contains("LM") || task.contains("Generation"),
        None => !class.ends_with("Model") || class.ends_with("LMHeadModel") || class == "ChatGLMModel",
    }
}

fn attention(config: &Config, hidden: u64, heads: u64) -> Result<Attention> {
    if let Some(kv_rank) = config.size(&["kv_lora_rank"])? {
        return Ok(Attention::Latent {
            q_rank: config.size(&["q_lora_rank"])?,
            kv_rank,
            key_size: config.required(&["qk_nope_head_dim"])?,
            rope_size: config.size(&["qk_rope_head_dim"])?.unwrap_or(0),
            value_size: config.required(&["v_head_dim"])?,
        });
    }
    let is_on = |key| config.flag(&[key]) == Some(true);
    let kv_heads = if is_on("multi_query") && !is_on("new_decoder_architecture") {
        1
    } else {
        config.size(&["num_key_value_heads", "num_kv_heads", "n_head_kv", "multi_query_group_num"])?.unwrap_or(heads)
    };
    let head_size = match config.size(&["head_dim", "kv_channels"])? {
        Some(size) => size,
        None => divide(hidden, "the hidden size", heads, "the number of heads")?,
    };
    Ok(Attention::Grouped { kv_heads, head_size })
}

fn experts(config: &Config, kind: &str, layers: u64) -> Result<Option<Experts>> {
    let Some(count) = config.size(&EXPERT_COUNTS)?.filter(|count| *count > 1) else { return Ok(None) };
    let per_token = config.required(&["num_experts_per_tok", "experts_per_token", "moe_topk", "moe_k"])?;
    if per_token > count {
        return Err(Error::input(format_args!("a token can't use {per_token} of {count} experts")));
    }
    let width = config.required(&["moe_intermediate_size", "intermediate_size"])?;
    let shared_count =
        config.size(&["n_shared_experts", "num_shared_experts", "num_shared_expert", "moe_num_shared_experts"])?;
    let shared_count = shared_count.or(kind.starts_with("llama4").then_some(1));
    let shared_width = config.size(&["shared_expert_intermediate_size", "shared_intermediate_size"])?;
    let shared_width = shared_width.or(shared_count.map(|count| count * width));
    Ok(Some(Experts { layers: layers_with_experts(config, layers)?, count, per_token, width, shared_width }))
}

fn layers_with_experts(config: &Config, layers: u64) -> Result<u64> {
    let listed = |key| config.list(key).map(|list| list.iter().filter_map(|it| it.as_u64()).collect::<Vec<_>>());
    let sparse = listed("moe_layers");
    let dense = listed("mlp_only_layers").unwrap_or_default();
    let first = config.size(&["first_k_dense_replace", "moe_layer_start_index", "num_dense_layers"])?.unwrap_or(0);
    // Qwen and Llama count their period from 1, and DeepSeek counts from 0.
    let step = config.size(&["decoder_sparse_step", "interleave_moe_layer_step"])?.unwrap_or(1);
    let period = config.size(&["moe_layer_freq"])?.unwrap_or(1);
    let has_experts = |layer: &u64| match &sparse {
        Some(sparse) => sparse.contains(layer),
        None => (layer + 1).is_multiple_of(step) && layer.is_multiple_of(period) && !dense.contains(layer),
    };
    Ok((first..layers).filter(has_experts).count() as u64)
}

/// Where no key says otherwise, the older models without a gate have biases, and the newer ones don't.
fn biases(config: &Config, kind: &str, is_gated: bool) -> Biases {
    let all = config.flag(&["bias", "use_bias", "enable_bias", "add_bias_linear"]).unwrap_or(!is_gated);
    let attention = config.flag(&["attention_bias"]).unwrap_or(all && !["gptj", "codegen"].contains(&kind));
    let is_early_qwen = kind == "qwen" || kind.starts_with("qwen2");
    Biases {
        qkv: config.flag(&["qkv_bias", "use_qkv_bias", "add_qkv_bias"]).unwrap_or(attention || is_early_qwen),
        output: attention && !kind.starts_with("glm"),
        mlp: config.flag(&["mlp_bias"]).unwrap_or(all || kind == "gpt_oss"),
    }
}

/// Divides exactly. Each number comes with its name, for the error.
pub fn divide(number: u64, name: &str, divisor: u64, divisor_name: &str) -> Result<u64> {
    if !number.is_multiple_of(divisor) {
        return Err(Error::input(format_args!(
            "{divisor_name} is {divisor}, but must divide {name}, which is {number}"
        )));
    }
    Ok(number / divisor)
}

/// Says how the configuration was understood, so that users can check it.
impl Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let gate = if self.is_gated { "with" } else { "without" };
        write!(f, "{} layers of width {}, {} heads", self.layers, self.hidden, self.heads)?;
        match self.attention {
            Attention::Grouped { kv_heads, .. } => write!(f, " ({kv_heads} for keys and values)")?,
            Attention::Latent { .. } => write!(f, " of latent attention")?,
        }
        write!(f, ", MLPs {gate} a gate")?;
        match &self.experts {
            Some(Experts { layers, count, per_token, .. }) => {
                write!(f, ", {per_token} of {count} experts in {layers} layers")
            }
            None => Ok(()),
        }
    }
}
