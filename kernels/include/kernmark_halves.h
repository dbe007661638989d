// CUDA's functions of 16-bit floats and their pairs, for the types of kernmark.h. Each rounds once.
//
// All are templates, so a function of the same name in a source or in ROCm is preferred.
#pragma once

namespace km {

template <class Half> struct IsHalf {};
template <> struct IsHalf<f16> { template <class Result> using Then = Result; };
template <> struct IsHalf<bf16> { template <class Result> using Then = Result; };
// A parameter of this type takes whatever converts to it.
template <class Half, class Result = Half> using IfHalf = typename IsHalf<Half>::template Then<Result>;

template <class Half> struct alignas(4) Halves {
  Half x, y;
  Halves() = default;
  __device__ Halves(Half x, Half y) : x(x), y(y) {}
};

template <class Half> struct HalfBits {
  u16 x;
  HalfBits() = default;
  __device__ constexpr HalfBits(u16 bits) : x(bits) {}
  template <class Same, IfHalf<Same, int> = 0> __device__ HalfBits(Same value) : x(value.bits) {}
  __device__ operator Half() const { return bit_cast<Half>(x); }
};

// An inexact float is made odd, so that the second rounding gives what one rounding would.
template <class Half> KM_INLINE Half rounded(double value) {
  const float nearest = value;
  if (nearest == value || value != value) return nearest;
  const bool is_too_large = value < 0 ? nearest < value : nearest > value;
  return bit_cast<float>((bit_cast<u32>(nearest) - is_too_large) | 1);
}

// The direction is that of its sign, and 0 is towards zero.
template <class Half> KM_INLINE Half rounded(float value, int direction) {
  const Half nearest = value;
  const bool is_down = direction == 0 ? value > 0 : direction < 0;
  if (is_down ? !(nearest > value) : !(nearest < value)) return nearest;
  return bit_cast<Half>(u16(nearest.bits + (is_down == (value < 0) ? 1 : -1)));
}

// A NaN becomes 0, and a number that is out of range saturates.
KM_INLINE int half_to_int(float whole) { return whole != whole ? 0 : whole >= 0x1p31f ? 0x7fffffff : int(fmaxf(whole, -0x1p31f)); }

#define KM_OPERATOR(op)                                                                                                       \
  template <class Half> KM_INLINE Halves<Half> operator op(Halves<Half> a, Halves<Half> b) {                                  \
    return {float(a.x) op float(b.x), float(a.y) op float(b.y)};                                                              \
  }                                                                                                                           \
  template <class Half> KM_INLINE Halves<Half>& operator op##=(Halves<Half>& a, Halves<Half> b) { return a = a op b; }
KM_OPERATOR(+) KM_OPERATOR(-) KM_OPERATOR(*) KM_OPERATOR(/)
#undef KM_OPERATOR

template <class Half> KM_INLINE Halves<Half> operator-(Halves<Half> a) { return {-float(a.x), -float(a.y)}; }
template <class Half> KM_INLINE bool operator==(Halves<Half> a, Halves<Half> b) { return a.x == b.x && a.y == b.y; }
template <class Half> KM_INLINE bool operator!=(Halves<Half> a, Halves<Half> b) { return a.x != b.x && a.y != b.y; }
template <class Half> KM_INLINE IfHalf<Half>& operator-=(Half& a, float b) { return a = float(a) - b; }
template <class Half> KM_INLINE IfHalf<Half>& operator/=(Half& a, float b) { return a = float(a) / b; }

}  // namespace km

#define KM_UNARY(name, pair_name, result)                                   \
  template <class Half> KM_INLINE km::IfHalf<Half> name(Half given) {       \
    const float a = given;                                                  \
    return result;                                                          \
  }                                                                         \
  template <class Half> KM_INLINE km::Halves<Half> pair_name(km::Halves<Half> a) { return {name(a.x), name(a.y)}; }
KM_UNARY(__hneg, __hneg2, -a) KM_UNARY(__habs, __habs2, fabsf(a)) KM_UNARY(hrcp, h2rcp, 1 / a)
KM_UNARY(hsqrt, h2sqrt, sqrtf(a)) KM_UNARY(hrsqrt, h2rsqrt, 1 / sqrtf(a))
KM_UNARY(hexp, h2exp, expf(a)) KM_UNARY(hexp2, h2exp2, exp2f(a)) KM_UNARY(hexp10, h2exp10, exp10f(a))
KM_UNARY(hlog, h2log, logf(a)) KM_UNARY(hlog2, h2log2, log2f(a)) KM_UNARY(hlog10, h2log10, log10f(a))
KM_UNARY(hsin, h2sin, sinf(a)) KM_UNARY(hcos, h2cos, cosf(a)) KM_UNARY(htanh, h2tanh, tanhf(a))
KM_UNARY(hceil, h2ceil, ceilf(a)) KM_UNARY(hfloor, h2floor, floorf(a)) KM_UNARY(htrunc, h2trunc, truncf(a)) KM_UNARY(hrint, h2rint, rintf(a))
#undef KM_UNARY

// The two signatures let either operand be a plain number.
#define KM_BINARY(name, suffix, Result, result)                                                                      \
  template <class Half> KM_INLINE km::IfHalf<Half, Result> name##suffix(Half first, km::IfHalf<Half> second) {       \
    const float a = first, b = second;                                                                               \
    return result;                                                                                                   \
  }                                                                                                                  \
  template <class Half> KM_INLINE km::IfHalf<Half, Result> name##suffix(float a, Half b) { return name##suffix(Half(a), b); } \
  template <class Half> KM_INLINE km::Halves<Half> name##2##suffix(km::Halves<Half> a, km::Halves<Half> b) {         \
    return {float(name##suffix(a.x, b.x)), float(name##suffix(a.y, b.y))};                                           \
  }
#define KM_ARITHMETIC(name, op) \
  KM_BINARY(name, , Half, a op b) KM_BINARY(name, _rn, Half, a op b) KM_BINARY(name, _sat, Half, __saturatef(a op b))
#define KM_COMPARISON(name, result)                                                                  \
  KM_BINARY(__h##name, , bool, result)                                                               \
  template <class Half> KM_INLINE bool __hb##name##2(km::Halves<Half> a, km::Halves<Half> b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }
KM_ARITHMETIC(__hadd, +) KM_ARITHMETIC(__hsub, -) KM_ARITHMETIC(__hmul, *) KM_BINARY(__hdiv, , Half, a / b)
KM_BINARY(__hmax, , Half, fmaxf(a, b)) KM_BINARY(__hmax, _nan, Half, a != a || a > b ? a : b)
KM_BINARY(__hmin, , Half, fminf(a, b)) KM_BINARY(__hmin, _nan, Half, a != a || a < b ? a : b)
KM_COMPARISON(eq, a == b) KM_COMPARISON(ne, a < b || a > b) KM_COMPARISON(lt, a < b) KM_COMPARISON(le, a <= b)
KM_COMPARISON(gt, a > b) KM_COMPARISON(ge, a >= b) KM_COMPARISON(neu, a != b)
#undef KM_BINARY
#undef KM_ARITHMETIC
#undef KM_COMPARISON

#define KM_FUSED(suffix, result)                                                                                       \
  template <class Half> KM_INLINE km::IfHalf<Half> __hfma##suffix(Half a, km::IfHalf<Half> b, km::IfHalf<Half> c) {    \
    const Half sum = km::rounded<Half>(double(a) * double(b) + double(c));                                             \
    return result;                                                                                                     \
  }                                                                                                                    \
  template <class Half> KM_INLINE km::Halves<Half> __hfma2##suffix(km::Halves<Half> a, km::Halves<Half> b, km::Halves<Half> c) { \
    return {__hfma##suffix(a.x, b.x, c.x), __hfma##suffix(a.y, b.y, c.y)};                                             \
  }
KM_FUSED(, sum) KM_FUSED(_sat, __saturatef(sum)) KM_FUSED(_relu, sum < 0 ? Half(0) : sum)
#undef KM_FUSED

template <class Half> KM_INLINE km::Halves<Half> __h2div(km::Halves<Half> a, km::Halves<Half> b) { return a / b; }
template <class Half> KM_INLINE km::IfHalf<Half, bool> __hisnan(Half a) { return a != a; }
template <class Half> KM_INLINE km::IfHalf<Half, int> __hisinf(Half a) { return (a == __builtin_inff()) - (a == -__builtin_inff()); }
template <class Half> KM_INLINE float __low2float(km::Halves<Half> a) { return a.x; }
template <class Half> KM_INLINE float __high2float(km::Halves<Half> a) { return a.y; }
template <class Half> KM_INLINE km::Halves<Half> __lowhigh2highlow(km::Halves<Half> a) { return {a.y, a.x}; }

// The conversions, whose names have the type's `name` in them.
#define KM_CONVERSION template <int = 0> KM_INLINE
#define KM_HALF_CONVERSIONS(name, Half, Pair)                                                          \
  KM_CONVERSION Half __float2##name(float value) { return value; }                                     \
  KM_CONVERSION Half __float2##name##_rn(float value) { return value; }                                \
  KM_CONVERSION Half __float2##name##_rz(float value) { return km::rounded<Half>(value, 0); }          \
  KM_CONVERSION Half __float2##name##_rd(float value) { return km::rounded<Half>(value, -1); }         \
  KM_CONVERSION Half __float2##name##_ru(float value) { return km::rounded<Half>(value, 1); }          \
  KM_CONVERSION Half __double2##name(double value) { return km::rounded<Half>(value); }                \
  KM_CONVERSION Half __int2##name##_rn(int value) { return km::rounded<Half>(value); }                 \
  KM_CONVERSION Half __uint2##name##_rn(unsigned value) { return km::rounded<Half>(value); }           \
  KM_CONVERSION Half __short2##name##_rn(short value) { return km::rounded<Half>(value); }             \
  KM_CONVERSION Half __ushort2##name##_rn(unsigned short value) { return km::rounded<Half>(value); }   \
  KM_CONVERSION float __##name##2float(Half value) { return value; }                                   \
  KM_CONVERSION int __##name##2int_rn(Half value) { return km::half_to_int(rintf(value)); }            \
  KM_CONVERSION int __##name##2int_rz(Half value) { return km::half_to_int(value); }                   \
  KM_CONVERSION int __##name##2int_rd(Half value) { return km::half_to_int(floorf(value)); }           \
  KM_CONVERSION int __##name##2int_ru(Half value) { return km::half_to_int(ceilf(value)); }            \
  KM_CONVERSION short __##name##_as_short(Half value) { return value.bits; }                           \
  KM_CONVERSION unsigned short __##name##_as_ushort(Half value) { return value.bits; }                 \
  KM_CONVERSION Half __short_as_##name(short bits) { return km::bit_cast<Half>(bits); }                \
  KM_CONVERSION Half __ushort_as_##name(unsigned short bits) { return km::bit_cast<Half>(bits); }      \
  KM_CONVERSION Pair make_##name##2(Half a, Half b) { return {a, b}; }                                 \
  KM_CONVERSION Pair __halves2##name##2(Half a, Half b) { return {a, b}; }                             \
  KM_CONVERSION Pair __##name##2##name##2(Half a) { return {a, a}; }                                   \
  KM_CONVERSION Pair __float2##name##2_rn(float a) { return {a, a}; }                                  \
  KM_CONVERSION Pair __floats2##name##2_rn(float a, float b) { return {a, b}; }                        \
  KM_CONVERSION Pair __float22##name##2_rn(float2 a) { return {a.x, a.y}; }                            \
  KM_CONVERSION float2 __##name##22float2(Pair a) { return make_float2(a.x, a.y); }                    \
  KM_CONVERSION Half __low2##name(Pair a) { return a.x; }                                              \
  KM_CONVERSION Half __high2##name(Pair a) { return a.y; }                                             \
  KM_CONVERSION Pair __low2##name##2(Pair a) { return {a.x, a.x}; }                                    \
  KM_CONVERSION Pair __high2##name##2(Pair a) { return {a.y, a.y}; }                                   \
  KM_CONVERSION Pair __lows2##name##2(Pair a, Pair b) { return {a.x, b.x}; }                           \
  KM_CONVERSION Pair __highs2##name##2(Pair a, Pair b) { return {a.y, b.y}; }
