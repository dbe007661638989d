//! The attention that one device runs in a step, between the projections.

use kernmark_attention_problem::{self as problem, Order, equal_lengths, usual_scale};
use kernmark_plugin_api::{DataType, Error, Problem, Result};

use crate::config::Config;
use crate::layers::Step;
use crate::model::Attention;

/// Parts of the names of models that attend in both directions.
const ENCODERS: [&str; 10] =
    ["bert", "vit", "vision", "electra", "mpnet", "dino", "siglip", "esm", "wav2vec", "layoutlm"];
/// The ends of the names of the classes that only such models have.
const ENCODERS_TASKS: [&str; 4] = ["MaskedLM", "CTC", "ImageClassification", "AudioClassification"];
/// Parts of the names of models that change the scores, although no key says so.
const WITH_OTHER_SCORES: [&str; 4] = ["bloom", "gpt_oss", "deberta", "mpnet"];
const WINDOWS: [&str; 4] = ["sliding_window", "attention_chunk_size", "local_attention", "window_size"];
/// The keys that say after how many layers one has no window.
const WINDOW_PERIODS: [&str; 3] = ["sliding_window_pattern", "global_attn_every_n_layers", "no_rope_layer_interval"];

/// Which keys a model's queries see, and how.
pub struct Masking {
    is_causal: bool,
    pub layers: Vec<Layers>,
    /// Whether the scores get a bias, a cap or a sink.
    has_other_scores: bool,
}

/// The layers whose queries see the same keys.
pub struct Layers {
    pub count: u64,
    /// The most keys that a query sees.
    window: Option<u64>,
}

impl Masking {
    pub fn of(config: &Config, kind: &str, layers: u64) -> Self {
        let is_among = |parts: &[&str]| parts.iter().any(|part| kind.contains(part));
        let is_on = |key| config.flag(&[key]) == Some(true);
        let is_encoder = is_among(&ENCODERS)
            || is_on("use_bidirectional_attention")
            || config.class().is_some_and(|class| ENCODERS_TASKS.iter().any(|task| class.ends_with(task)));
        let window = config.find(&WINDOWS).and_then(|(_, size)| size.as_u64());
        let window = window.filter(|&size| size > 0 && config.flag(&["use_sliding_window"]) != Some(false));
        let full = layers_without_window(config, kind, layers);
        let groups = [Layers { count: full, window: None }, Layers { count: layers - full, window }];
        Self {
            is_causal: is_on("is_decoder") || !is_encoder,
            layers: groups.into_iter().filter(|group| group.count > 0).collect(),
            has_other_scores: is_among(&WITH_OTHER_SCORES)
                || is_on("alibi")
                || config.find(&["attn_logit_softcapping"]).is_some(),
        }
    }
}

impl Layers {
    /// How many of these keys the last query sees.
    fn seen(&self, keys: u64) -> u64 {
        self.window.map_or(keys, |window| window.min(keys))
    }
}

fn layers_without_window(config: &Config, kind: &str, layers: u64) -> u64 {
    if let Some(types) = config.list("layer_types") {
        return layers.min(types.iter().filter(|name| *name == "full_attention").count() as u64);
    }
    match config.find(&WINDOW_PERIODS).and_then(|(_, period)| period.as_u64()).filter(|period| *period > 0) {
        // These models begin with such a layer, and the others end each period with one.
        Some(period) if ["modernbert", "gpt_neo"].contains(&kind) => layers.div_ceil(period),
        Some(period) => layers / period,
        None => 0,
    }
}

impl Step<'_> {
    /// The sizes of a query and of a value.
    fn head_sizes(&self) -> (u64, u64) {
        match self.model.attention {
            Attention::Grouped { head_size, .. } => (head_size, head_size),
            Attention::Latent { key_size, rope_size, value_size, .. } => (key_size + rope_size, value_size),
        }
    }

    /// The flops of the forward pass in these layers.
    pub fn attention_flops(&self, layers: &Layers) -> f64 {
        let (head_dim, v_dim) = self.head_sizes();
        let keys = layers.seen(self.context.unwrap_or(self.tokens));
        // Under a causal mask, the first queries of a sequence see fewer keys.
        let hidden = if self.context.is_none() && self.model.masking.is_causal { keys * (keys - 1) / 2 } else { 0 };
        let factors = [2, self.tokens * keys - hidden, head_dim + v_dim, self.model.heads / self.tp, layers.count];
        factors.iter().map(|&factor| factor as f64).product()
    }

    /// The forward pass in one of these layers. An error says why it can't be run.
    pub fn attention_problem(&self, layers: &Layers, data_type: DataType) -> Result<Problem> {
        let masking = &self.model.masking;
        let (batch, q_len, kv_len) = match self.context {
            Some(keys) => (self.tokens, 1, layers.seen(keys)),
            None => (1, self.tokens, self.tokens),
        };
        if self.context.is_none() && self.tokens == 1 {
            return Err(Error::input("one token needs a cache; give its length as `-p hf-config:context=KEYS`"));
        }
        if layers.seen(kv_len) < kv_len {
            return Err(Error::input("a sliding window"));
        }
        if masking.has_other_scores {
            return Err(Error::input("a bias, a cap or a sink in the scores"));
        }
        let heads = self.model.heads / self.tp;
        let kv_heads = match self.model.attention {
            Attention::Grouped { kv_heads, .. } => (kv_heads / self.tp).max(1),
            Attention::Latent { .. } if self.context.is_none() => heads,
            Attention::Latent { .. } => return Err(Error::input("decoding from a latent cache")),
        };
        let (head_dim, v_dim) = self.head_sizes();
        let attention = problem::Attention {
            data_type,
            heads,
            kv_heads,
            head_dim,
            v_dim,
            q_lens: equal_lengths(batch, q_len)?,
            kv_lens: equal_lengths(batch, kv_len)?,
            is_causal: masking.is_causal && q_len > 1,
            scale: usual_scale(head_dim),
            page_size: None,
            order: Order::Bshd,
            kv_order: Order::Bshd,
        };
        attention.problem()
    }
}
