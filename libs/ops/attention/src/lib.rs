//! Describes the forward pass of attention as a problem, for the sources that create one and the libraries that run one.
//!
//! Each head computes out = softmax(scale · q kᵀ) v. The four tensors have the axes `[batch, head, position, dim]`,
//! whatever their layout. Sequences of unequal lengths are packed into a batch of 1, and a cache has pages in place of
//! the batch.

mod problem;

use kernmark_plugin_api::{DataType, Error, Result};

pub use problem::starts;

/// The operation's name.
pub const OP: &str = "attention";
/// The most sequences in a batch.
pub const MAX_BATCH: u64 = 1 << 16;
/// The most tokens in a batch, and the most slots in a cache. Kernels can add any two positions as 32-bit integers.
const MAX_TOKENS: u64 = 1 << 30;
const MAX_HEADS: u64 = 1 << 15;
/// The reference keeps 16 queries of this size in shared memory.
const MAX_HEAD_DIM: u64 = 576;
/// A head's size is a multiple of this, so that each row is aligned to 16 bytes.
const HEAD_DIM_STEP: u64 = 8;

/// The order of a tensor's axes in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The positions of one head lie together.
    Bhsd,
    /// The heads of one position lie together.
    Bshd,
}

/// One call of attention.
#[derive(Clone, Debug, PartialEq)]
pub struct Attention {
    pub data_type: DataType,
    pub heads: u64,
    /// The heads of k and v. Each serves a group of neighbouring heads of q.
    pub kv_heads: u64,
    /// The size of a query and of a key.
    pub head_dim: u64,
    /// The size of a value and of a result.
    pub v_dim: u64,
    /// The number of queries of each sequence.
    pub q_lens: Vec<u64>,
    /// The number of keys of each sequence.
    pub kv_lens: Vec<u64>,
    /// Whether each query sees only the keys up to its own position. The last query stands at the last key.
    pub is_causal: bool,
    /// The factor on the scores.
    pub scale: f32,
    /// The keys in a page, if k and v are a paged cache.
    pub page_size: Option<u64>,
    /// The order of q and out.
    pub order: Order,
    /// The order of k and v.
    pub kv_order: Order,
}

impl Order {
    pub const ALL: [Self; 2] = [Self::Bhsd, Self::Bshd];

    /// The order of a tensor with four axes. Gaps are lost, such as those of a slice of one projection for q, k and v.
    pub fn of(sizes: &[u64], strides: &[u64]) -> Self {
        let has_both_axes = sizes[1] > 1 && sizes[2] > 1;
        if has_both_axes && strides[1] < strides[2] { Self::Bshd } else { Self::Bhsd }
    }

    /// The value of the labels `layout` and `kv_layout`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bhsd => "bhsd",
            Self::Bshd => "bshd",
        }
    }
}

/// The usual factor on the scores, 1 / √`head_dim`.
pub fn usual_scale(head_dim: u64) -> f32 {
    (head_dim as f64).sqrt().recip() as f32
}

/// One length for each sequence of a batch.
pub fn equal_lengths(batch: u64, length: u64) -> Result<Vec<u64>> {
    check_size("batch", batch, MAX_BATCH)?;
    Ok(vec![length; batch as usize])
}

fn check_size(name: &str, size: u64, most: u64) -> Result<()> {
    if !(1..=most).contains(&size) {
        return Err(Error::input(format_args!("{name} is {size}, but must be from 1 to {most}")));
    }
    Ok(())
}

fn are_equal(lengths: &[u64]) -> bool {
    lengths.windows(2).all(|pair| pair[0] == pair[1])
}

fn longest(lengths: &[u64]) -> u64 {
    lengths.iter().copied().max().unwrap_or(0)
}

/// Writes lengths for a key. A long list becomes its sum and its hash.
fn spelled(lengths: &[u64]) -> String {
    const MAX_LISTED: usize = 8;
    if are_equal(lengths) {
        return longest(lengths).to_string();
    }
    if lengths.len() <= MAX_LISTED {
        return lengths.iter().map(u64::to_string).collect::<Vec<_>>().join("+");
    }
    // This is FNV-1a over whole numbers. Keys are stored, so it must never change.
    let hash = lengths.iter().fold(0xcbf29ce484222325u64, |hash, length| (hash ^ length).wrapping_mul(0x100000001b3));
    format!("sum{}.{hash:016x}", lengths.iter().sum::<u64>())
}

impl Attention {
    pub fn batch(&self) -> u64 {
        self.q_lens.len() as u64
    }

    /// The most queries of a sequence.
    pub fn q_len(&self) -> u64 {
        longest(&self.q_lens)
    }

    /// The most keys of a sequence.
    pub fn kv_len(&self) -> u64 {
        longest(&self.kv_lens)
    }

    /// Whether the sequences of q and out lie one after another in a batch of 1. Those of k and v then do too, unless
    /// they are paged.
    pub fn is_packed(&self) -> bool {
        !are_equal(&self.q_lens) || (self.page_size.is_none() && !are_equal(&self.kv_lens))
    }

    /// The length of a row of the block table, if there is one.
    pub fn pages_per_sequence(&self) -> Option<u64> {
        self.page_size.map(|size| self.kv_len().div_ceil(size))
    }

    /// Returns an error unless the type and the sizes are valid.
    pub fn check(&self) -> Result<()> {
        let Self { data_type, heads, kv_heads, scale, .. } = *self;
        if ![DataType::F16, DataType::BF16].contains(&data_type) {
            return Err(Error::input(format_args!("attention in {data_type} is not supported; use f16 or bf16")));
        }
        check_size("heads", heads, MAX_HEADS)?;
        check_size("kv_heads", kv_heads, MAX_HEADS)?;
        if !heads.is_multiple_of(kv_heads) {
            return Err(Error::input(format_args!("kv_heads is {kv_heads}, but must divide heads, which is {heads}")));
        }
        for (name, size) in [("head_dim", self.head_dim), ("v_dim", self.v_dim)] {
            if !size.is_multiple_of(HEAD_DIM_STEP) || !(1..=MAX_HEAD_DIM).contains(&size) {
                return Err(Error::input(format_args!(
                    "{name} is {size}, but must be a multiple of {HEAD_DIM_STEP} from {HEAD_DIM_STEP} to {MAX_HEAD_DIM}"
                )));
            }
        }
        if !(scale.is_normal() && scale > 0.0) {
            return Err(Error::input(format_args!("scale is {scale}, but must be a positive f32")));
        }
        self.check_lengths()?;
        let has_packed_keys = self.is_packed() && self.page_size.is_none();
        if (self.is_packed() && self.order != Order::Bshd) || (has_packed_keys && self.kv_order != Order::Bshd) {
            return Err(Error::input("sequences of unequal lengths are packed, which needs the layout bshd"));
        }
        Ok(())
    }

    fn check_lengths(&self) -> Result<()> {
        check_size("batch", self.batch(), MAX_BATCH)?;
        if self.q_lens.len() != self.kv_lens.len() {
            let counts = format!("q_len has {} lengths and kv_len has {}", self.q_lens.len(), self.kv_lens.len());
            return Err(Error::input(format_args!("{counts}; give both one length for each sequence")));
        }
        for (name, lengths) in [("kv_len", &self.kv_lens), ("q_len", &self.q_lens)] {
            lengths.iter().try_for_each(|&length| check_size(name, length, MAX_TOKENS))?;
            check_size(&format!("the batch's sum of {name}"), lengths.iter().sum(), MAX_TOKENS)?;
        }
        if self.is_causal
            && let Some((queries, keys)) = self.lengths().find(|(queries, keys)| queries > keys)
        {
            return Err(Error::input(format_args!(
                "under a causal mask, the first of {queries} queries would see none of {keys} keys; give at least as \
                 many keys as queries"
            )));
        }
        if let Some(size) = self.page_size {
            check_size("page_size", size, MAX_TOKENS)?;
            check_size(
                "the number of slots in the cache",
                self.batch() * self.kv_len().next_multiple_of(size),
                MAX_TOKENS,
            )?;
        }
        Ok(())
    }

    /// The numbers of queries and keys of each sequence.
    fn lengths(&self) -> impl Iterator<Item = (u64, u64)> {
        self.q_lens.iter().copied().zip(self.kv_lens.iter().copied())
    }

    /// The key of a [valid](Self::check) call, such as `attention-bf16-b2-h32x8-q1-kv100+37-d128-page16`.
    pub fn key(&self) -> String {
        let pair = |first, second| if first == second { format!("{first}") } else { format!("{first}x{second}") };
        let mut parts = vec![
            format!("{OP}-{}", self.data_type),
            format!("b{}", self.batch()),
            format!("h{}", pair(self.heads, self.kv_heads)),
            format!("q{}", spelled(&self.q_lens)),
            format!("kv{}", spelled(&self.kv_lens)),
            format!("d{}", pair(self.head_dim, self.v_dim)),
        ];
        parts.extend(self.is_causal.then(|| "causal".into()));
        parts.extend(self.page_size.map(|size| format!("page{size}")));
        parts.extend((self.scale != usual_scale(self.head_dim)).then(|| format!("scale{}", self.scale)));
        parts.extend((self.order != Order::Bhsd).then(|| self.order.name().into()));
        parts.extend((self.kv_order != self.order).then(|| format!("kv_{}", self.kv_order.name())));
        parts.join("-")
    }
}
