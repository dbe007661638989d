// Copies a tensor's elements to another tensor of the same sizes, which may have another type and other strides.

// The two walks list the same axes in the same order.
extern "C" __global__ void kernmark_convert(char* to, km::Type to_type, km::Walk to_walk, const char* from,
                                            km::Type from_type, km::Walk from_walk) {
  km::for_each_index(to_walk.count, [&](km::u64 index) {
    char* target = to + to_walk.offset(index) * km::size_of(to_type);
    const char* source = from + from_walk.offset(index) * km::size_of(from_type);
    if (to_type == from_type) {
      km::with_type(to_type, [&](auto element) { *(decltype(element)*)target = *(const decltype(element)*)source; });
      return;
    }
    double value = 0;
    km::with_type(from_type, [&](auto element) {
      using T = decltype(element);
      if constexpr (km::same<T, double>) value = *(const T*)source;
      else value = float(*(const T*)source);
    });
    km::with_type(to_type, [&](auto element) {
      using T = decltype(element);
      if constexpr (km::same<T, double>) *(T*)target = value;
      else *(T*)target = T(float(value));
    });
  });
}

// Sets each element to one number.
extern "C" __global__ void kernmark_set(char* to, km::Type type, km::Walk walk, float value) {
  km::for_each_index(walk.count, [&](km::u64 index) {
    char* target = to + walk.offset(index) * km::size_of(type);
    km::with_type(type, [&](auto element) { *(decltype(element)*)target = decltype(element)(value); });
  });
}

// Sets the elements to 0 that the mask marks.
extern "C" __global__ void kernmark_clear(char* to, km::Type type, km::Walk walk, const km::u8* mask) {
  const int bytes = km::size_of(type);
  km::for_each_index(walk.count, [&](km::u64 index) {
    const km::u64 offset = walk.offset(index);
    if (!mask[offset]) return;
    for (int byte = 0; byte < bytes; ++byte) to[offset * bytes + byte] = 0;
  });
}

// Marks the elements that two runs have left as they started: as 0 in the first, and as `start` in the second.
extern "C" __global__ void kernmark_find_unwritten(km::u8* mask, km::Type type, km::Walk walk, const void* first,
                                                   const void* second, float start) {
  km::for_each_index(walk.count, [&](km::u64 index) {
    const km::u64 offset = walk.offset(index);
    km::with_type(type, [&](auto element) {
      using T = decltype(element);
      mask[offset] = double(((const T*)first)[offset]) == 0 && double(((const T*)second)[offset]) == start;
    });
  });
}
