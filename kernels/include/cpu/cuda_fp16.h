// Stands in for the toolkit's header on the CPU.
#pragma once

#include "kernmark_halves.h"

using __half = km::f16;
using half = km::f16;
using __half2 = km::Halves<km::f16>;
using half2 = __half2;
using __half_raw = km::HalfBits<km::f16>;

KM_HALF_CONVERSIONS(half, __half, __half2)

#define CUDART_ZERO_FP16 __ushort_as_half(0)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7fff)
