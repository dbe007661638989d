// Compares an output with the reference, element by element.

// `bound.rs` explains the parts.
struct Bound {
  double absolute, relative, ulps, of_scale, of_rms, of_spread;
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
  Output output;
  const double* scale;   // or null
  const double* terms;   // of each element, or null
  const Spread* spread;  // or null
  double cap;            // no spread counts for more than this share of an element's size
  double lost;           // an element whose spread is over this share may hold anything
  u64 surveys;           // whether to find what would have passed in place of the output
  u64 start, count;      // the stretch of the walk to compare
  Bound bound;
  Growth growth;
  Map map;
};

// The largest of some doubles of either sign, as bits that start at 0 and only grow.
struct Largest {
  u64 key;

  KM_INLINE void see(double value) {
    const u64 bits = km::bit_cast<u64>(value), own = bits >> 63 ? ~bits : bits | 1ull << 63;
    if (own > key) key = own;
  }
};

// What would have passed in place of the output. Each pair is the largest of some numbers, and of their negatives.
struct Survey {
  Largest right[2];     // the reference, rounded
  Largest limits[2];    // the lowest value that an element may have, and the highest
  u64 changes;          // flags: some element should differ from what it held before,
  u64 change_decisive;  // and that would be wrong for it

  KM_INLINE void merge_into(Survey* total) const {
    for (int side = 0; side < 2; ++side) {
      raise_to(&total->right[side].key, right[side].key);
      raise_to(&total->limits[side].key, limits[side].key);
    }
    raise_to(&total->changes, changes);
    raise_to(&total->change_decisive, change_decisive);
  }
};

struct Tally {
  Occurrences wrong;      // by index in the walk
  u64 nans;             // wrong elements that are NaN
  u64 at_zero;          // wrong elements where 0 is expected
  u64 got_nonzero;      // flags: some element isn't 0,
  u64 expects_nonzero;  // some element shouldn't be,
  u64 expects_special;  // some should be NaN or infinite,
  u64 decisive;         // and 0 would be wrong for some element
  double error;         // the largest error over its bound
  double scaled_error;  // the largest error of a wrong element over its scale
  double squares;       // the sum of the squares of the reference's finite elements
  u64 finite;           // their number
  Survey survey;
};

// Gathers the root mean square, which also stands in for a scale that the reference doesn't write.
__global__ void measure(Comparison job, Tally* total) {
  double squares = 0;
  u64 finite = 0;
  km::for_each_index(job.output.walk.count, [&](u64 index) {
    const u64 offset = job.output.walk.offset(index);
    const double expected = ((const double*)job.output.expected)[offset];
    if (is_finite(expected) && job.output.is_defined(offset)) squares += expected * expected, ++finite;
  });
  add_to(&total->squares, squares);
  add_to(&total->finite, finite);
}

__global__ void compare(Comparison job, Tally* total) {
  const Output& output = job.output;
  const double rms = total->finite ? sqrt(total->squares / total->finite) : 0;
  Tally tally = {};
  km::for_each_index(job.count, [&](u64 step) {
    const u64 index = job.start + step, offset = output.walk.offset(index);
    if (!output.is_defined(offset)) return;
    const Pair pair = load(output, offset);
    const Bound bound = job.terms ? job.growth.narrow(job.bound, job.terms[offset]) : job.bound;
    const double got = pair.got, expected = pair.expected, magnitude = fabs(expected);
    tally.got_nonzero |= got != 0;

    // Most elements change nothing in the tally whatever their scale, which then needn't be loaded.
    double allowed = bound.absolute + bound.relative * magnitude;
    if (bound.ulps > 0) allowed += bound.ulps * output.format.spacing(expected);
    const bool is_plain = pair.error == 0 || pair.error < fmin(tally.error, 1.0) * allowed;
    if (is_plain && (tally.decisive || expected == 0) && !job.surveys) return;

    if (is_finite(expected)) {
      const double size = magnitude + output.typical;
      const double scale = job.scale ? fabs(job.scale[offset]) : size + rms;
      if (bound.of_scale > 0) allowed += bound.of_scale * scale;
      if (bound.of_rms > 0) allowed += bound.of_rms * rms;
      if (job.spread) {
        const double spread = from_spread(job.spread[offset]);
        if (spread > job.lost * size) return;
        allowed += bound.of_spread * fmin(spread, job.cap * size);
      }
      const double nearest = output.nearest(expected);
      tally.expects_nonzero |= nearest != 0;
      tally.decisive |= nearest != 0 && magnitude > allowed;
      if (job.surveys) {
        tally.survey.right[0].see(nearest);
        tally.survey.right[1].see(-nearest);
        tally.survey.limits[0].see(fmin(nearest, expected - allowed));
        tally.survey.limits[1].see(-fmax(nearest, expected + allowed));
        const double before = output.before ? load_before(output, offset) : nearest;
        tally.survey.changes |= before != nearest;
        tally.survey.change_decisive |= before != nearest && !(fabs(before - expected) <= allowed);
      }
      // An infinity stands for every number beyond the type's range.
      const bool overflows = !is_finite(got) && got * expected > 0;
      const double error = overflows ? fmax(output.format.largest - magnitude, 0.0) : pair.error;
      if (error <= allowed && error > 0) tally.error = fmax(tally.error, error / allowed);
      if (error == 0 || error <= allowed || (km::is_float(km::Type(output.type)) && got == nearest)) return;
      tally.error = fmax(tally.error, error / allowed);
      tally.scaled_error = fmax(tally.scaled_error, error / scale);
    } else {
      tally.expects_nonzero = tally.decisive = tally.expects_special = 1;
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
  raise_to(&total->expects_special, tally.expects_special);
  if (job.surveys) tally.survey.merge_into(&total->survey);
  raise_to(&total->error, tally.error);
  raise_to(&total->scaled_error, tally.scaled_error);
}
