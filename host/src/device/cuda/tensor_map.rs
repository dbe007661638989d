//! Tensor maps, as the driver encodes them.

use cudarc::driver::sys::CUtensorMapDataType::*;
use cudarc::driver::sys::CUtensorMapSwizzle::*;
use cudarc::driver::sys::{CUtensorMapFloatOOBfill, CUtensorMapInterleave, CUtensorMapL2promotion};
use kernmark_plugin_api::DataType;

use super::driver::cu;
use crate::device::tensor_map::{Encoded, TensorMap};
use crate::error::Result;
use crate::vendor::libraries::output;

pub fn encode(map: &TensorMap, operand_address: u64) -> Result<Encoded> {
    // Only a reduction looks at more than an element's size.
    let data_type = match (map.data_type, map.data_type.bytes()) {
        (DataType::F64, _) => CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
        (DataType::F32, _) => CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
        (DataType::F16, _) => CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
        (DataType::BF16, _) => CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
        (DataType::I64, _) => CU_TENSOR_MAP_DATA_TYPE_INT64,
        (DataType::I32, _) => CU_TENSOR_MAP_DATA_TYPE_INT32,
        (_, 8) => CU_TENSOR_MAP_DATA_TYPE_UINT64,
        (_, 4) => CU_TENSOR_MAP_DATA_TYPE_UINT32,
        (_, 2) => CU_TENSOR_MAP_DATA_TYPE_UINT16,
        _ => CU_TENSOR_MAP_DATA_TYPE_UINT8,
    };
    let swizzle = match map.swizzle_bytes {
        128 => CU_TENSOR_MAP_SWIZZLE_128B,
        64 => CU_TENSOR_MAP_SWIZZLE_64B,
        32 => CU_TENSOR_MAP_SWIZZLE_32B,
        _ => CU_TENSOR_MAP_SWIZZLE_NONE,
    };
    let box_sizes: Vec<_> = map.box_sizes.iter().map(|&size| size as u32).collect();
    let steps = vec![1u32; map.sizes.len()];
    // SAFETY: each list has as many entries as the driver reads at this rank, and it writes one map.
    let encoded = unsafe {
        output(|encoded| {
            cu!(cuTensorMapEncodeTiled(
                encoded,
                data_type,
                map.sizes.len() as u32,
                (operand_address + map.offset_bytes) as _,
                map.sizes.as_ptr(),
                map.stride_bytes.as_ptr(),
                box_sizes.as_ptr(),
                steps.as_ptr(),
                CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
                swizzle,
                CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
            ))
        })
    }?;
    Ok(bytemuck::cast(encoded.opaque))
}
