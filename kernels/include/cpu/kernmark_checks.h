// Comes before a solution that the CPU emulates, and prepares it for the emulator's checks. The compiler instruments
// its accesses, and kernels/host/hooks.cpp passes them on.
#pragma GCC system_header

#include <string.h>

// The emulator's own variables come first in a core's storage, apart from the shared arrays. Its own copies need no
// checks, while a kernel's calls of `memcpy` stay calls.
#define memcpy __builtin_memcpy
#define thread_local thread_local __attribute__((section(".tdata")))
#include "kernmark.h"
#undef thread_local
#undef memcpy

// The alignment is the emulator's `SPACING`, and leaves a gap after each array. With `used`, the compiler can't assume
// that an array starts as zeros.
#undef __shared__
#define __shared__ thread_local __attribute__((__aligned__(128 << 10), __used__))

extern "C" const km::cpu::Thread** kernmark_self() { return &km::cpu::self; }
extern "C" void kernmark_arrive(unsigned barrier);

#ifdef __clang__
extern "C" void kernmark_misaligned_copy(uintptr_t address, size_t alignment);

// The host puts a call of this before each copy of a struct.
extern "C" __attribute__((used, always_inline)) inline void kernmark_copy(const void* address, size_t alignment) {
  if (uintptr_t(address) % alignment) kernmark_misaligned_copy(uintptr_t(address), alignment);
}
#endif

// A barrier is known by its place in the source, since the optimiser may copy or merge the calls.
namespace km::checks {

template <unsigned Barrier> __attribute__((always_inline)) inline void synchronize() {
  kernmark_arrive(Barrier);
  __syncthreads();
}

template <unsigned Barrier, int Vote(int)> __attribute__((always_inline)) inline int vote(int predicate) {
  kernmark_arrive(Barrier);
  return Vote(predicate);
}

}  // namespace km::checks

#define __syncthreads() km::checks::synchronize<__COUNTER__>()
#define __syncthreads_count(...) (km::checks::vote<__COUNTER__, __syncthreads_count>(__VA_ARGS__))
#define __syncthreads_or(...) (km::checks::vote<__COUNTER__, __syncthreads_or>(__VA_ARGS__))
#define __syncthreads_and(...) (km::checks::vote<__COUNTER__, __syncthreads_and>(__VA_ARGS__))

// The checks have to hear of every fence.
#define __threadfence_block __threadfence
