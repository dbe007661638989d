// Those of CUDA's built-in functions that HIP lacks, or has for 64-bit masks only.
//
// A mask's type says what a warp is. With CUDA's 32 bits it is 32 lanes, so that a wave of 64 holds two, and portable
// source needn't know the wave's width. With HIP's 64 bits it is the whole wave.
#pragma once

#ifdef KERNMARK_OFFLINE
// It defines some of the names that are macros below, so it has to come first.
#include <hip/hip_fp16.h>

#include "kernmark_cuda_names.h"
#endif

namespace km::amd {

template <class Mask> __device__ inline int lanes(Mask) { return sizeof(Mask) == 8 ? int(warpSize) : 32; }

template <class Mask> __device__ inline auto ballot(Mask mask, int predicate) {
  if constexpr (sizeof(Mask) == 8) return __ballot(predicate) & mask;
  else return unsigned(__ballot(predicate) >> (__lane_id() & 32)) & unsigned(mask);
}
template <class Mask> __device__ inline int any(Mask mask, int predicate) { return ballot(mask, predicate) != 0; }
template <class Mask> __device__ inline int all(Mask mask, int predicate) { return ballot(mask, !predicate) == 0; }

#define KM_SHUFFLE(name, plain)                                                                          \
  template <class Mask, class T> __device__ inline auto name(Mask mask, T value, int lane, int width = 0) { \
    return plain(value, lane, width ? width : lanes(mask));                                              \
  }
KM_SHUFFLE(shuffle, __shfl)
KM_SHUFFLE(shuffle_up, __shfl_up)
KM_SHUFFLE(shuffle_down, __shfl_down)
KM_SHUFFLE(shuffle_xor, __shfl_xor)
#undef KM_SHUFFLE

// A wave's lanes run in step, so only the order of their loads and stores is at stake.
__device__ inline void sync_warp(unsigned long long = 0) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

template <class T> __device__ inline T load(const T* address) { return *address; }
template <class T> __device__ inline void store(T* address, T value) { *address = value; }

// The integer that holds a 16-bit float or a pair of them. cuda_fp16.h and cuda_bf16.h specialise it.
template <class T> struct Bits {};

}  // namespace km::amd

#ifdef __HIP__
template <class T, class Bits = typename km::amd::Bits<T>::Type> __device__ inline T atomicAdd(T* address, T operand) {
  Bits before = __atomic_load_n(reinterpret_cast<Bits*>(address), __ATOMIC_RELAXED), after;
  T old;
  do {
    __builtin_memcpy(&old, &before, sizeof old);
    const T sum = old + operand;
    __builtin_memcpy(&after, &sum, sizeof after);
  } while (!__atomic_compare_exchange_n(reinterpret_cast<Bits*>(address), &before, after, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
  return old;
}
#endif

// Macros, since later versions of HIP declare some of these names.
#define __ballot_sync km::amd::ballot
#define __any_sync km::amd::any
#define __all_sync km::amd::all
#define __shfl_sync km::amd::shuffle
#define __shfl_up_sync km::amd::shuffle_up
#define __shfl_down_sync km::amd::shuffle_down
#define __shfl_xor_sync km::amd::shuffle_xor
#define __syncwarp km::amd::sync_warp
#define __ldcg km::amd::load
#define __ldcs km::amd::load
#define __stcg km::amd::store
#define __stcs km::amd::store
#define __trap __builtin_trap
#ifndef __grid_constant__
#define __grid_constant__
#endif
