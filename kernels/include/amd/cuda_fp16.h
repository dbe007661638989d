// Stands in for the toolkit's header on HIP. ROCm has `__half`, `__half2` and most of their functions.
#pragma once

#ifdef KERNMARK_OFFLINE
#include <hip/hip_fp16.h>
#endif

#ifdef __HIP__
template <> struct km::amd::Bits<__half> { using Type = km::u16; };
template <> struct km::amd::Bits<__half2> { using Type = km::u32; };

// These are templates, since later versions of ROCm have them.
template <int = 0> KM_INLINE __half2 __hmax2(__half2 a, __half2 b) {
  return __halves2half2(__hmax(__low2half(a), __low2half(b)), __hmax(__high2half(a), __high2half(b)));
}
template <int = 0> KM_INLINE __half2 __hmin2(__half2 a, __half2 b) {
  return __halves2half2(__hmin(__low2half(a), __low2half(b)), __hmin(__high2half(a), __high2half(b)));
}
#endif
