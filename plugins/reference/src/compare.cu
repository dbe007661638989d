// Compares an output with the reference, element by element.

// The error allowed of an element e with scale S: absolute + relative·|e| + ulps·spacing(e) + of_scale·S + of_rms·R,
// where R is the root mean square of the output.
struct Bound {
  double absolute, relative, ulps, of_scale, of_rms;
};

// How two parts of a derived bound follow the length of a sum.
struct Growth {
  double relative, drift, of_scale, walk;

  KM_INLINE Bound narrow(Bound longest, double terms) const {
    longest.relative = fmin(longest.relative, relative + drift * terms);
    longest.of_scale = fmin(longest.of_scale, of_scale + walk * sqrt(terms + 2));
    return longest;
  }
};

// A floating-point type, described in doubles.
struct Format {
  double epsilon, min_normal, largest;

  // The distance between the type's numbers around `value`.
  KM_INLINE double spacing(double value) const {
    return fmax(km::bit_cast<double>(km::bit_cast<u64>(value) & 0x7ff0000000000000), min_normal) * epsilon;
  }

  // Rounds a finite number to nearest even in one step; a detour through float would round twice.
  KM_INLINE double nearest(double value) const {
    const double rounded = rint(value / spacing(value)) * spacing(value);
    return fabs(rounded) > largest ? copysign(km::bit_cast<double>(0x7ff0000000000000ull), value) : rounded;
  }
};

// Counts wrong elements by the part of the output in which they lie. `map.rs` has the geometry.
struct Map {
  u64* counts;  // or null
  u64 offset;   // of the piece at hand
  u64 line, cell_length, cell_lines, cells_in_line;
  km::Walk walk;  // of the whole output

  KM_INLINE void mark(u64 offset_in_piece) const {
    u64 index = 0, rest = offset + offset_in_piece;
#pragma unroll 1
    for (int axis = walk.rank - 1; axis >= 0; --axis) {
      index = index * walk.sizes[axis] + rest / walk.strides[axis];
      rest %= walk.strides[axis];
    }
    atomicAdd(&counts[index / line / cell_lines * cells_in_line + index % line / cell_length], u64(1));
  }
};

struct Comparison {
  const void* got;
  const void* expected;
  const double* scale;  // or null
  const double* terms;  // of each element, or null
  u64 type;
  u64 start, count;  // the stretch of the walk to compare
  km::Walk walk;
  Bound bound;
  Growth growth;
  Format format;
  Map map;
};

struct Tally {
  Sightings wrong;      // by index in the walk
  u64 nans;             // wrong elements that are NaN
  u64 at_zero;          // wrong elements where 0 is expected
  u64 got_nonzero;      // flags: some element isn't 0,
  u64 expects_nonzero;  // some element shouldn't be,
  u64 decisive;         // and 0 would be wrong for some element
  double error;         // the largest error over its bound
  double scaled_error;  // the largest error of a wrong element over its scale
  double squares;       // the sum of the squares of the reference's finite elements
  u64 finite;           // their number
};

struct Pair {
  double got, expected, error;
};

template <class T> KM_INLINE Pair load_floats(const Comparison& job, u64 offset) {
  const double expected = ((const double*)job.expected)[offset], got = ((const T*)job.got)[offset];
  return {got, expected, fabs(got - expected)};
}

// The 8-bit floats saturate, so their largest number stands for all beyond it.
template <class T> KM_INLINE Pair load_float8(const Comparison& job, u64 offset) {
  const double exact = ((const double*)job.expected)[offset], got = ((const T*)job.got)[offset];
  const double expected = fabs(exact) > job.format.largest ? copysign(job.format.largest, exact) : exact;
  return {got, expected, fabs(got - expected)};
}

// Doubles can't tell all 64-bit integers apart, so the difference is taken first.
template <class T> KM_INLINE Pair load_integers(const Comparison& job, u64 offset) {
  const T expected = ((const T*)job.expected)[offset], got = ((const T*)job.got)[offset];
  return {double(got), double(expected), double(got > expected ? u64(got) - u64(expected) : u64(expected) - u64(got))};
}

KM_INLINE Pair load(const Comparison& job, u64 offset) {
  switch (km::Type(job.type)) {
    case km::Type::f64: return load_floats<double>(job, offset);
    case km::Type::f32: return load_floats<float>(job, offset);
    case km::Type::f16: return load_floats<km::f16>(job, offset);
    case km::Type::bf16: return load_floats<km::bf16>(job, offset);
    case km::Type::e4m3: return load_float8<km::e4m3>(job, offset);
    case km::Type::e5m2: return load_float8<km::e5m2>(job, offset);
    case km::Type::e4m3fnuz: return load_float8<km::e4m3fnuz>(job, offset);
    case km::Type::e5m2fnuz: return load_float8<km::e5m2fnuz>(job, offset);
    case km::Type::i8: return load_integers<km::i8>(job, offset);
    case km::Type::i16: return load_integers<km::i16>(job, offset);
    case km::Type::i32: return load_integers<km::i32>(job, offset);
    case km::Type::i64: return load_integers<km::i64>(job, offset);
    case km::Type::u8: return load_integers<km::u8>(job, offset);
    case km::Type::u16: return load_integers<km::u16>(job, offset);
    case km::Type::u32: return load_integers<km::u32>(job, offset);
    case km::Type::u64: return load_integers<km::u64>(job, offset);
  }
  // A type that is newer than this validator never passes.
  return {0, 1, km::bit_cast<double>(0x7ff8000000000000ull)};
}

KM_INLINE bool is_finite(double value) { return fabs(value) <= 0x1.fffffffffffffp1023; }

// Gathers the root mean square, which also stands in for a scale that the reference doesn't write.
__global__ void measure(Comparison job, Tally* total) {
  double squares = 0;
  u64 finite = 0;
  km::for_each_index(job.walk.count, [&](u64 index) {
    const double expected = ((const double*)job.expected)[job.walk.offset(index)];
    if (is_finite(expected)) squares += expected * expected, ++finite;
  });
  add_to(&total->squares, squares);
  add_to(&total->finite, finite);
}

__global__ void compare(Comparison job, Tally* total) {
  const bool is_float = km::is_float(km::Type(job.type));
  const double rms = total->finite ? sqrt(total->squares / total->finite) : 0;
  Tally tally = {};
  km::for_each_index(job.count, [&](u64 step) {
    const u64 index = job.start + step, offset = job.walk.offset(index);
    const Pair pair = load(job, offset);
    const Bound bound = job.terms ? job.growth.narrow(job.bound, job.terms[offset]) : job.bound;
    const double got = pair.got, expected = pair.expected, magnitude = fabs(expected);
    tally.got_nonzero |= got != 0;

    // Most elements change nothing in the tally whatever their scale, which then needn't be loaded.
    double allowed = bound.absolute + bound.relative * magnitude;
    if (bound.ulps > 0) allowed += bound.ulps * job.format.spacing(expected);
    const bool is_plain = pair.error == 0 || pair.error < fmin(tally.error, 1.0) * allowed;
    if (is_plain && (tally.decisive || expected == 0)) return;

    if (is_finite(expected)) {
      const double scale = job.scale ? fabs(job.scale[offset]) : magnitude + rms;
      if (bound.of_scale > 0) allowed += bound.of_scale * scale;
      if (bound.of_rms > 0) allowed += bound.of_rms * rms;
      const double nearest = is_float ? job.format.nearest(expected) : expected;
      tally.expects_nonzero |= nearest != 0;
      tally.decisive |= nearest != 0 && magnitude > allowed;
      // An infinity stands for every number beyond the type's range.
      const bool overflows = !is_finite(got) && got * expected > 0;
      const double error = overflows ? fmax(job.format.largest - magnitude, 0.0) : pair.error;
      if (error <= allowed && error > 0) tally.error = fmax(tally.error, error / allowed);
      if (error == 0 || error <= allowed || (is_float && got == nearest)) return;
      tally.error = fmax(tally.error, error / allowed);
      tally.scaled_error = fmax(tally.scaled_error, error / scale);
    } else {
      tally.expects_nonzero = tally.decisive = 1;
      if (got == expected || (got != got && expected != expected)) return;
    }
    tally.wrong.see(index);
    if (job.map.counts) job.map.mark(offset);
    tally.nans += got != got;
    tally.at_zero += expected == 0;
  });
  tally.wrong.merge_into(&total->wrong);
  add_to(&total->nans, tally.nans);
  add_to(&total->at_zero, tally.at_zero);
  raise_to(&total->got_nonzero, tally.got_nonzero);
  raise_to(&total->expects_nonzero, tally.expects_nonzero);
  raise_to(&total->decisive, tally.decisive);
  raise_to(&total->error, tally.error);
  raise_to(&total->scaled_error, tally.scaled_error);
}
