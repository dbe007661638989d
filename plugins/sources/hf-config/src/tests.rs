use kernmark_plugin_api::{Fault, Result, Values};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::{Config, Model, Workload};

fn llama(changes: Value) -> Value {
    let mut config = json!({
        "model_type": "llama", "hidden_size": 64, "intermediate_size": 160, "num_hidden_layers": 4, "vocab_size": 1001,
        "num_attention_heads": 8, "num_key_value_heads": 2, "hidden_act": "silu", "torch_dtype": "float16",
    });
    config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    config
}

/// Each GEMM's key without `gemm-f16-`, with its calls.
fn read(config: &Value, options: Values) -> Result<String> {
    let model = Model::of(&Config::parse("c", &config.to_string())?)?;
    let problems = Workload::new(&options)?.tally("c", &model)?.into_problems().filter(|it| it.op != "attention");
    Ok(problems.map(|it| format!("{} {}", it.key.replace("gemm-f16-", ""), it.calls)).collect::<Vec<_>>().join(", "))
}

fn options(tokens: &str, tp: u64, is_fused: bool) -> Values {
    Values::new().with("tokens", tokens).with("tp", tp).with("fused", is_fused)
}

#[test]
fn dense_models_are_split_by_heads_and_widths() {
    let plain = llama(json!({}));
    let fused = "TN-96x5x64 4, TN-64x5x64 4, TN-320x5x64 4, TN-64x5x160 4, TN-1001x5x64 1";
    assert_eq!(read(&plain, options("5", 1, true)).unwrap(), fused);
    assert_eq!(read(&json!({ "text_config": plain }), options("5", 1, true)).unwrap(), fused);
    let split = "TN-16x5x64 4, TN-8x5x64 8, TN-64x5x16 4, TN-40x5x64 8, TN-64x5x40 4, TN-251x5x64 1";
    assert_eq!(read(&plain, options("5", 4, false)).unwrap(), split);
    let training = read(&plain, options("5+1", 1, true).with("backward", true)).unwrap();
    assert!(training.starts_with("TN-96x5x64 4, NN-64x5x96 4, NT-64x96x5 4") && training.ends_with("NT-64x1001x1 1"));

    let gpt2 =
        json!({ "model_type": "gpt2", "n_embd": 64, "n_layer": 2, "n_head": 4, "n_inner": null, "dtype": "float16" });
    let biased = "TN-96x1x64-bias_m 2, TN-64x1x32 2, TN-128x1x64-bias_m 2, TN-64x1x128 2";
    assert_eq!(read(&gpt2, options("1", 2, true)).unwrap(), biased);
}

#[test]
fn a_language_model_within_another_has_the_defaults_of_its_type() {
    let nested = |inner: Value| read(&json!({ "dtype": "float16", "text_config": inner }), options("5", 1, true));
    let qwen = json!({ "model_type": "qwen2", "hidden_size": 64, "intermediate_size": 160, "num_key_value_heads": 2 });
    let expected = "TN-72x5x64-bias_m 32, TN-64x5x64 32, TN-320x5x64 32, TN-64x5x160 32, TN-151936x5x64 1";
    assert_eq!(nested(qwen.clone()).unwrap(), expected);
    assert_eq!(nested(json!({ "thinker_config": qwen })).unwrap(), expected);
    let gemma = json!({ "model_type": "gemma3_text", "hidden_size": 64, "intermediate_size": [160, 160] });
    let expected = "TN-4096x5x64 26, TN-64x5x2048 26, TN-320x5x64 26, TN-64x5x160 26, TN-262208x5x64 1";
    assert_eq!(nested(gemma).unwrap(), expected);
    let with_images = llama(json!({ "cross_attention_layers": [3], "attn_type_list": [1, 1] }));
    assert!(nested(with_images).unwrap().starts_with("TN-96x5x64 3"));
    assert!(Config::parse("c", r#"{"limits": [-Infinity, Infinity, NaN]}"#).is_ok());
}

#[test]
fn the_class_says_whether_a_head_predicts_tokens() {
    let has_head = |class: &str| {
        read(&llama(json!({ "architectures": [class] })), options("5", 1, true)).unwrap().contains("1001")
    };
    assert!(["BertForMaskedLM", "GPT2LMHeadModel", "ChatGLMModel", "MiniCPMV"].into_iter().all(has_head));
    assert!(!["XLMRobertaModel", "XLMRobertaForTokenClassification", "RoFormerModel"].into_iter().any(has_head));
}

#[test]
fn experts_share_the_tokens_evenly() {
    let deepseek = llama(json!({
        "n_routed_experts": 6, "num_experts_per_tok": 2, "moe_intermediate_size": 10, "n_shared_experts": 2,
        "first_k_dense_replace": 1, "kv_lora_rank": 12, "q_lora_rank": 24, "qk_nope_head_dim": 4, "qk_rope_head_dim": 2,
        "v_head_dim": 3,
    }));
    let expected = "TN-24x7x64 4, TN-48x7x24 4, TN-14x7x64 4, TN-56x7x12 4, TN-64x7x24 4, TN-320x7x64 1, TN-64x7x160 1, \
                    TN-6x7x64 3, TN-40x7x64 3, TN-64x7x20 3, grouped_14x20x64-groups6-even 3, \
                    grouped_14x64x10-groups6-even 3, TN-1001x7x64 1";
    assert_eq!(read(&deepseek, options("7", 1, true)).unwrap(), expected);
    let training = read(&deepseek, options("7", 1, true).with("backward", true)).unwrap();
    assert!(training.contains("grouped_14x64x20-groups6-even-b_kn 3, NT-64x20x3-batch2 3, NT-64x20x2-batch4 3"));
    let mixtral = llama(json!({ "num_local_experts": 8, "num_experts_per_tok": 2 }));
    let expected = "TN-8x1x64 4, TN-160x1x64 16, TN-64x1x160 8, TN-1001x1x64 1";
    assert!(read(&mixtral, options("1", 1, false)).unwrap().ends_with(expected));
}

#[test]
fn a_model_with_scales_for_blocks_keeps_its_router_and_its_head_wide() {
    let quantization = json!({ "quant_method": "fp8", "weight_block_size": [128, 128] });
    let model = llama(json!({ "num_experts": 8, "num_experts_per_tok": 2, "quantization_config": quantization }));
    let expected = "block_scaled_gemm-e4m3-5x96x64 4, block_scaled_gemm-e4m3-5x64x64 4, TN-8x5x64 4, \
                    grouped_gemm-e4m3-10x320x64-groups8-even 4, grouped_gemm-e4m3-10x64x160-groups8-even 4, TN-1001x5x64 1";
    assert_eq!(read(&model, options("5", 1, true)).unwrap().replace("-1x128+128x128-out_f16", ""), expected);
}

#[test]
fn attention_is_one_sequence_or_decodes_from_a_context() {
    let latent = json!({ "kv_lora_rank": 16, "qk_nope_head_dim": 16, "qk_rope_head_dim": 8, "v_head_dim": 16 });
    let windows = json!({ "sliding_window": 4, "sliding_window_pattern": 3 });
    let listed = json!({ "sliding_window": 4, "layer_types": ["sliding_attention", "full_attention"] });
    for (changes, tokens, context, expected) in [
        (json!({}), "5+3", "0+70", "f16-b1-h2x1-q5-kv5-d8-causal-bshd 4, attention-f16-b3-h2x1-q1-kv70-d8-bshd 4"),
        (json!({ "model_type": "bert", "sliding_window": 5 }), "5", "0", "f16-b1-h2x1-q5-kv5-d8-bshd 4"),
        (latent.clone(), "5", "0", "f16-b1-h2-q5-kv5-d24x16-causal-bshd 4"),
        (latent, "5", "9", "latent cache (4 calls)"),
        (json!({}), "1", "0", "context=KEYS` (4 calls)"),
        (json!({ "sliding_window": 4 }), "5", "0", "a sliding window (4 calls)"),
        (json!({ "sliding_window": 4 }), "5", "9", "f16-b5-h2x1-q1-kv4-d8-bshd 4"),
        (windows, "5", "9", "f16-b5-h2x1-q1-kv9-d8-bshd 1, attention-f16-b5-h2x1-q1-kv4-d8-bshd 3"),
        (listed, "5", "0", "a sliding window (3 calls), attention-f16-b1-h2x1-q5-kv5-d8-causal-bshd 1"),
        (json!({ "architectures": ["NewForMaskedLM"] }), "5", "0", "f16-b1-h2x1-q5-kv5-d8-bshd 4"),
        (json!({ "attn_logit_softcapping": 50.0 }), "5", "0", "in the scores (4 calls)"),
        (json!({ "torch_dtype": "float32" }), "5", "0", "use f16 or bf16 (4 calls)"),
    ] {
        let model = Model::of(&Config::parse("c", &llama(changes).to_string()).unwrap()).unwrap();
        let workload = Workload::new(&options(tokens, 4, true).with("context", context)).unwrap();
        let tally = workload.tally("c", &model).unwrap();
        let mut found = Vec::from_iter(tally.warning(""));
        found.extend(
            tally.into_problems().filter(|it| it.op == "attention").map(|it| format!("{} {}", it.key, it.calls)),
        );
        assert!(found.join(", ").ends_with(expected), "{found:?}");
    }
    assert!(Workload::new(&options("1", 1, true).with("context", "1+2")).is_err());
}

#[test]
fn what_would_be_misread_is_refused() {
    for (changes, tokens, tp, cause) in [
        (json!({}), "1", 3, "`tp` is 3, but must divide the number of heads, which is 8"),
        (json!({}), "1+0", 1, "tokens: 0 won't do"),
        (json!({}), "1,32", 1, "tokens: join several numbers by +"),
        (json!({}), "1", 0, "tp: 0 won't do"),
        (json!({ "intermediate_size": null }), "1", 1, "`intermediate_size` is missing"),
        (json!({ "intermediate_size": null, "hidden_act": "gelu" }), "1", 1, "`intermediate_size` is missing"),
        (json!({ "conv_L_cache": 3 }), "1", 1, "`conv_L_cache`"),
        (json!({ "attn_type_list": [0, 1] }), "1", 1, "`attn_type_list`"),
        (json!({ "intermediate_size": [8, 16] }), "1", 1, "`intermediate_size` must be one whole number"),
        (json!({ "layer_types": ["full_attention", "mamba"] }), "1", 1, "`mamba`"),
        (json!({ "is_encoder_decoder": true }), "1", 1, "`is_encoder_decoder`"),
    ] {
        let error = read(&llama(changes), options(tokens, tp, true)).unwrap_err();
        assert!(error.message.contains(cause), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn any_sizes_are_read_or_refused(sizes in prop::array::uniform8(prop::sample::select(&[0u64, 1, 8, 1 << 24][..]))) {
        let [hidden, heads, head, experts, per_token, width, shared, tokens] = sizes;
        let config = llama(json!({
            "hidden_size": hidden, "num_attention_heads": heads, "head_dim": head, "num_experts": experts,
            "num_experts_per_tok": per_token, "moe_intermediate_size": width, "n_shared_experts": shared,
        }));
        let outcome = read(&config, options(&tokens.to_string(), 1, true));
        prop_assert!(outcome.err().is_none_or(|error| error.fault == Fault::Input));
    }
}
