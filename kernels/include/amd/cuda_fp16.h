// Stands in for the toolkit's header on HIP. ROCm has `__half`, `__half2` and most of their functions.
#pragma once

#ifdef __HIP__
template <> struct km::amd::Bits<__half> { using Type = km::u16; };
template <> struct km::amd::Bits<__half2> { using Type = km::u32; };

// These are templates, since later versions of ROCm have them.
template <int = 0> KM_INLINE __half2 __hmax2(__half2 a, __half2 b) {
  return __floats2half2_rn(fmaxf(__low2float(a), __low2float(b)), fmaxf(__high2float(a), __high2float(b)));
}
template <int = 0> KM_INLINE __half2 __hmin2(__half2 a, __half2 b) {
  return __floats2half2_rn(fminf(__low2float(a), __low2float(b)), fminf(__high2float(a), __high2float(b)));
}
#endif
