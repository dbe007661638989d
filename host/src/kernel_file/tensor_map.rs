//! How the copy engine of NVIDIA's GPUs from `sm_90` is to see a tensor: the `tensor_maps` of a kernel file.

use kernmark_expr::{Expr, Scope};
use kernmark_plugin_api::{DataType, Value};
use serde::{Deserialize, Serialize};

use crate::error::{Result, bail_input};

const MAX_RANK: usize = 5;
const MAX_BOX: u64 = 256;
/// Of the first element, of each stride, and of a box's rows.
const ALIGNMENT: u64 = 16;

/// What a kernel gets.
pub type Encoded = [u8; 128];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    /// An operand's name, or an expression that gives one.
    pub tensor: Expr,
    #[serde(rename = "type")]
    pub data_type: Option<Expr>,
    offset: Option<Expr>,
    sizes: Vec<Expr>,
    #[serde(default)]
    strides: Vec<Expr>,
    #[serde(rename = "box")]
    box_sizes: Vec<Expr>,
    swizzle: Option<Expr>,
}

/// Its axes run from the contiguous one outwards.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TensorMap {
    pub tensor: String,
    pub data_type: DataType,
    pub offset_bytes: u64,
    pub sizes: Vec<u64>,
    /// Of each axis but the first.
    pub stride_bytes: Vec<u64>,
    #[serde(rename = "box")]
    pub box_sizes: Vec<u64>,
    pub swizzle_bytes: u64,
}

impl Table {
    /// `type_of` knows the operands.
    pub fn operand(&self, scope: &Scope, type_of: impl Fn(&str) -> Option<DataType>) -> Result<(String, DataType)> {
        let named = |name: &str| Some((name.to_owned(), type_of(name)?));
        let computed = || if let Ok(Value::Text(name)) = scope.value(&self.tensor) { named(&name) } else { None };
        let Some(operand) = named(self.tensor.text()).or_else(computed) else {
            bail_input!("`{}` names no tensor, buffer or workspace", self.tensor);
        };
        Ok(operand)
    }

    pub fn evaluate(&self, scope: &Scope, tensor: String, data_type: DataType) -> Result<TensorMap> {
        let rank = self.sizes.len();
        if !(1..=MAX_RANK).contains(&rank) || self.box_sizes.len() != rank || self.strides.len() != rank - 1 {
            bail_input!("`sizes` and `box` have the same 1 to {MAX_RANK} axes, and `strides` has all but the first");
        }
        let optional = |expr: &Option<Expr>| expr.as_ref().map_or(Ok(0), |expr| scope.size(expr));
        let (swizzle_bytes, in_bytes) =
            (optional(&self.swizzle)?, |count: u64| count.saturating_mul(data_type.bytes()));
        if ![0, 32, 64, 128].contains(&swizzle_bytes) {
            bail_input!("`swizzle` is 0, 32, 64 or 128");
        }
        Ok(TensorMap {
            tensor,
            data_type,
            offset_bytes: in_bytes(optional(&self.offset)?),
            sizes: scope.sizes(&self.sizes)?,
            stride_bytes: scope.sizes(&self.strides)?.into_iter().map(in_bytes).collect(),
            box_sizes: scope.sizes(&self.box_sizes)?,
            swizzle_bytes,
        })
    }
}

impl TensorMap {
    /// The limit of the hardware that it breaks, if any. The driver would only say "invalid argument".
    pub fn broken_limit(&self) -> Option<String> {
        let Self { offset_bytes, sizes, stride_bytes, box_sizes, swizzle_bytes, .. } = self;
        let row_bytes = box_sizes[0].saturating_mul(self.data_type.bytes());
        Some(if sizes.iter().any(|size| !(1..=1 << 32).contains(size)) {
            format!("its sizes are {sizes:?}, and each has to be from 1 to 2³²")
        } else if stride_bytes.iter().chain([offset_bytes]).any(|bytes| bytes % ALIGNMENT != 0 || *bytes >= 1 << 40) {
            format!(
                "its strides are {stride_bytes:?} bytes and its offset {offset_bytes}; each has to be a multiple of {ALIGNMENT} below 2⁴⁰"
            )
        } else if box_sizes.iter().any(|size| !(1..=MAX_BOX).contains(size)) {
            format!("its box is {box_sizes:?}, and each side has to be from 1 to {MAX_BOX}")
        } else if row_bytes % ALIGNMENT != 0 || (1..row_bytes).contains(swizzle_bytes) {
            format!(
                "a row of its box has {row_bytes} bytes, and has to be a multiple of {ALIGNMENT} that fits in the swizzle"
            )
        } else {
            return None;
        })
    }
}
