// How the host calls a launcher. It comes before the source, on every back end.
#pragma once

#include <string.h>
#include <time.h>

#include <exception>
#include <type_traits>
#include <utility>

struct cublasContext;
struct cublasLtContext;

namespace km::launcher {

// The host's `launcher::Call`.
struct Call {
  const void* const* parameters;
  // The stream on which the host orders all work.
  void* stream;
  // Where the host keeps the stream that launchers are given. The first one that needs it creates it.
  void** shared_stream;
  // On the CPU, this runs a `km::cpu::Launch`.
  int (*emulate)(void* context, const void* launch);
  void* context;
  u32 is_timed;

  // For a kernel that the host launches itself. With a grid of 0, it is only prepared and described.
  u32 grid[3], block[3], cluster[3], shared;
  u32 registers, spill_bytes, static_shared, max_threads;

  // What a launcher has done: its allocations less its frees, the bytes of all its allocations, and its own time.
  i64 allocations;
  u64 allocated_bytes, host_ns;
  char error[512];
};

// The call that is in progress.
static Call* current;

// Keeps the first error of a call.
inline void fail(Call& call, const char* what, const char* cause) {
  if (call.error[0] == 0) __builtin_snprintf(call.error, sizeof call.error, "%s: %s", what, cause);
}

inline void count_allocation(size_t bytes) {
  if (Call* call = current) {
    __atomic_fetch_add(&call->allocations, 1, __ATOMIC_RELAXED);
    __atomic_fetch_add(&call->allocated_bytes, bytes, __ATOMIC_RELAXED);
  }
}

inline void count_free(const void* address) {
  if (Call* call = current; call && address) __atomic_fetch_sub(&call->allocations, 1, __ATOMIC_RELAXED);
}

// Fresh memory is often all zeros, which would hide a missing memset.
constexpr int poison = 0xff;
inline bool is_checking() { return current && !current->is_timed; }

}  // namespace km::launcher

// These define `begin`, `end`, `check` and `shared_stream`.
#ifdef KERNMARK_CPU
#include "kernmark_cpu_launcher.h"
#else
#include "kernmark_gpu_launcher.h"
#endif

namespace km::launcher {

// One argument. A null stream or cuBLAS handle is replaced by a real one.
template <class T> struct Argument {
  static_assert(std::is_trivially_copy_constructible_v<T>, "a launcher's parameters are numbers, pointers and plain structs");
  alignas(T) char bytes[sizeof(T)];

  Argument(Call& call, int index) {
    memcpy(bytes, call.parameters[index], sizeof bytes);
    if constexpr (std::is_same_v<T, Stream>) {
      if (!value()) value() = shared_stream(call);
    } else if constexpr (std::is_same_v<T, cublasContext*>) {
      static T handle;
      if (!handle && cublasCreate_v2(&handle) != 0) fail(call, "cublasCreate", "it has failed");
      value() = handle;
    } else if constexpr (std::is_same_v<T, cublasLtContext*>) {
      static T handle;
      if (!handle && cublasLtCreate(&handle) != 0) fail(call, "cublasLtCreate", "it has failed");
      value() = handle;
    }
  }

  T& value() { return *reinterpret_cast<T*>(bytes); }
};

inline u64 now_ns() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000ull + now.tv_nsec;
}

template <class Result, class... T>
void invoke(Call& call, Result (*function)(T...), Argument<std::decay_t<T>>... arguments) {
  current = &call;
  begin(call);
  const u64 start = now_ns();
  try {
    if constexpr (std::is_same_v<Result, Status>) check(call, "the launcher has returned an error", function(static_cast<T>(arguments.value())...));
    else (void)function(static_cast<T>(arguments.value())...);
  } catch (const std::exception& exception) {
    fail(call, "the launcher has thrown an exception", exception.what());
  } catch (...) {
    fail(call, "the launcher has thrown an exception", "it is no std::exception");
  }
  call.host_ns = now_ns() - start;
  end(call);
  current = nullptr;
}

template <class Result, class... T, size_t... Index>
void call_with_indices(Call& call, Result (*function)(T...), std::index_sequence<Index...>) {
  launcher::invoke(call, function, Argument<std::decay_t<T>>(call, Index)...);
}

template <class Result, class... T> void call_launcher(Call& call, Result (*function)(T...)) {
  call_with_indices(call, function, std::index_sequence_for<T...>());
}

}  // namespace km::launcher

#define KM_LAUNCHER(symbol, ...) \
  KM_PUBLIC void symbol(km::launcher::Call* km_call) { km::launcher::call_launcher(*km_call, __VA_ARGS__); }
