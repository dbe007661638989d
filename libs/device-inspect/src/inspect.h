// What the validators' kernels share. Each thread keeps a tally of its own, and adds it to the total when it is done.

using km::i64;
using km::u64;

// Combines the values of a warp, so that one atomic serves 32 threads. The other lanes get 0.
// Every thread of the warp must call it. An AMD wave of 64 counts as two warps.
template <class T, class Combine> KM_INLINE T over_warp(T value, Combine combine) {
#ifndef KERNMARK_CPU
  if (!__any_sync(0xffffffff, value != 0)) return 0;
  for (int lanes = 16; lanes > 0; lanes /= 2) value = combine(value, __shfl_xor_sync(0xffffffff, value, lanes));
  if (threadIdx.x % 32 != 0) return 0;
#endif
  return value;
}

template <class T> KM_INLINE void add_to(T* total, T value) {
  value = over_warp(value, [](T a, T b) { return a + b; });
  if (value != 0) atomicAdd(total, value);
}

KM_INLINE void raise_to(u64* total, u64 value) {
  value = over_warp(value, [](u64 a, u64 b) { return a > b ? a : b; });
  if (value != 0) atomicMax(total, value);
}

// Doubles that aren't negative are ordered like their bits.
KM_INLINE void raise_to(double* total, double value) { raise_to((u64*)total, km::bit_cast<u64>(value)); }

struct Occurrences {
  u64 count;
  u64 first_inverted;  // so that it starts at 0 and only grows
  u64 last;

  KM_INLINE void see(u64 place) {
    ++count;
    if (~place > first_inverted) first_inverted = ~place;
    if (place > last) last = place;
  }

  KM_INLINE void merge_into(Occurrences* total) const {
    add_to(&total->count, count);
    raise_to(&total->first_inverted, first_inverted);
    raise_to(&total->last, last);
  }
};

// Up to 16 bytes, padded with zeros.
struct alignas(16) Word {
  u64 low, high;
};

struct Words {
  char* address;
  u64 bytes;
  km::Walk walk;

  KM_INLINE Word load(i64 offset) const {
    if (bytes == 16) return ((const Word*)address)[offset];
    if (bytes == 8) return {((const u64*)address)[offset], 0};
    if (bytes == 4) return {((const km::u32*)address)[offset], 0};
    if (bytes == 2) return {((const km::u16*)address)[offset], 0};
    return {((const km::u8*)address)[offset], 0};
  }

  KM_INLINE void fill(i64 offset, u64 pattern) const {
    if (bytes == 16) ((Word*)address)[offset] = {pattern, pattern};
    else if (bytes == 8) ((u64*)address)[offset] = pattern;
    else if (bytes == 4) ((km::u32*)address)[offset] = pattern;
    else if (bytes == 2) ((km::u16*)address)[offset] = pattern;
    else ((km::u8*)address)[offset] = pattern;
  }

  // A sum of one mixed value for each word and its place: any order of adding gives the same, and a change to one
  // half of one word always shows.
  KM_INLINE void add_digest_to(u64* total) const {
    u64 sum = 0;
    km::for_each_index(walk.count, [&](u64 index) {
      const Word word = load(walk.offset(index));
      sum += km::mix(km::mix(word.low ^ (index + 1) * 0x9e3779b97f4a7c15) + word.high);
    });
    add_to(total, sum);
  }
};

__global__ void digest(Words words, u64* total) { words.add_digest_to(total); }
