//! The forward pass of PyTorch's fused attention. `scaled_dot_product_attention` calls one of these operators.

use kernmark_attention_problem::{Attention, Order, equal_lengths, usual_scale};

use crate::arguments::Result;
use crate::events::Args;

/// The positions of an operator's arguments. Each begins with q, k and v, and has `is_causal` after `dropout_p`.
struct Schema {
    mask: Option<usize>,
    dropout: usize,
    scale: usize,
}

/// Returns `None` for another operator.
pub fn parse(operator: &str, args: &Args) -> Option<Result<Attention>> {
    let schema = match operator.strip_prefix("_scaled_dot_product_")? {
        "cudnn_attention" => Schema { mask: Some(3), dropout: 5, scale: 8 },
        "efficient_attention" => Schema { mask: Some(3), dropout: 5, scale: 7 },
        "flash_attention" => Schema { mask: None, dropout: 3, scale: 6 },
        "flash_attention_for_cpu" => Schema { mask: Some(5), dropout: 3, scale: 6 },
        _ => return None,
    };
    Some(read(operator, &schema, args))
}

fn read(operator: &str, schema: &Schema, args: &Args) -> Result<Attention> {
    let [q, k, v] = [args.tensor(0)?, args.tensor(1)?, args.tensor(2)?];
    let (&[batch, heads, q_len, head_dim], &[_, kv_heads, kv_len, _], &[_, _, _, v_dim]) =
        (&q.sizes[..], &k.sizes[..], &v.sizes[..])
    else {
        return Err("tensors that don't have four axes".into());
    };
    if schema.mask.is_some_and(|mask| args.has_tensor(mask)) {
        return Err("a mask or a bias".into());
    }
    if args.number_or(schema.dropout, 0.0)? != 0.0 {
        return Err("dropout".into());
    }
    let is_causal = args.list(schema.dropout + 1)? == [1];
    // Only FlashAttention puts the last query at the last key.
    if is_causal && q_len != kv_len && !operator.ends_with("flash_attention") {
        return Err("a causal mask from the top left, with unequal lengths".into());
    }
    let lengths = |length| equal_lengths(batch, length).map_err(|error| error.to_string());
    Ok(Attention {
        data_type: q.data_type,
        heads,
        kv_heads,
        head_dim,
        v_dim,
        q_lens: lengths(q_len)?,
        kv_lens: lengths(kv_len)?,
        is_causal,
        scale: args.number_or(schema.scale, usual_scale(head_dim).into())? as f32,
        page_size: None,
        order: Order::of(&q.sizes, &q.strides),
        kv_order: Order::of(&k.sizes, &k.strides),
    })
}
