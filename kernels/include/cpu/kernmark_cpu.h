// CUDA's language on the CPU. The host runs each thread of a block as a coroutine, and each block on one core.
#pragma once

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define __global__
#define __device__
#define __host__
#define __constant__
#define __managed__
#define __grid_constant__
#define __noinline__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __maxnreg__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
// A core runs one block at a time, so what is local to the core is shared by the block.
#define __shared__ thread_local

#include "kernmark_vectors.h"

// These are the same for all threads of a block. They are no macros, since host code has variables of these names.
static thread_local uint3 blockIdx;
static thread_local dim3 blockDim, gridDim;

namespace km::cpu {

// The emulator's `Stop`. With `spin`, a thread only lets the others run.
enum Barrier : unsigned { block_barrier, warp_barrier, spin = 3 };

// The host's `emulator::Thread`.
struct Thread {
  uint3 index, block, block_size, grid_size;
  unsigned linear;
  void (*wait)(const Thread*, Barrier, unsigned lanes);
  const void* coroutine;
};

static thread_local const Thread* self;

__attribute__((no_sanitize("thread"))) inline void enter(const Thread* thread) {
  self = thread;
  blockIdx = thread->block;
  blockDim.x = thread->block_size.x, blockDim.y = thread->block_size.y, blockDim.z = thread->block_size.z;
  gridDim.x = thread->grid_size.x, gridDim.y = thread->grid_size.y, gridDim.z = thread->grid_size.z;
}

// At a warp's barrier, `lanes` is the mask of the threads that meet.
inline void wait(Barrier barrier, unsigned lanes = ~0u) {
  const Thread* thread = self;
  thread->wait(thread, barrier, lanes);
  self = thread;
}

// Threads post a value, meet, and read each other's. A slot is live only between the two meetings.
struct Slot {
  unsigned long long value;
  bool live;
};
static thread_local Slot slots[1024];

template <class T, class Read> auto exchange(Barrier barrier, unsigned lanes, T value, Read read) {
  const unsigned linear = self->linear;
  slots[linear] = {0, true};
  memcpy(&slots[linear].value, &value, sizeof value);
  wait(barrier, lanes);
  const auto result = read(slots + (barrier == warp_barrier ? linear & ~31u : 0));
  wait(barrier, lanes);
  slots[linear].live = false;
  return result;
}

inline int lane() { return self->linear & 31; }

template <class T> T shuffle(unsigned lanes, T value, int from, bool in_range) {
  return exchange(warp_barrier, lanes, value, [=](const Slot* warp) {
    T result = value;
    if (in_range && warp[from].live) memcpy(&result, &warp[from].value, sizeof result);
    return result;
  });
}

// The lanes that post the same value as this one.
template <class T> unsigned match(unsigned lanes, T value) {
  return exchange(warp_barrier, lanes, value, [](const Slot* warp) {
    unsigned peers = 0;
    for (int other = 0; other < 32; ++other) peers |= unsigned(warp[other].live && warp[other].value == warp[lane()].value) << other;
    return peers;
  });
}

// Combines the values of the lanes in `taken` from the lowest lane up. The result is `T()` if there are none.
template <class T, class Combine> T fold(unsigned lanes, unsigned taken, T value, Combine combine) {
  return exchange(warp_barrier, lanes, &value, [&](const Slot* warp) {
    T result = T();
    bool is_first = true;
    for (int other = 0; other < 32; ++other) {
      if (!(taken >> other & 1) || !warp[other].live) continue;
      const T& posted = *reinterpret_cast<const T*>(warp[other].value);
      result = is_first ? posted : T(combine(result, posted));
      is_first = false;
    }
    return result;
  });
}

template <class T, class Update> T atomic(T* address, Update update) {
  T old, next;
  __atomic_load(address, &old, __ATOMIC_RELAXED);
  do next = update(old);
  while (!__atomic_compare_exchange(address, &old, &next, true, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED));
  return old;
}

// The host's `emulator::Kernel`: how to call a kernel, and the sizes of its parameters.
struct Kernel {
  void (*call)(const Thread*, const void* const* parameters);
  unsigned long long count;
  const unsigned long long* sizes;
};

template <class T> T parameter(const void* bytes) {
  alignas(T) char copy[sizeof(T)];
  memcpy(copy, bytes, sizeof copy);
  return *reinterpret_cast<T*>(copy);
}

// A native function may take references.
template <class T> struct Value { using type = T; };
template <class T> struct Value<const T> : Value<T> {};
template <class T> struct Value<T&> : Value<T> {};

template <auto Function, class... Rest> struct Call {
  template <class... Done> static void with(const void* const*, Done... done) { (void)Function(done...); }
};

template <auto Function, class Next, class... Rest> struct Call<Function, Next, Rest...> {
  template <class... Done> static void with(const void* const* next, Done... done) {
    Call<Function, Rest...>::with(next + 1, done..., parameter<typename Value<Next>::type>(*next));
  }
};

template <class... Parameters> constexpr unsigned long long sizes_of[] = {sizeof(Parameters)..., 0};

template <auto Function, class Result, class... Parameters> constexpr Kernel kernel(Result (*)(Parameters...)) {
  static_assert(!__is_same(Result, float) && !__is_same(Result, double), "a result has to be written through a pointer, and not returned");
  const auto call = [](const Thread* thread, const void* const* parameters) {
    enter(thread);
    Call<Function, Parameters...>::with(parameters);
  };
  return {call, sizeof...(Parameters), sizes_of<Parameters...>};
}

}  // namespace km::cpu

#define KM_EXPORT(symbol, ...) \
  extern "C" __attribute__((visibility("default"))) const km::cpu::Kernel symbol = km::cpu::kernel<__VA_ARGS__>(__VA_ARGS__);
#define KM_VARIABLE(symbol, ...) extern "C" __attribute__((visibility("default"))) void* symbol() { return (void*)&__VA_ARGS__; }

#define threadIdx (km::cpu::self->index)
constexpr int warpSize = 32;

#include "kernmark_intrinsics.h"
