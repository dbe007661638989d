// CUDA's built-in functions on the CPU. Those with `<int = 0>` are templates so that a source may define its own.
#pragma once

inline void __syncthreads() { km::cpu::wait(km::cpu::block_barrier); }
inline void __syncwarp(unsigned mask = ~0u) { km::cpu::wait(km::cpu::warp_barrier, mask); }
inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence_block() {}
template <int = 0> void __threadfence_system() { __threadfence(); }
template <int = 0> void __nanosleep(unsigned) { km::cpu::wait(km::cpu::spin); }
inline void __trap() { __builtin_trap(); }

inline int __syncthreads_count(int predicate) {
  return km::cpu::exchange(km::cpu::block_barrier, ~0u, predicate != 0, [](const km::cpu::Slot* block) {
    int count = 0;
    for (unsigned thread = 0; thread < blockDim.x * blockDim.y * blockDim.z; ++thread)
      count += block[thread].live && block[thread].value;
    return count;
  });
}
inline int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }
inline int __syncthreads_and(int predicate) { return __syncthreads_count(!predicate) == 0; }

inline unsigned __ballot_sync(unsigned mask, int predicate) {
  return km::cpu::exchange(km::cpu::warp_barrier, mask, predicate != 0, [=](const km::cpu::Slot* warp) {
    unsigned votes = 0;
    for (int lane = 0; lane < 32; ++lane) votes |= unsigned(warp[lane].live && warp[lane].value) << lane;
    return votes & mask;
  });
}
inline int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
inline int __all_sync(unsigned mask, int predicate) { return __ballot_sync(mask, !predicate) == 0; }
// The active lanes are those at the same line. They wait for no others, and post what no other exchange is likely to.
inline unsigned __activemask(unsigned line = __builtin_LINE()) { return km::cpu::match(0, 0x9e3779b97f4a7c15 + line); }

template <class T> unsigned __match_any_sync(unsigned mask, T value) { return km::cpu::match(mask, value) & mask; }
template <class T> unsigned __match_all_sync(unsigned mask, T value, int* are_equal) {
  const unsigned peers = __match_any_sync(mask, value);
  *are_equal = peers == __ballot_sync(mask, 1);
  return *are_equal ? mask : 0;
}

#define KM_REDUCE(name, result)                                                                  \
  template <class T> auto __reduce_##name##_sync(unsigned mask, T value) {                       \
    return km::cpu::fold(mask, mask, +value, [](auto a, auto b) { return result; });             \
  }
KM_REDUCE(add, unsigned(a) + unsigned(b)) KM_REDUCE(min, b < a ? b : a) KM_REDUCE(max, b > a ? b : a)
KM_REDUCE(and, a & b) KM_REDUCE(or, a | b) KM_REDUCE(xor, a ^ b)
#undef KM_REDUCE

template <class T> T __shfl_sync(unsigned mask, T value, int from, int width = 32) {
  return km::cpu::shuffle(mask, value, (km::cpu::lane() & -width) + (from & (width - 1)), true);
}
template <class T> T __shfl_up_sync(unsigned mask, T value, unsigned by, int width = 32) {
  return km::cpu::shuffle(mask, value, km::cpu::lane() - by, unsigned(km::cpu::lane() % width) >= by);
}
template <class T> T __shfl_down_sync(unsigned mask, T value, unsigned by, int width = 32) {
  return km::cpu::shuffle(mask, value, km::cpu::lane() + by, km::cpu::lane() % width + by < unsigned(width));
}
template <class T> T __shfl_xor_sync(unsigned mask, T value, int bits, int width = 32) {
  const int from = (km::cpu::lane() ^ bits) & 31;
  return km::cpu::shuffle(mask, value, from, from < (km::cpu::lane() & -width) + width);
}

#define KM_SCOPES(name) \
  template <class... Operands> auto name##_block(Operands... operands) { return name(operands...); } \
  template <class... Operands> auto name##_system(Operands... operands) { return name(operands...); }
#define KM_ATOMIC(name, next) \
  template <class T, class V> T name(T* address, V operand) { \
    return km::cpu::atomic(address, [value = T(operand)](T old) -> T { return next; }); \
  } \
  KM_SCOPES(name)
KM_ATOMIC(atomicAdd, old + value)
KM_ATOMIC(atomicSub, old - value)
KM_ATOMIC(atomicExch, value)
KM_ATOMIC(atomicMin, value < old ? value : old)
KM_ATOMIC(atomicMax, value > old ? value : old)
KM_ATOMIC(atomicAnd, old & value)
KM_ATOMIC(atomicOr, old | value)
KM_ATOMIC(atomicXor, old ^ value)
KM_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
KM_ATOMIC(atomicDec, old == 0 || old > value ? value : old - 1)
#undef KM_ATOMIC
template <class T, class U, class V> T atomicCAS(T* address, U expected, V value) {
  return km::cpu::atomic(address, [=](T old) { return old == T(expected) ? T(value) : old; });
}
KM_SCOPES(atomicCAS)
#undef KM_SCOPES

template <class T> T __ldg(const T* address) { return *address; }
template <class T> T __ldcg(const T* address) { return *address; }
template <class T> T __ldcs(const T* address) { return *address; }
template <class T> T __ldca(const T* address) { return *address; }
template <class T> T __ldlu(const T* address) { return *address; }
template <class T> T __ldcv(const T* address) { return *address; }
template <class T, class V = T> void __stcg(T* address, V value) { *address = value; }
template <class T, class V = T> void __stcs(T* address, V value) { *address = value; }
template <class T, class V = T> void __stwb(T* address, V value) { *address = value; }
template <class T, class V = T> void __stwt(T* address, V value) { *address = value; }

// Like CUDA's, these prefer a number to a NaN.
template <class A, class B> auto min(A a, B b) -> decltype(a + b) { return b < a || a != a ? b : a; }
template <class A, class B> auto max(A a, B b) -> decltype(a + b) { return b > a || a != a ? b : a; }

#include "kernmark_integers.h"
#include "kernmark_floats.h"

// Nanoseconds stand in for cycles.
#include <time.h>
inline long long clock64() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}
