// Poisons an operand and the memory around it, and looks at what a launch left there.

enum class ElementCheck : u64 { nothing, digest, nans };

// An operand with its surroundings. Patterns repeat one element over 8 bytes.
struct GuardedRegion {
  Words words;
  u64 element_bytes;
  u64 before, extent, after;  // in words
  u64 guard;                  // the pattern in bands and gaps
  u64 poison;                 // the pattern in elements that are yet to be written
  u64 signs, carries;         // masks for a floating-point type
  u64 is_fnuz;
  ElementCheck check;

  KM_INLINE bool holds_elements(u64 offset) const {
#pragma unroll 1
    for (int axis = words.walk.rank - 1; axis >= 0; --axis) {
      if (offset / words.walk.strides[axis] >= words.walk.sizes[axis]) return false;
      offset %= words.walk.strides[axis];
    }
    return offset == 0;
  }

  // Calls `action` with the offset of each word in the bands and gaps.
  template <class Action> KM_INLINE void for_each_spare(Action action) const {
    km::for_each_index(before + after, [&](u64 index) { action(i64(index - before + (index < before ? 0 : extent))); });
    if (extent == words.walk.count) return;
    km::for_each_index(extent, [&](u64 offset) {
      if (!holds_elements(offset)) action(i64(offset));
    });
  }

  // The first element of a pattern.
  KM_INLINE u64 element(u64 pattern) const { return pattern & ~0ull >> (64 - 8 * element_bytes); }

  // Calls `action` with the offset and the bits of each element in a word.
  template <class Action> KM_INLINE void for_each_element(i64 offset, Word word, Action action) const {
    i64 place = offset * i64(words.bytes / element_bytes);
#pragma unroll 1
    for (u64 byte = 0; byte < words.bytes; byte += element_bytes) {
      action(place++, element((byte < 8 ? word.low : word.high) >> byte % 8 * 8));
    }
  }

  // The sum carries into the sign bit for a NaN's magnitude only. In an FNUZ type, where NaN is a sign without a
  // magnitude, it carries for every number but 0.
  KM_INLINE bool has_nan(u64 elements) const {
    const u64 sums = (elements & ~signs) + carries;
    return (is_fnuz ? elements & ~sums : sums) & signs;
  }
};

struct Survey {
  Occurrences before, after;    // by distance from the tensor, in elements
  Occurrences gaps, unwritten;  // by offset
  u64 nans;
  u64 digest;
};

__global__ void guard(GuardedRegion region) {
  region.for_each_spare([&](i64 offset) { region.words.fill(offset, region.guard); });
}

__global__ void poison(Words words, u64 pattern) {
  km::for_each_index(words.walk.count, [&](u64 index) { words.fill(words.walk.offset(index), pattern); });
}

__global__ void survey(GuardedRegion region, Survey* total) {
  Survey found = {};
  const i64 end = region.extent * region.words.bytes / region.element_bytes;
  region.for_each_spare([&](i64 offset) {
    const Word word = region.words.load(offset);
    if (word.low == region.guard && word.high == region.guard) return;
    region.for_each_element(offset, word, [&](i64 place, u64 bits) {
      if (bits == region.element(region.guard)) return;
      if (place < 0) found.before.see(-place);
      else if (place >= end) found.after.see(place - end + 1);
      else found.gaps.see(place);
    });
  });
  found.before.merge_into(&total->before);
  found.after.merge_into(&total->after);
  found.gaps.merge_into(&total->gaps);

  if (region.check == ElementCheck::digest) region.words.add_digest_to(&total->digest);
  if (region.check != ElementCheck::nans) return;
  km::for_each_index(region.words.walk.count, [&](u64 index) {
    const u64 offset = region.words.walk.offset(index);
    const Word word = region.words.load(offset);
    if (!region.has_nan(word.low) && !region.has_nan(word.high)) return;
    region.for_each_element(offset, word, [&](i64 place, u64 bits) {
      if (!region.has_nan(bits)) return;
      // An 8-bit float has no NaN to spare for poison alone.
      if (region.element_bytes > 1 && bits == region.element(region.poison)) found.unwritten.see(place);
      else ++found.nans;
    });
  });
  found.unwritten.merge_into(&total->unwritten);
  add_to(&total->nans, found.nans);
}

// Shared memory keeps what the last kernel has left in it, which is often zeros.
__global__ void poison_shared(u64 words, u64 pattern) {
#if !KERNMARK_CPU
  extern __shared__ u64 shared[];
  for (u64 index = threadIdx.x; index < words; index += blockDim.x) static_cast<volatile u64*>(shared)[index] = pattern;
#endif
}
