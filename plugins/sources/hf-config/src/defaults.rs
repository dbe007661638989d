//! The settings that Hugging Face's library gives a model whose file leaves them out.
//!
//! A model with several parts is often saved with only those settings of its language model that differ from these.

use serde_json::{Value, json};

/// The settings of a `model_type`. A type that isn't known has none.
pub fn of(kind: &str) -> Value {
    match kind {
        "llama" => json!({
            "hidden_size": 4096, "intermediate_size": 11008, "num_hidden_layers": 32, "num_attention_heads": 32,
            "vocab_size": 32000, "hidden_act": "silu",
        }),
        "mistral" => json!({
            "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32, "num_attention_heads": 32,
            "num_key_value_heads": 8, "vocab_size": 32000, "hidden_act": "silu", "sliding_window": 4096,
        }),
        "qwen2" => json!({
            "hidden_size": 4096, "intermediate_size": 22016, "num_hidden_layers": 32, "num_attention_heads": 32,
            "num_key_value_heads": 32, "vocab_size": 151936, "hidden_act": "silu", "use_sliding_window": false,
        }),
        "gemma" => json!({
            "hidden_size": 3072, "intermediate_size": 24576, "num_hidden_layers": 28, "num_attention_heads": 16,
            "num_key_value_heads": 16, "head_dim": 256, "vocab_size": 256000,
        }),
        "gemma2" => json!({
            "hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26, "num_attention_heads": 8,
            "num_key_value_heads": 4, "head_dim": 256, "vocab_size": 256000, "sliding_window": 4096,
            "sliding_window_pattern": 2, "attn_logit_softcapping": 50.0,
        }),
        "gemma3_text" => json!({
            "hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26, "num_attention_heads": 8,
            "num_key_value_heads": 4, "head_dim": 256, "vocab_size": 262208, "sliding_window": 4096,
            "sliding_window_pattern": 6,
        }),
        "llama4_text" => json!({ "no_rope_layer_interval": 4 }),
        "nemotron" => json!({ "attention_bias": false, "mlp_bias": false }),
        "gpt_neo" => json!({ "qkv_bias": false, "sliding_window_pattern": 2 }),
        _ => Value::Null,
    }
}
