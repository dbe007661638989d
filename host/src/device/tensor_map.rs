//! How the copy engine of NVIDIA's GPUs from `sm_90` on sees a tensor.

use kernmark_plugin_api::DataType;
use serde::{Deserialize, Serialize};

const MAX_BOX: u64 = 256;
/// The alignment in bytes of the first element, of each stride, and of a box's rows.
const ALIGNMENT: u64 = 16;

/// A tensor map as a kernel receives it.
pub type Encoded = [u8; 128];

/// A tensor map, whose axes run from the contiguous one outwards.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TensorMap {
    pub tensor: String,
    pub data_type: DataType,
    pub offset_bytes: u64,
    pub sizes: Vec<u64>,
    /// The stride of each axis but the first.
    pub stride_bytes: Vec<u64>,
    #[serde(rename = "box")]
    pub box_sizes: Vec<u64>,
    pub swizzle_bytes: u64,
}

impl TensorMap {
    /// Describes the limit of the hardware that the map breaks, if any. The driver would only say "invalid argument".
    pub fn broken_limit(&self) -> Option<String> {
        let Self { offset_bytes, sizes, stride_bytes, box_sizes, swizzle_bytes, .. } = self;
        if sizes.iter().any(|size| !(1..=1 << 32).contains(size)) {
            return Some(format!("its sizes are {sizes:?}, and each has to be from 1 to 2³²"));
        }
        if stride_bytes.iter().chain([offset_bytes]).any(|bytes| bytes % ALIGNMENT != 0 || *bytes >= 1 << 40) {
            return Some(format!(
                "its strides are {stride_bytes:?} bytes and its offset {offset_bytes}; each has to be a multiple of {ALIGNMENT} below 2⁴⁰"
            ));
        }
        if box_sizes.iter().any(|size| !(1..=MAX_BOX).contains(size)) {
            return Some(format!("its box is {box_sizes:?}, and each side has to be from 1 to {MAX_BOX}"));
        }
        let row_bytes = box_sizes[0].saturating_mul(self.data_type.bytes());
        if !row_bytes.is_multiple_of(ALIGNMENT) || (1..row_bytes).contains(swizzle_bytes) {
            return Some(format!(
                "a row of its box has {row_bytes} bytes, and has to be a multiple of {ALIGNMENT} that fits in the swizzle"
            ));
        }
        None
    }
}
