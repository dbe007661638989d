// Generates an input. An element depends only on the seed and its place, so any part can be made again at any time.

enum class Mode : km::u32 {
  uniform, integers, normal, exponents, constant, small_integers, copy, varied_copy,
  index, axis0, axis1, identity, sin, cos, abs_sin, abs_cos,
};

// The elements of a draw that stand out from the rest.
struct Peaks {
  double low, high;
  double share;         // of the elements that are peaks by chance; the ends of each row then are too
  km::u64 stride, size;  // of an axis whose last slice is all peaks, or 0
};

// The host's `inputs::Fill`.
struct Generator {
  km::Walk walk;
  km::u64 seed;
  double first, second;      // the mode's parameters; a varied copy's `first` is the sign that it gives each element, or 0
  double density;            // the share of elements that aren't set to zero
  double factor;             // on each element; an integer is then rounded away from zero
  Peaks peaks;
  km::u64 size0, size1;      // of the two fastest axes
  km::u64 start, end;        // the offsets to write; `start` goes to the address given
  Mode mode;
  km::Type type;
  km::u64 widen;             // store as f64, after rounding to `type`
  const void* source;        // what `copy` copies
};

KM_INLINE double unit(km::u64 bits) { return double(bits >> 11) * 0x1p-53; }

KM_INLINE double element(const Generator& g, km::u64 index, km::u64 offset) {
  const km::u64 bits = km::mix(g.seed + index * 0x9e3779b97f4a7c15);
  const Peaks& peaks = g.peaks;
  const double width = peaks.high - peaks.low;
  if (peaks.size > 0 && offset / peaks.stride % peaks.size == peaks.size - 1) return fma(width, unit(bits), peaks.low);
  if (peaks.share > 0) {
    // The ends of a row are its two largest elements, or its two smallest, and lie close enough for both to count in a
    // softmax. The first rows take turns in that, and in which end goes furthest. The others have no period, since a column
    // would then cancel in the reference's order, but not in a strided one.
    const km::u64 column = index % g.size0, row = index / g.size0;
    const double step = width / 128;
    if (column == 0 || column == g.size0 - 1) {
      const km::u64 turn = row < 4 ? row : km::mix(g.seed ^ row) % 4;
      const bool is_furthest = (column == 0) == (turn >= 2);
      const double inset = step * ((is_furthest ? 1 : 1.75) + unit(bits) / 4);
      return turn % 2 ? peaks.low + inset : peaks.high - inset;
    }
    if (unit(km::mix(~bits)) < peaks.share) return fma(width - 5 * step, unit(bits), peaks.low + 2.5 * step);
  }
  if (g.density < 1 && unit(km::mix(~bits)) >= g.density) return 0;
  switch (g.mode) {
    // An explicit fma rounds alike on every device.
    case Mode::uniform: return fma(g.second - g.first, unit(bits), g.first);
    case Mode::integers: return g.first + floor((g.second - g.first + 1) * unit(bits));
    case Mode::normal:
      return g.first + g.second * sqrt(-2 * log(1 - unit(bits))) * cos(6.283185307179586 * unit(km::mix(bits)));
    case Mode::exponents:
      return ldexp((bits & 1 ? -1 : 1) * (1 + unit(bits)), int(g.first + floor((g.second - g.first + 1) * unit(km::mix(bits)))));
    case Mode::constant: return g.first;
    case Mode::small_integers: return (bits & 1 ? g.first : 1) * (bits & 2 ? 2 : 1);
    case Mode::index: return index;
    case Mode::axis0: return index % g.size0;
    case Mode::axis1: return index / g.size0 % g.size1;
    case Mode::identity: return index % g.size0 == index / g.size0 % g.size1;
    default: break;
  }
  const double wave = g.mode == Mode::sin || g.mode == Mode::abs_sin ? sin(double(index)) : cos(double(index));
  return g.mode == Mode::sin || g.mode == Mode::cos ? wave : fabs(wave);
}

KM_INLINE bool is_peak(const Generator& g, km::u64 index, km::u64 offset) {
  const Peaks& peaks = g.peaks;
  if (peaks.size > 0) return offset / peaks.stride % peaks.size == peaks.size - 1;
  const km::u64 column = index % g.size0;
  return peaks.share > 0 && (column == 0 || column == g.size0 - 1 || unit(km::mix(g.seed + index)) < peaks.share);
}

// A task's further draws are copies of its first draw, so that they keep its zeros.
KM_INLINE double varied(double value, const Generator& g, bool is_peak) {
  if (g.first != 0 && value != 0) value = copysign(value, g.first);
  return value * (is_peak ? g.peaks.high : g.factor);
}

KM_INLINE double scaled(double value, const Generator& g) {
  return km::is_float(g.type) ? g.factor * value : copysign(ceil(g.factor * fabs(value)), value);
}

// What a storage type makes of a value.
KM_INLINE float to_store(double value, const Generator& g) {
  const bool is_integer = g.type == km::Type::i4 || g.type == km::Type::u4;
  return g.factor == 0 ? 0 : is_integer ? scaled(floor(value), g) : g.factor * value;
}

// A first run waits for this kernel to compile, so `element` and `is_peak` are each inlined only once.
extern "C" __global__ void kernmark_generate(void* address, const Generator g) {
  km::for_each_index(g.walk.count, [&](km::u64 index) {
    const km::u64 offset = g.walk.offset(index);
    if (offset < g.start || offset >= g.end) return;
    const bool is_copy = g.mode == Mode::copy || g.mode == Mode::varied_copy;
    const int halves = km::is_packed(g.type) ? 2 : 1;
    double value = 0, second = 0;
#pragma unroll 1
    for (int half = halves - 1; half >= 0; --half) {
      second = value;
      if (!is_copy) value = element(g, index * halves + half, offset);
      else if (km::is_storage_type(g.type)) value = km::stored_value(g.type, g.source, offset * halves + half);
    }
    if (km::is_storage_type(g.type)) {
      static_cast<km::u8*>(address)[offset - g.start] = km::stored_byte(g.type, to_store(value, g), to_store(second, g));
      return;
    }
    const bool is_varied_peak = g.mode == Mode::varied_copy && is_peak(g, index, offset);
    km::with_type(g.type, [&](auto example) {
      using T = decltype(example);
      // Through i64, so that a narrow integer wraps alike on every device.
      T rounded = km::is_float(g.type) ? T(value) : T(km::i64(fmax(fmin(floor(value), 0x1p63 - 1024), -0x1p63)));
      if (is_copy) rounded = static_cast<const T*>(g.source)[offset];
      if (g.factor == 0) rounded = T(0);
      else if (g.mode == Mode::varied_copy) rounded = T(varied(double(rounded), g, is_varied_peak));
      else if (g.factor != 1) rounded = T(scaled(double(rounded), g));
      if (g.widen) static_cast<double*>(address)[offset - g.start] = rounded;
      else static_cast<T*>(address)[offset - g.start] = rounded;
    });
  });
}
