// Stands in for ROCm's header on the CPU. A wave has 32 lanes here.
#pragma once

#include "hip_runtime_api.h"

#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define hipLaunchKernelGGL(kernel, grid, block, shared, stream, ...) kernel<<<grid, block, shared, stream>>>(__VA_ARGS__)

#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z

template <class Value> Value __shfl(Value value, int from, int span = 32) { return __shfl_sync(~0u, value, from, span); }
template <class Value> Value __shfl_up(Value value, unsigned by, int span = 32) { return __shfl_up_sync(~0u, value, by, span); }
template <class Value> Value __shfl_down(Value value, unsigned by, int span = 32) { return __shfl_down_sync(~0u, value, by, span); }
template <class Value> Value __shfl_xor(Value value, int by, int span = 32) { return __shfl_xor_sync(~0u, value, by, span); }
template <int = 0> unsigned long long __ballot(int predicate) { return __ballot_sync(~0u, predicate); }
template <int = 0> int __any(int predicate) { return __any_sync(~0u, predicate); }
template <int = 0> int __all(int predicate) { return __all_sync(~0u, predicate); }
template <int = 0> unsigned __lane_id() { return km::cpu::lane(); }
