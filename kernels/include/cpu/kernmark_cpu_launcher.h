// The part of kernmark_launcher.h for the CPU. Every call of the runtime has ended when it returns, so streams need no
// order.
#pragma once

#include "cuda_runtime.h"

namespace km::launcher {

using Status = cudaError_t;
using Stream = cudaStream_t;

inline void check(Call& call, const char* what, Status status) {
  if (status != cudaSuccess) fail(call, what, cudaGetErrorString(status));
}

inline void begin(Call& call) {
  cpu::host = {call.emulate, call.context, is_checking() ? poison : -1, count_allocation, count_free};
}

inline void end(Call& call) {
  cpu::host = {};
  check(call, "a call or a launch in the launcher has failed", cudaGetLastError());
}

inline Stream shared_stream(Call&) { return nullptr; }

}  // namespace km::launcher
