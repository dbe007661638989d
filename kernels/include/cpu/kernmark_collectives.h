// The reductions, scans and copies of cooperative groups on the CPU.
#pragma once

#include "kernmark_groups.h"

namespace cooperative_groups {

template <class T> struct plus { T operator()(T a, T b) const { return a + b; } };
template <class T> struct less { T operator()(T a, T b) const { return b < a ? b : a; } };
template <class T> struct greater { T operator()(T a, T b) const { return a < b ? b : a; } };
template <class T> struct bit_and { T operator()(T a, T b) const { return a & b; } };
template <class T> struct bit_or { T operator()(T a, T b) const { return a | b; } };
template <class T> struct bit_xor { T operator()(T a, T b) const { return a ^ b; } };

template <class T, class Combine> auto reduce(const coalesced_group& group, T value, Combine combine) {
  return km::cpu::fold<std::decay_t<decltype(combine(value, value))>>(group.km_lanes, group.km_lanes, value, combine);
}

template <class T, class Combine = plus<T>> T inclusive_scan(const coalesced_group& group, T value, Combine combine = {}) {
  return km::cpu::fold(group.km_lanes, group.km_lanes & ~0u >> (31 - km::cpu::lane()), value, combine);
}

template <class T, class Combine = plus<T>> T exclusive_scan(const coalesced_group& group, T value, Combine combine = {}) {
  return km::cpu::fold(group.km_lanes, group.km_lanes & ((1u << km::cpu::lane()) - 1), value, combine);
}

// The threads take turns with the pieces, so a read before `wait` races with another thread's copy.
template <class Group> void memcpy_async(const Group& group, void* to, const void* from, size_t bytes) {
  constexpr size_t piece = 16;
  for (size_t start = group.thread_rank() * piece; start < bytes; start += group.size() * piece)
    memcpy(static_cast<char*>(to) + start, static_cast<const char*>(from) + start, min(piece, bytes - start));
}

template <class Group, class T> void memcpy_async(const Group& group, T* to, size_t to_count, const T* from, size_t from_count) {
  memcpy_async(group, to, from, min(to_count, from_count) * sizeof(T));
}

template <class Group> __attribute__((always_inline)) inline void wait(const Group& group, unsigned line = __builtin_LINE()) { group.sync(line); }

template <unsigned Stages, class Group> __attribute__((always_inline)) inline void wait_prior(const Group& group, unsigned line = __builtin_LINE()) {
  group.sync(line);
}

}  // namespace cooperative_groups
