// CUDA's floating-point functions on the CPU. Those with `<int = 0>` are templates so that a source, or a newer C
// library, may define its own.
#pragma once

#define KM_REINTERPRET(name, From, To) inline To name(From from) { return km::cpu::parameter<To>(&from); }
KM_REINTERPRET(__float_as_int, float, int)
KM_REINTERPRET(__float_as_uint, float, unsigned)
KM_REINTERPRET(__int_as_float, int, float)
KM_REINTERPRET(__uint_as_float, unsigned, float)
KM_REINTERPRET(__double_as_longlong, double, long long)
KM_REINTERPRET(__longlong_as_double, long long, double)
#undef KM_REINTERPRET
template <int = 0> int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
template <int = 0> int __double2loint(double x) { return __double_as_longlong(x); }
template <int = 0> double __hiloint2double(int high, int low) { return __longlong_as_double(km::cpu::joined(low, high)); }

// The C library declares some of these names for itself, hence macros.
#define __expf expf
#define __exp10f exp10f
#define __logf logf
#define __log2f log2f
#define __log10f log10f
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __tanhf tanhf
#define __sincosf sincosf
#define __powf powf
#define __fmaf_rn fmaf
#define __fsqrt_rn sqrtf
#define rsqrtf(x) (1 / sqrtf(x))
#define rsqrt(x) (1 / sqrt(x))
inline float __fdividef(float a, float b) { return a / b; }
inline float __frcp_rn(float x) { return 1 / x; }
inline float __saturatef(float x) { return min(max(x, 0.f), 1.f); }

namespace km::cpu {

// Keeps the compiler from fusing a product with a sum.
template <class T> T unfused(T value) {
  __asm__("" : "+r"(value));
  return value;
}

// A NaN becomes 0, and a number that is out of range saturates.
template <class Integer> Integer saturated(double whole) {
  constexpr Integer lowest = Integer(-1) < 0 ? Integer(1ull << (8 * sizeof(Integer) - 1)) : 0, highest = ~lowest;
  return whole != whole ? 0 : whole <= double(lowest) ? lowest : whole >= double(highest) ? highest : Integer(whole);
}

// The direction is that of its sign, and 0 is towards zero. `sum + rest` is the exact result.
inline float directed(int direction, double sum, double rest = 0) {
  const float nearest = sum;
  const double shortfall = (sum - nearest) + (rest == rest ? rest : 0);
  if (direction == 0) direction = sum < 0 ? 1 : -1;
  return shortfall * direction > 0 ? nextafterf(nearest, direction * INFINITY) : nearest;
}

inline float directed_sum(int direction, double a, double b) {
  const double sum = a + b, part = sum - a;
  return directed(direction, sum, (a - (sum - part)) + (b - part));
}

// The x at which erfc(x) is y, by Newton's method on the logarithm, for y from 0 to 1.
template <int = 0> double inverse_erfc(double y) {
  double x = sqrt(-log(y));
  for (int step = 0; step < 12 && y > 0; ++step) x += log(erfc(x) / y) * erfc(x) * exp(x * x / 2) * exp(x * x / 2) / M_2_SQRTPI;
  return x;
}

}  // namespace km::cpu

#define KM_NEAREST(letter, T)                                                            \
  template <int = 0> T __##letter##add_rn(T a, T b) { return km::cpu::unfused(a) + km::cpu::unfused(b); } \
  template <int = 0> T __##letter##sub_rn(T a, T b) { return km::cpu::unfused(a) - km::cpu::unfused(b); } \
  template <int = 0> T __##letter##mul_rn(T a, T b) { return km::cpu::unfused(a * b); }  \
  template <int = 0> T __##letter##div_rn(T a, T b) { return a / b; }
KM_NEAREST(f, float)
KM_NEAREST(d, double)
#undef KM_NEAREST
template <int = 0> double __fma_rn(double a, double b, double c) { return fma(a, b, c); }
template <int = 0> double __drcp_rn(double x) { return 1 / x; }
template <int = 0> double __dsqrt_rn(double x) { return sqrt(x); }
template <int = 0> float __frsqrt_rn(float x) { return 1 / sqrt(double(x)); }
template <int = 0> float fdividef(float a, float b) { return a / b; }

#define KM_DIRECTED(mode, direction)                                                                                    \
  template <int = 0> float __fadd_##mode(float a, float b) { return km::cpu::directed_sum(direction, a, b); }            \
  template <int = 0> float __fsub_##mode(float a, float b) { return km::cpu::directed_sum(direction, a, -b); }           \
  template <int = 0> float __fmul_##mode(float a, float b) { return km::cpu::directed(direction, double(a) * b); }       \
  template <int = 0> float __fdiv_##mode(float a, float b) { return km::cpu::directed(direction, double(a) / b); }       \
  template <int = 0> float __fmaf_##mode(float a, float b, float c) { return km::cpu::directed_sum(direction, double(a) * b, c); } \
  template <int = 0> float __double2float_##mode(double x) { return km::cpu::directed(direction, x); }                   \
  template <int = 0> float __int2float_##mode(int x) { return km::cpu::directed(direction, x); }                         \
  template <int = 0> float __uint2float_##mode(unsigned x) { return km::cpu::directed(direction, x); }
KM_DIRECTED(rz, 0) KM_DIRECTED(rd, -1) KM_DIRECTED(ru, 1)
#undef KM_DIRECTED

#define KM_CONVERSIONS(name, Integer)                                                                        \
  KM_TO_INTEGER(name##_rn, Integer, rint) KM_TO_INTEGER(name##_rz, Integer, trunc)                           \
  KM_TO_INTEGER(name##_rd, Integer, floor) KM_TO_INTEGER(name##_ru, Integer, ceil)                           \
  template <int = 0> float __##name##2float_rn(Integer x) { return x; }                                      \
  template <int = 0> double __##name##2double_rn(Integer x) { return x; }
#define KM_TO_INTEGER(name, Integer, whole)                                                                  \
  template <class Float = float> Integer __float2##name(float x) { return km::cpu::saturated<Integer>(whole(Float(x))); } \
  template <class Float = double> Integer __double2##name(double x) { return km::cpu::saturated<Integer>(whole(Float(x))); }
KM_CONVERSIONS(int, int) KM_CONVERSIONS(uint, unsigned) KM_CONVERSIONS(ll, long long) KM_CONVERSIONS(ull, unsigned long long)
#undef KM_CONVERSIONS
#undef KM_TO_INTEGER
template <int = 0> float __double2float_rn(double x) { return x; }

#define KM_FUNCTION(name, result)                           \
  template <int = 0> double name(double x) { return result; } \
  template <int = 0> float name##f(float x) { return name(double(x)); }
// The reductions are exact, so the zeros are too.
KM_FUNCTION(sinpi, sin(M_PI * remainder(x, 1)) * (fabs(remainder(rint(x), 2)) == 1 ? -1 : 1))
KM_FUNCTION(cospi, sin(M_PI * (0.5 - fabs(remainder(x, 2)))))
KM_FUNCTION(rcbrt, 1 / cbrt(x))
KM_FUNCTION(normcdf, erfc(x * -M_SQRT1_2) / 2)
KM_FUNCTION(erfcinv, x > 1 ? -km::cpu::inverse_erfc(2 - x) : km::cpu::inverse_erfc(x))
KM_FUNCTION(normcdfinv, -M_SQRT2 * erfcinv(2 * x))
#undef KM_FUNCTION

// 1 - x loses the last digits of a small x, and a step of Newton's method on erf restores them.
template <int = 0> double erfinv(double x) {
  const double guess = copysign(erfcinv(1 - fabs(x)), x);
  return fabs(x) < 0.5 ? guess - (erf(guess) - x) * exp(guess * guess) / M_2_SQRTPI : guess;
}
template <int = 0> float erfinvf(float x) { return erfinv(x); }

template <int = 0> void sincospi(double x, double* sine, double* cosine) { *sine = sinpi(x), *cosine = cospi(x); }
template <int = 0> void sincospif(float x, float* sine, float* cosine) { *sine = sinpif(x), *cosine = cospif(x); }
template <int = 0> double rhypot(double a, double b) { return 1 / hypot(a, b); }
template <int = 0> float rhypotf(float a, float b) { return rhypot(a, b); }
template <int = 0> double norm3d(double a, double b, double c) { return hypot(hypot(a, b), c); }
template <int = 0> float norm3df(float a, float b, float c) { return norm3d(a, b, c); }
template <int = 0> double rnorm3d(double a, double b, double c) { return 1 / norm3d(a, b, c); }
template <int = 0> float rnorm3df(float a, float b, float c) { return rnorm3d(a, b, c); }
