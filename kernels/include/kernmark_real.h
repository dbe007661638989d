// The number type of kernmark_noise.h, with the conversions and operators that let it stand in for `double`.
#pragma once

namespace km::noise {

template <bool Condition, class T = int> struct Enable {};
template <class T> struct Enable<true, T> { using type = T; };
template <bool Condition, class T = int> using enable = typename Enable<Condition, T>::type;

template <class T> struct Plain { using type = T; };
template <class T> struct Plain<const T> : Plain<T> {};
template <class T> struct Plain<T&> : Plain<T> {};

template <class T, class... Those> constexpr bool is_one_of = (same<T, Those> || ...);
template <class T> constexpr bool is_small_integer = is_one_of<T, i8, u8, i16, u16>;
template <class T> constexpr bool is_integer = is_small_integer<T> || is_one_of<T, bool, char, i32, u32, long, unsigned long, i64, u64>;
template <class T> constexpr bool is_arithmetic = is_integer<T> || is_one_of<T, float, double>;

// kernmark's 8-bit and 16-bit floats, and the toolkit's.
template <class T> T any_value();
template <class T, class = int> constexpr bool is_narrow = false;
template <class T> constexpr bool is_narrow<T, enable<__is_class(T) && sizeof(T) <= 2 && sizeof(float(any_value<T>()))>> = true;

// A branch of a conditional that is a built-in number. A `Real` doesn't convert to it, so `c ? real : 0` has one meaning.
template <class T, int Side> struct Builtin {
  T value;
  __device__ constexpr operator T() const { return value; }
};

struct Real;
KM_INLINE Real from_float(float value);
KM_INLINE Real from_double(double value);
KM_INLINE double random(double value);
__device__ Real add(Real a, Real b);
__device__ Real noisy_difference(Real a, Real b);
__device__ Real multiply(Real a, Real b, bool divides);

// It has the size of a double, so that the reference's tensors, workspace and shared memory keep theirs. The last 16 bits
// of the fraction hold the number of terms in a sum, less one, and the depth. That is 0 for a value that owes nothing
// to a narrow input, and else counts the products and functions since that input.
struct Real {
  u64 bits;

  // A value that gets this deep is the state of a recurrence.
  static constexpr unsigned max_depth = 15;
  static constexpr unsigned max_terms = 4095;
  // In place of a number of terms, for a quotient that is exact here but needn't be in a kernel.
  static constexpr u64 exact_quotient = max_terms << 4;

  static KM_INLINE Real of(double value, unsigned depth, unsigned terms) {
    Real real;
    real.bits = bit_cast<u64>(value);
    const bool is_finite = (real.bits >> 52 & 0x7ff) != 0x7ff;
    if (is_finite) real.bits = (real.bits + 0x8000) >> 16 << 16 | (terms < max_terms ? terms - 1 : max_terms - 1) << 4 | depth;
    return real;
  }

  KM_INLINE unsigned depth() const { return bits & 15; }
  KM_INLINE bool is_exact_quotient() const { return (bits & exact_quotient) == exact_quotient; }
  KM_INLINE unsigned terms() const { return is_exact_quotient() ? 1 : (bits >> 4 & 4095) + 1; }

  Real() = default;
  template <class T, enable<is_arithmetic<T> || is_narrow<T>> = 0> KM_INLINE Real(T value) {
    if constexpr (is_narrow<T>) *this = of(float(value), 1, 1);
    else if constexpr (same<T, float>) *this = from_float(value);
    else if constexpr (same<T, double>) *this = from_double(value);
    else *this = of(double(value), 0, 1);
  }
  template <class T, int Side> KM_INLINE Real(Builtin<T, Side> branch) : Real(branch.value) {}

  KM_INLINE operator double() const { return bit_cast<double>(bits >> 16 << 16); }

  // Beyond the type's range a kernel may wrap or saturate, so any result is right there.
  template <class T, enable<is_small_integer<T>> = 0> KM_INLINE operator T() const {
    const double value = bit_cast<double>(bits >> 16 << 16);
    const T whole = T(i64(value));
    return ::fabs(whole - value) < 1 ? whole : T(i64(random(value) * 32768));
  }

  KM_INLINE Real operator+() const { return *this; }
  KM_INLINE Real operator-() const {
    Real negated;
    negated.bits = bits ^ 1ull << 63;
    return negated;
  }
  KM_INLINE Real& operator+=(Real other) { return *this = add(*this, other); }
  KM_INLINE Real& operator-=(Real other) { return *this = noisy_difference(*this, other); }
  KM_INLINE Real& operator*=(Real other) { return *this = multiply(*this, other, false); }
  KM_INLINE Real& operator/=(Real other) { return *this = multiply(*this, other, true); }
  KM_INLINE Real& operator++() { return *this += 1; }
  KM_INLINE Real operator++(int) {
    const Real before = *this;
    *this += 1;
    return before;
  }
};

struct alignas(16) Real2 { Real x, y; };
struct Real3 { Real x, y, z; };
struct alignas(16) Real4 { Real x, y, z, w; };
KM_INLINE Real2 make_Real2(Real x, Real y) { return {x, y}; }
KM_INLINE Real3 make_Real3(Real x, Real y, Real z) { return {x, y, z}; }
KM_INLINE Real4 make_Real4(Real x, Real y, Real z, Real w) { return {x, y, z, w}; }

// `c ? a : b` is rewritten as `c ? Branch<0>() = a : Branch<1>() = b`, since an assignment ends where a branch does.
template <int Side> struct Branch {
  template <class T> __device__ constexpr decltype(auto) operator=(T&& value) const {
    using Value = typename Plain<T>::type;
    if constexpr (is_arithmetic<Value>) return Builtin<Value, Side>{value};
    else if constexpr (same<Value, Real>) return Real(value);
    else return static_cast<T>(value);
  }
};

template <class T> constexpr bool is_number = same<T, Real> || is_arithmetic<T> || is_narrow<T>;
#ifdef KERNMARK_NOISY_FLOATS
template <class T> constexpr bool is_noisy = is_one_of<T, Real, f16, bf16>;
#else
template <class T> constexpr bool is_noisy = same<T, Real>;
#endif
template <class A, class B> constexpr bool are_operands = is_number<A> && is_number<B> && (is_noisy<A> || is_noisy<B>);

#define KM_OPERATOR(op, result) \
  template <class A, class B, enable<are_operands<A, B>> = 0> KM_INLINE auto operator op(A a, B b) { return result; }
KM_OPERATOR(+, add(a, b))
KM_OPERATOR(-, noisy_difference(a, b))
KM_OPERATOR(*, multiply(a, b, false))
KM_OPERATOR(/, multiply(a, b, true))
#undef KM_OPERATOR

}  // namespace km::noise

namespace km {
using noise::operator+;
using noise::operator-;
using noise::operator*;
using noise::operator/;
}  // namespace km
