// <cmath> and <limits>.
#pragma once

#include "kernmark_c.h"
#include "kernmark_traits.h"

// hiprtc has these in `std` for one type of its own, which would hide any in `kernmark_std`.
namespace std {
using ::isfinite;
using ::isinf;
using ::isnan;
}  // namespace std

// <cmath> computes in double if an argument is an integer, or if the types differ. NVRTC finds such a call ambiguous.
#ifdef KERNMARK_CUDA
#define KM_UNARY(name)                                                                                   \
  template <class T, std::enable_if_t<std::is_integral_v<T>, int> = 0> __device__ double name(T x) {     \
    return name(double(x));                                                                              \
  }
#define KM_BINARY(name)                                                                                  \
  template <class A, class B, std::enable_if_t<std::is_arithmetic_v<A> && std::is_arithmetic_v<B>, int> = 0> \
  __device__ double name(A a, B b) { return name(double(a), double(b)); }
KM_UNARY(acos) KM_UNARY(acosh) KM_UNARY(asin) KM_UNARY(asinh) KM_UNARY(atan) KM_UNARY(atanh) KM_UNARY(cbrt) KM_UNARY(ceil)
KM_UNARY(cos) KM_UNARY(cosh) KM_UNARY(erf) KM_UNARY(erfc) KM_UNARY(exp) KM_UNARY(exp2) KM_UNARY(expm1) KM_UNARY(fabs)
KM_UNARY(floor) KM_UNARY(lgamma) KM_UNARY(log) KM_UNARY(log10) KM_UNARY(log1p) KM_UNARY(log2) KM_UNARY(nearbyint)
KM_UNARY(rint) KM_UNARY(round) KM_UNARY(sin) KM_UNARY(sinh) KM_UNARY(sqrt) KM_UNARY(tan) KM_UNARY(tanh) KM_UNARY(tgamma)
KM_UNARY(trunc)
KM_BINARY(atan2) KM_BINARY(copysign) KM_BINARY(fdim) KM_BINARY(fmax) KM_BINARY(fmin) KM_BINARY(fmod) KM_BINARY(hypot)
KM_BINARY(nextafter) KM_BINARY(pow) KM_BINARY(remainder)
#undef KM_UNARY
#undef KM_BINARY
#endif

namespace kernmark_std {

using ::abs;
using ::labs;
using ::llabs;
using ::signbit;

#define KM_USE(name) using ::name; using ::name##f;
KM_USE(acos) KM_USE(acosh) KM_USE(asin) KM_USE(asinh) KM_USE(atan) KM_USE(atan2) KM_USE(atanh) KM_USE(cbrt) KM_USE(ceil)
KM_USE(copysign) KM_USE(cos) KM_USE(cosh) KM_USE(erf) KM_USE(erfc) KM_USE(exp) KM_USE(exp2) KM_USE(expm1) KM_USE(fabs)
KM_USE(fdim) KM_USE(floor) KM_USE(fma) KM_USE(fmax) KM_USE(fmin) KM_USE(fmod) KM_USE(frexp) KM_USE(hypot) KM_USE(ilogb)
KM_USE(ldexp) KM_USE(lgamma) KM_USE(llrint) KM_USE(llround) KM_USE(log) KM_USE(log10) KM_USE(log1p) KM_USE(log2) KM_USE(logb)
KM_USE(lrint) KM_USE(lround) KM_USE(modf) KM_USE(nearbyint) KM_USE(nextafter) KM_USE(pow) KM_USE(remainder) KM_USE(rint)
KM_USE(round) KM_USE(scalbn) KM_USE(sin) KM_USE(sinh) KM_USE(sqrt) KM_USE(tan) KM_USE(tanh) KM_USE(tgamma) KM_USE(trunc)
#undef KM_USE

template <class T> struct numeric_limits {
  static_assert(is_integral_v<T>, "std::numeric_limits has only the built-in types here; try cuda::std::numeric_limits");
  static constexpr bool is_specialized = true, is_integer = true, is_signed = is_signed_v<T>, has_infinity = false, has_quiet_NaN = false;
  static constexpr int digits = is_same_v<T, bool> ? 1 : 8 * sizeof(T) - is_signed;
  static __device__ constexpr T max() { return T(~0ull >> (64 - digits)); }
  static __device__ constexpr T min() { return is_signed ? T(-1 - max()) : T(); }
  static __device__ constexpr T lowest() { return min(); }
  static __device__ constexpr T epsilon() { return T(); }
  static __device__ constexpr T infinity() { return T(); }
};
template <class T> struct numeric_limits<const T> : numeric_limits<T> {};

#define KM_LIMITS(T, PREFIX)                                                                                                 \
  template <> struct numeric_limits<T> {                                                                                     \
    static constexpr bool is_specialized = true, is_integer = false, is_signed = true, has_infinity = true, has_quiet_NaN = true; \
    static constexpr int digits = PREFIX##_MANT_DIG, max_exponent = PREFIX##_MAX_EXP, min_exponent = PREFIX##_MIN_EXP;       \
    static __device__ constexpr T max() { return PREFIX##_MAX; }                                                             \
    static __device__ constexpr T min() { return PREFIX##_MIN; }                                                             \
    static __device__ constexpr T lowest() { return -PREFIX##_MAX; }                                                         \
    static __device__ constexpr T denorm_min() { return PREFIX##_TRUE_MIN; }                                                 \
    static __device__ constexpr T epsilon() { return PREFIX##_EPSILON; }                                                     \
    static __device__ constexpr T infinity() { return INFINITY; }                                                            \
    static __device__ constexpr T quiet_NaN() { return NAN; }                                                                \
  };
KM_LIMITS(float, FLT)
KM_LIMITS(double, DBL)
#undef KM_LIMITS

}  // namespace kernmark_std
