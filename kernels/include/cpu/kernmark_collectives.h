// The reductions, scans and copies of cooperative groups on the CPU.
#pragma once

#include "kernmark_groups.h"

namespace cooperative_groups {

template <class Value> struct plus { Value operator()(Value a, Value b) const { return a + b; } };
template <class Value> struct less { Value operator()(Value a, Value b) const { return b < a ? b : a; } };
template <class Value> struct greater { Value operator()(Value a, Value b) const { return a < b ? b : a; } };
template <class Value> struct bit_and { Value operator()(Value a, Value b) const { return a & b; } };
template <class Value> struct bit_or { Value operator()(Value a, Value b) const { return a | b; } };
template <class Value> struct bit_xor { Value operator()(Value a, Value b) const { return a ^ b; } };

template <class Value, class Combine> auto reduce(const coalesced_group& group, Value value, Combine combine) {
  return km::cpu::fold<std::decay_t<decltype(combine(value, value))>>(group.km_lanes, group.km_lanes, value, combine);
}

template <class Value, class Combine = plus<Value>> Value inclusive_scan(const coalesced_group& group, Value value, Combine combine = {}) {
  return km::cpu::fold(group.km_lanes, group.km_lanes & ~0u >> (31 - km::cpu::lane()), value, combine);
}

template <class Value, class Combine = plus<Value>> Value exclusive_scan(const coalesced_group& group, Value value, Combine combine = {}) {
  return km::cpu::fold(group.km_lanes, group.km_lanes & ((1u << km::cpu::lane()) - 1), value, combine);
}

// The threads take turns with the pieces, so a read before `wait` races with another thread's copy.
template <class Group> void memcpy_async(const Group& group, void* to, const void* from, size_t bytes) {
  constexpr size_t piece = 16;
  for (size_t start = group.thread_rank() * piece; start < bytes; start += group.size() * piece)
    memcpy(static_cast<char*>(to) + start, static_cast<const char*>(from) + start, min(piece, bytes - start));
}

template <class Group, class Value> void memcpy_async(const Group& group, Value* to, size_t to_count, const Value* from, size_t from_count) {
  memcpy_async(group, to, from, min(to_count, from_count) * sizeof(Value));
}

template <class Group> __attribute__((always_inline)) inline void wait(const Group& group, unsigned line = __builtin_LINE()) { group.sync(line); }

template <unsigned Stages, class Group> __attribute__((always_inline)) inline void wait_prior(const Group& group, unsigned line = __builtin_LINE()) {
  group.sync(line);
}

}  // namespace cooperative_groups
