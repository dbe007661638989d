// What the rules need to know of a whole output: its usual size, how far noise moves it, and its mean errors.

// Picks elements of the reference at random, or all of them if there are no more.
__global__ void sample(Output output, double* samples, u64 count) {
  const u64 all = output.walk.count;
  km::for_each_index(count, [&](u64 index) {
    samples[index] = load(output, output.walk.offset(count == all ? index : km::mix(index) % all)).expected;
  });
}

__global__ void copy(Words words, char* to) {
  Words target = words;
  target.address = to;
  km::for_each_index(words.walk.count, [&](u64 index) {
    const u64 offset = words.walk.offset(index);
    const Word word = words.load(offset);
    if (words.bytes == 16) ((Word*)to)[offset] = word;
    else target.fill(offset, word.low);
  });
}

// A noisy run's output is in `got`, in the reference's type. Its errors count `shrink` times.
KM_INLINE Pair load_noisy(const Output& output, u64 offset, double shrink) {
  if (!km::is_float(km::Type(output.type))) {
    const Pair pair = load(output, offset);
    return shrink < 1 ? Pair{pair.expected, pair.expected, 0} : pair;
  }
  const double expected = ((const double*)output.expected)[offset];
  const double error = (((const double*)output.got)[offset] - expected) * shrink;
  return {expected + error, expected, fabs(error)};
}

struct Movements {
  u64 moved;      // the elements that noise has moved at all,
  u64 lost;       // and by more than the limit
  u64 overflows;  // those that are finite, but not with noise or not in the output's type
  u64 specials;   // those that are NaN or infinite
};

// Each element's spread becomes the larger of its earlier one and of its distance in this run.
__global__ void widen(Output output, double shrink, double limit, const Spread* earlier, Spread* spreads, Movements* total) {
  Movements found = {};
  km::for_each_index(output.walk.count, [&](u64 index) {
    const u64 offset = output.walk.offset(index);
    if (!output.is_defined(offset)) return;
    const Pair pair = load_noisy(output, offset, shrink);
    Spread spread = earlier ? earlier[offset] : 0;
    if (is_finite(pair.error) && to_spread(pair.error) > spread) spread = to_spread(pair.error);
    spreads[offset] = spread;
    found.moved += spread > 0;
    found.lost += from_spread(spread) > limit * (fabs(pair.expected) + output.typical);
    if (is_finite(pair.expected)) found.overflows += !is_finite(pair.got) || fabs(pair.expected) > output.format.largest;
    else ++found.specials;
  });
  add_to(&total->moved, found.moved);
  add_to(&total->lost, found.lost);
  add_to(&total->overflows, found.overflows);
  add_to(&total->specials, found.specials);
}

// `bias.rs` explains the directions.
constexpr int directions = 3;

struct ErrorSums {
  double errors[directions][groups];
  double sizes[directions];
};

// Errors are taken from the rounded reference, so that rounding a right result leaves none. A `shrink` of 0 is for a
// solution's output, and any other for a noisy run's. Errors up to `underflow` don't count.
__global__ void sum_errors(Output output, double shrink, double underflow, ErrorSums* total) {
  double sizes[directions] = {};
#pragma unroll 1
  for (int group = 0; group < groups; ++group) {
    const u64 start = output.defined.group_starts[group], end = output.defined.group_starts[group + 1];
    double errors[directions] = {};
    km::for_each_index(end - start, [&](u64 index) {
      const u64 offset = output.walk.offset(start + index);
      if (!output.is_defined(offset)) return;
      const Pair pair = shrink > 0 ? load_noisy(output, offset, shrink) : load(output, offset);
      const double right = output.nearest(pair.expected), size = fabs(right) + output.typical;
      const double error = (shrink > 0 ? output.nearest(pair.got) : pair.got) - right;
      const double change = output.before ? right - load_before(output, offset) : 0;
      if (!is_finite(error) || !is_finite(change) || size == 0) return;
      const double along[directions] = {right, output.typical, change};
      for (int direction = 0; direction < directions; ++direction) {
        if (along[direction] == 0) continue;
        sizes[direction] += fabs(along[direction]) / size;
        if (fabs(error) > underflow) errors[direction] += (along[direction] > 0 ? error : -error) / size;
      }
    });
    for (int direction = 0; direction < directions; ++direction) add_to(&total->errors[direction][group], errors[direction]);
  }
  for (int direction = 0; direction < directions; ++direction) add_to(&total->sizes[direction], sizes[direction]);
}
