// CUDA's built-in functions on the CPU.
#pragma once

inline void __syncthreads() { km::cpu::wait(km::cpu::block_barrier); }
inline void __syncwarp(unsigned mask = ~0u) { km::cpu::wait(km::cpu::warp_barrier, mask); }
inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence_block() {}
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

#define KM_ATOMIC(name, next) \
  template <class T, class V> T name(T* address, V operand) { \
    return km::cpu::atomic(address, [value = T(operand)](T old) -> T { return next; }); \
  }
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

template <class T> T __ldg(const T* address) { return *address; }
template <class T> T __ldcg(const T* address) { return *address; }
template <class T> T __ldcs(const T* address) { return *address; }
template <class T> void __stcg(T* address, T value) { *address = value; }
template <class T> void __stcs(T* address, T value) { *address = value; }

// Like CUDA's, these prefer a number to a NaN.
template <class A, class B> auto min(A a, B b) -> decltype(a + b) { return b < a || a != a ? b : a; }
template <class A, class B> auto max(A a, B b) -> decltype(a + b) { return b > a || a != a ? b : a; }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return (__uint128_t)a * b >> 64; }

#define KM_REINTERPRET(name, From, To) inline To name(From from) { return km::cpu::parameter<To>(&from); }
KM_REINTERPRET(__float_as_int, float, int)
KM_REINTERPRET(__float_as_uint, float, unsigned)
KM_REINTERPRET(__int_as_float, int, float)
KM_REINTERPRET(__uint_as_float, unsigned, float)
KM_REINTERPRET(__double_as_longlong, double, long long)
KM_REINTERPRET(__longlong_as_double, long long, double)
#undef KM_REINTERPRET

// The C library declares some of these names for itself, hence macros.
#define __expf expf
#define __exp10f exp10f
#define __logf logf
#define __log2f log2f
#define __sinf sinf
#define __cosf cosf
#define __powf powf
#define __fmaf_rn fmaf
#define __fsqrt_rn sqrtf
#define rsqrtf(x) (1 / sqrtf(x))
#define rsqrt(x) (1 / sqrt(x))
inline float __fdividef(float a, float b) { return a / b; }
inline float __frcp_rn(float x) { return 1 / x; }
inline float __saturatef(float x) { return min(max(x, 0.f), 1.f); }

// Nanoseconds stand in for cycles.
#include <time.h>
inline long long clock64() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}
