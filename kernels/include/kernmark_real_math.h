// The library's functions for the number type of kernmark_noise.h. Any other takes it as a double, and adds no noise.
#pragma once

namespace km::noise {

// `absolute` is the error that is left where the function is near 0, in units of the amplitude.
#define KM_UNARY(name, is_rescaled, absolute)                                                                         \
  KM_INLINE Real name(Real x) { return apply(x, is_rescaled, absolute, [](double value) { return ::name(value); }); } \
  KM_INLINE Real name##f(Real x) { return name(x); }
KM_UNARY(sqrt, false, 0) KM_UNARY(cbrt, false, 0) KM_UNARY(exp2, false, 0) KM_UNARY(exp10, false, 0)
KM_UNARY(atan, false, 0) KM_UNARY(asin, false, 0) KM_UNARY(tgamma, false, 0)
KM_UNARY(log1p, false, 1) KM_UNARY(lgamma, false, 1) KM_UNARY(acos, false, 1)
KM_UNARY(asinh, false, 1) KM_UNARY(acosh, false, 1) KM_UNARY(atanh, false, 1)
KM_UNARY(exp, true, 0) KM_UNARY(cosh, true, 0)
KM_UNARY(expm1, true, 1) KM_UNARY(sinh, true, 1) KM_UNARY(tanh, true, 1) KM_UNARY(erf, true, 1) KM_UNARY(erfc, true, 1)
// CUDA's fast forms of these err by about 2^-21.
KM_UNARY(log, false, 2) KM_UNARY(log2, false, 2) KM_UNARY(log10, false, 2)
KM_UNARY(sin, true, 2) KM_UNARY(cos, true, 2) KM_UNARY(tan, true, 2)
#undef KM_UNARY

#define KM_WHOLE(name)                                                              \
  KM_INLINE Real name(Real x) { return Real::of(::name(narrowed(x, x.depth(), 0)), 0, 1); } \
  KM_INLINE Real name##f(Real x) { return name(x); }
KM_WHOLE(rint) KM_WHOLE(nearbyint) KM_WHOLE(round) KM_WHOLE(floor) KM_WHOLE(ceil) KM_WHOLE(trunc)
#undef KM_WHOLE

// The emulator has these as macros.
#ifndef KERNMARK_CPU
KM_INLINE Real rsqrt(Real x) { return 1 / sqrt(x); }
KM_INLINE Real rsqrtf(Real x) { return rsqrt(x); }
#endif
KM_INLINE Real sinpi(Real x) { return sin(3.141592653589793 * x); }
KM_INLINE Real cospi(Real x) { return cos(3.141592653589793 * x); }
KM_INLINE Real normcdf(Real x) { return erfc(x * -0.7071067811865476) / 2; }
KM_INLINE void sincospi(Real x, Real* sine, Real* cosine) { *sine = sinpi(x), *cosine = cospi(x); }

KM_INLINE void sincos(Real x, Real* sine, Real* cosine) { *sine = sin(x), *cosine = cos(x); }
KM_INLINE void sincosf(Real x, Real* sine, Real* cosine) { sincos(x, sine, cosine); }
KM_INLINE Real fabs(Real x) { return x.bits >> 63 ? -x : x; }
KM_INLINE Real fabsf(Real x) { return fabs(x); }
KM_INLINE Real abs(Real x) { return fabs(x); }

KM_INLINE Real larger(Real a, Real b) { return double(b) > double(a) || double(a) != double(a) ? b : a; }
KM_INLINE Real smaller(Real a, Real b) { return -larger(-a, -b); }
KM_INLINE Real with_sign(Real a, Real b) { return b.bits >> 63 ? -fabs(a) : fabs(a); }
KM_INLINE Real hypotenuse(Real a, Real b) { return sqrt(a * a + b * b); }

KM_INLINE Real angle(Real y, Real x) {
  const unsigned depth = deeper(y.depth(), x.depth());
  return approximate(::atan2(argument(y, depth, false), argument(x, depth, false)), depth, 0);
}

// A whole exponent has to stay whole, for a negative base.
KM_INLINE Real power(Real base, Real exponent) {
  const unsigned depth = deeper(base.depth(), exponent.depth());
  const double raised = is_short(exponent) ? double(exponent) : argument(exponent, depth, true);
  const double value = ::pow(argument(base, depth, false), raised);
  return is_short(value) ? result(value, depth) : approximate(value, depth, 0);
}

// Three overloads, so that they are more specialised than the templates that a library may have.
#define KM_BINARY(name, function)                                                                         \
  KM_INLINE Real name(Real a, Real b) { return function(a, b); }                                           \
  template <class T, enable<is_number<T>> = 0> KM_INLINE Real name(Real a, T b) { return function(a, b); } \
  template <class T, enable<is_number<T>> = 0> KM_INLINE Real name(T a, Real b) { return function(a, b); }
KM_BINARY(max, larger) KM_BINARY(fmax, larger) KM_BINARY(fmaxf, larger)
KM_BINARY(min, smaller) KM_BINARY(fmin, smaller) KM_BINARY(fminf, smaller)
KM_BINARY(copysign, with_sign) KM_BINARY(copysignf, with_sign)
KM_BINARY(hypot, hypotenuse) KM_BINARY(hypotf, hypotenuse)
KM_BINARY(atan2, angle) KM_BINARY(atan2f, angle)
KM_BINARY(pow, power) KM_BINARY(powf, power)
#undef KM_BINARY

template <class A, class B, class C, enable<is_one_of<Real, A, B, C>> = 0> KM_INLINE Real fma(A a, B b, C c) {
  return Real(a) * Real(b) + Real(c);
}
template <class A, class B, class C, enable<is_one_of<Real, A, B, C>> = 0> KM_INLINE Real fmaf(A a, B b, C c) {
  return fma(a, b, c);
}

// Two native atomics, since a loop of compare-and-swap would crawl where many threads add to one sum.
template <class T> KM_INLINE Real atomicAdd(Real* address, T operand) {
  const Real term = operand;
  const double value = term.terms() <= short_sum ? narrowed(term, term.depth(), 1) : double(term);
  const double before = ::atomicAdd(reinterpret_cast<double*>(address), value);
  ::atomicAdd(reinterpret_cast<double*>(address), sum_error(before, value, term.terms(), term.depth() > 0));
  return Real::of(before, term.depth(), 1);
}

// The other back ends have templates for these.
#ifdef KERNMARK_CUDA
KM_INLINE Real __ldg(const Real* address) { return *address; }
#define KM_SHUFFLE(name)                                                   \
  KM_INLINE Real name(unsigned mask, Real value, int lane, int width = 32) { \
    value.bits = ::name(mask, value.bits, lane, width);                    \
    return value;                                                          \
  }
KM_SHUFFLE(__shfl_sync) KM_SHUFFLE(__shfl_up_sync) KM_SHUFFLE(__shfl_down_sync) KM_SHUFFLE(__shfl_xor_sync)
#undef KM_SHUFFLE
#endif

}  // namespace km::noise
