// The contents of the toolkit's cuda_bf16.h, for the CPU and for HIP.
#pragma once

#include "kernmark_halves.h"

using __nv_bfloat16 = km::bf16;
using nv_bfloat16 = km::bf16;
using __nv_bfloat162 = km::Halves<km::bf16>;
using nv_bfloat162 = __nv_bfloat162;
using __nv_bfloat16_raw = km::HalfBits<km::bf16>;

KM_HALF_CONVERSIONS(bfloat16, __nv_bfloat16, __nv_bfloat162)

#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3f80)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7fff)
