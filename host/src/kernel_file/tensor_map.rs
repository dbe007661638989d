//! How the copy engine of NVIDIA's GPUs from `sm_90` is to see a tensor: the `tensor_maps` of a kernel file.

use kernmark_expr::{Expr, Scope};
use kernmark_plugin_api::{DataType, Value};
use serde::Deserialize;

use crate::device::tensor_map::TensorMap;
use crate::error::{Result, bail_input};

const MAX_RANK: usize = 5;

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
