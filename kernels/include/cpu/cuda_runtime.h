// Stands in for the toolkit's header on the CPU.
#pragma once

#include "kernmark_launch.h"

enum cudaError { cudaSuccess = 0, cudaErrorInvalidValue = 1, cudaErrorInvalidConfiguration = 9, cudaErrorNotSupported = 801 };
using cudaError_t = cudaError;
using cudaStream_t = struct CUstream_st*;

inline cudaError_t cudaGetLastError() {
  const int last = km::cpu::last_error;
  km::cpu::last_error = 0;
  return cudaError_t(last);
}

inline const char* cudaGetErrorString(cudaError_t error) { return error == cudaErrorInvalidConfiguration ? "invalid configuration argument" : "invalid argument"; }
