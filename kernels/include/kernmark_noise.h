// What `double` becomes in a reference that is built with rounding noise. docs/reference/bounds.md describes the
// model, and host/src/compile/noise rewrites the source. An error depends only on the run's seed and on the values, so that
// equal computations give equal results, as they do with real rounding.
#pragma once

#include "kernmark.h"
#include "kernmark_real.h"

namespace km::noise {

// The host's `noise::Settings`. Amplitudes are relative.
struct Settings {
  u64 seed;
  double common;                       // from -1 to 1: the part of a function's error that all its calls share
  double amplitude, sum_amplitude;     // of products and functions, and of additions
  double sum_spacing;                  // between the numbers that a sum can hold, over its magnitude
  double smallest, largest;            // results beyond these become 0 or infinite
  double narrow_gain, narrow_spacing;  // of intermediate values; a gain of 0 leaves them alone
  double narrow_smallest, narrow_largest;
  double grids[2];  // from 1 to 2: factors that shift the narrow type's numbers, for products and for sums
  double gains[2];  // the narrow gain over each of them
  u64 narrows_every_input;
};

__device__ Settings settings;

// A value of so many terms or fewer is an intermediate one, and no running sum.
constexpr unsigned short_sum = 4;

// From -1 to 1.
KM_INLINE double random(double value) {
  u64 bits = (bit_cast<u64>(value) ^ settings.seed) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 32) * 0x94d049bb133111eb;
  return int(bits >> 32) * 0x1p-31;
}

// On the CPU, `fmax` is a call.
KM_INLINE double at_least(double value, double least) { return value > least ? value : least; }

KM_INLINE double power_of_two_below(double value) {
  return bit_cast<double>(bit_cast<u64>(value) & 0x7ff0000000000000);
}

// The error of rounding to a multiple of `step`.
KM_INLINE double rounding_error(double value, double step) {
  const double shift = step * 0x1.8p52;
  return ((value + shift) - shift) - value;
}

KM_INLINE double narrow_error(double value) {
  return rounding_error(value, at_least(power_of_two_below(value), settings.narrow_smallest) * settings.narrow_spacing);
}

// Counts, indices and numbers such as 0.5, on which a kernel's arithmetic is exact too.
KM_INLINE bool is_short(double value) {
  const u64 bits = bit_cast<u64>(value);
  return bits << 35 == 0 && (bits << 27 == 0 || (value == ::rint(value) && ::fabs(value) < 0x1p24));
}

KM_INLINE Real result(double value, unsigned depth, unsigned terms = 1) {
  if (::fabs(value) > settings.largest) value *= bit_cast<double>(0x7ff0000000000000ull);
  return Real::of(::fabs(value) < settings.smallest ? 0 * value : value, depth, terms);
}

// The depth of what is computed from values of these depths.
KM_INLINE unsigned deeper(unsigned a, unsigned b = 0) {
  const unsigned depth = a > b ? a : b;
  return depth + (depth > 0 && depth < Real::max_depth);
}

// An operand as a kernel may hold it: rounded to the narrow type, if the operation has this depth.
KM_INLINE double narrowed(Real operand, unsigned depth, int grid) {
  const double value = operand;
  if (depth == 0 || depth == Real::max_depth || settings.narrow_gain == 0 || !(::fabs(value) < 1e200)) return value;
  const bool is_count = operand.depth() == 0 && value == ::rint(value);
  if (is_count) return value;
  if (::fabs(value) > settings.narrow_largest && operand.terms() <= short_sum) return value * 1e300 * 1e300;
  if (narrow_error(value) == 0) return value;
  return value + settings.gains[grid] * narrow_error(value * settings.grids[grid]);
}

// The error of one addition. `terms` is the length of the shorter of the two sums that it joins. A long sum of narrow
// inputs may be exact by chance, which a kernel's running mean isn't.
KM_INLINE double sum_error(double a, double b, unsigned terms, bool sums_inputs) {
  const double sum = a + b;
  const bool is_exact = is_short(sum) && is_short(a) && is_short(b) && (!sums_inputs || sum == ::rint(sum));
  if (sum == 0 || !(::fabs(sum) < 1e200) || is_exact) return 0;
  const double smaller = ::fabs(a) < ::fabs(b) ? a : b;
  const double largest = at_least(at_least(::fabs(a), ::fabs(b)), ::fabs(sum));
  // Added one after another, each of those terms would have been rounded at the sum's full size.
  const double amplitude = settings.sum_amplitude * largest * (terms > 1 ? ::sqrtf(float(terms)) : 1.f);
  // Terms that are equal, or too small for the sum, all err in one direction.
  const double drift = rounding_error(smaller, power_of_two_below(largest * settings.grids[1]) * settings.sum_spacing);
  return 2 * drift + random(sum) * -at_least(-amplitude, -4 * ::fabs(smaller));
}

// A kernel may multiply by a rounded reciprocal. That error comes only now, so that a quotient that is used as an index
// or a bound stays exact.
KM_INLINE Real as_operand(Real x) {
  if (!x.is_exact_quotient()) return x;
  return Real::of(double(x) * (1 + settings.amplitude * (random(::fabs(double(x))) + settings.common)), x.depth(), 1);
}

__device__ __noinline__ Real add(Real a, Real b) {
  a = as_operand(a), b = as_operand(b);
  const double left = a.terms() <= short_sum ? narrowed(a, a.depth(), 1) : double(a);
  const double right = b.terms() <= short_sum ? narrowed(b, b.depth(), 1) : double(b);
  const unsigned depth = a.depth() > b.depth() ? a.depth() : b.depth(), terms = a.terms() + b.terms();
  const double error = sum_error(left, right, a.terms() < b.terms() ? a.terms() : b.terms(), depth > 0 && terms > short_sum);
  // A value minus itself is 0, whatever its roundings.
  const double sum = double(a) + double(b) == 0 ? 0 : left + right + error;
  return result(sum, depth, terms);
}

// Two sums of one length that are subtracted, such as a dot product and the largest of its row, are finished. So a kernel
// may have rounded them. The steps of a running sum differ in length, until their count stops at `max_terms`.
__device__ __noinline__ Real noisy_difference(Real a, Real b) {
  const unsigned terms = a.terms();
  if (terms == b.terms() && terms > short_sum && terms < Real::max_terms) {
    a = Real::of(narrowed(a, a.depth(), 1), a.depth(), terms);
    b = Real::of(narrowed(b, b.depth(), 1), b.depth(), terms);
  }
  return add(a, -b);
}

__device__ __noinline__ Real multiply(Real a, Real b, bool divides) {
  if (double(b) == 1) return a;
  if (double(a) == 1 && !divides) return b;
  const unsigned depth = deeper(a.depth(), b.depth());
  a = as_operand(a), b = as_operand(b);
  const double left = narrowed(a, depth, 0), right = narrowed(b, depth, 0);
  const double exact = divides ? left / right : left * right;
  if (is_short(exact) && is_short(left) && is_short(right)) {
    Real whole = result(exact, depth);
    if (divides && ::fabs(right) != power_of_two_below(right) && ::fabs(exact) < 1e200) whole.bits |= Real::exact_quotient;
    return whole;
  }
  // A kernel may multiply by an approximate reciprocal.
  const double error = random(exact) + (divides ? settings.common : 0);
  return result(exact * (1 + settings.amplitude * error), depth);
}

// A function's argument. A kernel may rescale it, as when it computes an exponential in base 2.
__device__ __noinline__ double argument(Real operand, unsigned depth, bool is_rescaled) {
  const double value = narrowed(operand, depth, 0);
  return is_rescaled ? value * (1 + settings.amplitude * random(value)) : value;
}

// A function's result. `absolute` is for functions that kernels compute through a difference from 1, or approximate.
__device__ __noinline__ Real approximate(double value, unsigned depth, double absolute) {
  if (!(::fabs(value) < 1e300)) return result(value, depth);
  return result(value + settings.amplitude * (::fabs(value) + absolute) * (random(value) + settings.common), depth);
}

template <class Function> KM_INLINE Real apply(Real x, bool is_rescaled, double absolute, Function function) {
  const unsigned depth = deeper(x.depth());
  const double value = function(argument(x, depth, is_rescaled));
  // Such as a root of 4, which may become an index.
  const bool is_exact = is_short(x) && is_short(value) && (!is_rescaled || double(x) == 0);
  return is_exact ? result(value, depth) : approximate(value, depth, absolute);
}

// A float that 16 bits hold has come from a narrow input, unless it is as plain as a literal.
KM_INLINE Real from_float(float value) {
  const bool is_plain = value == ::rintf(value) || bit_cast<u32>(value) << 12 == 0;
  const bool is_narrow = settings.narrow_gain > 0 && !is_plain && narrow_error(value) == 0;
  return Real::of(value, is_narrow || settings.narrows_every_input, 1);
}

// A kernel has its constants as floats.
KM_INLINE Real from_double(double value) {
  return Real::of(is_short(value) ? value : value * (1 + settings.amplitude * random(value)), 0, 1);
}

}  // namespace km::noise

#include "kernmark_real_math.h"

__global__ void kernmark_noise_configure(km::noise::Settings settings) { km::noise::settings = settings; }

// Turns doubles into numbers of this depth, or with a depth of 0 back again.
__global__ void kernmark_noise_tag(km::noise::Real* numbers, km::u64 count, km::u32 depth) {
  km::for_each_index(count, [&](km::u64 index) { numbers[index] = km::noise::Real::of(numbers[index], depth, 1); });
}
