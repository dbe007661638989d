// Stands in for the toolkit's header on the CPU. Many sources include it and use only the runtime, so it has the
// driver's basic types and none of its calls.
#pragma once

#include "cuda_runtime.h"

#define CUDA_VERSION CUDART_VERSION

enum CUresult { CUDA_SUCCESS };
using CUdevice = int;
using CUdeviceptr = unsigned long long;
using CUstream = cudaStream_t;
using CUevent = cudaEvent_t;
