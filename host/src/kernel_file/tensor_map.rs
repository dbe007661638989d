//! The `tensor_maps` of a kernel file. Each describes a tensor to the copy engine of NVIDIA's GPUs from `sm_90` on.

use kernmark_expr::{Expr, Scope};
use kernmark_plugin_api::{DataType, Value};
use serde::Deserialize;

use super::table::evaluate_type;
use crate::device::tensor_map::TensorMap;
use crate::error::{Result, bail_input};

const MAX_RANK: usize = 5;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    /// An operand's name, or an expression that gives one.
    tensor: Expr,
    #[serde(rename = "type")]
    data_type: Option<Expr>,
    offset: Option<Expr>,
    sizes: Vec<Expr>,
    #[serde(default)]
    strides: Vec<Expr>,
    #[serde(rename = "box")]
    box_sizes: Vec<Expr>,
    swizzle: Option<Expr>,
}

impl Table {
    /// `type_of` gives an operand's type, or `None` if there is no operand of that name.
    pub fn evaluate(&self, scope: &Scope, type_of: impl Fn(&str) -> Option<DataType>) -> Result<TensorMap> {
        let (tensor, mut data_type) = self.operand(scope, type_of)?;
        if let Some(expr) = &self.data_type {
            data_type = evaluate_type(scope, expr)?;
        }
        let rank = self.sizes.len();
        if !(1..=MAX_RANK).contains(&rank) || self.box_sizes.len() != rank || self.strides.len() != rank - 1 {
            bail_input!("`sizes` and `box` have the same 1 to {MAX_RANK} axes, and `strides` has all but the first");
        }
        let in_bytes = |elements: u64| elements.saturating_mul(data_type.bytes());
        let swizzle_bytes = size_or_zero(scope, self.swizzle.as_ref())?;
        if ![0, 32, 64, 128].contains(&swizzle_bytes) {
            bail_input!("`swizzle` is 0, 32, 64 or 128");
        }
        Ok(TensorMap {
            tensor,
            data_type,
            offset_bytes: in_bytes(size_or_zero(scope, self.offset.as_ref())?),
            sizes: scope.sizes(&self.sizes)?,
            stride_bytes: scope.sizes(&self.strides)?.into_iter().map(in_bytes).collect(),
            box_sizes: scope.sizes(&self.box_sizes)?,
            swizzle_bytes,
        })
    }

    /// The name and the type of the operand that the map describes.
    fn operand(&self, scope: &Scope, type_of: impl Fn(&str) -> Option<DataType>) -> Result<(String, DataType)> {
        if let Some(data_type) = type_of(self.tensor.text()) {
            return Ok((self.tensor.text().into(), data_type));
        }
        if let Ok(Value::Text(name)) = scope.value(&self.tensor)
            && let Some(data_type) = type_of(&name)
        {
            return Ok((name.into(), data_type));
        }
        bail_input!("`{}` names no tensor, buffer or workspace", self.tensor)
    }
}

fn size_or_zero(scope: &Scope, expr: Option<&Expr>) -> Result<u64> {
    expr.map_or(Ok(0), |expr| scope.size(expr))
}
