// Reductions and small utilities. Blocks are one-dimensional and a multiple of 32 threads.
#pragma once

constexpr unsigned kAllLanes = 0xffffffffu;
constexpr float kLowest = -3.402823466e38f;
constexpr float kLog2E = 1.4426950408889634f;

__device__ inline int global_thread() {
  return blockIdx.x * blockDim.x + threadIdx.x;
}

// The value as it is after being stored in a T.
template <class T> __device__ float stored_as(float value) {
  return float(T(value));
}

// Every reduction gives its result to all the threads that took part.
template <class T, class Combine> __device__ T warp_reduce(T value, Combine combine) {
  for (int offset = 16; offset > 0; offset /= 2) {
    value = combine(value, __shfl_xor_sync(kAllLanes, value, offset));
  }
  return value;
}

template <class T, class Combine> __device__ T block_reduce(T value, Combine combine) {
  __shared__ T partials[32];
  value = warp_reduce(value, combine);
  if (threadIdx.x % 32 == 0) partials[threadIdx.x / 32] = value;
  __syncthreads();
  T result = partials[0];
  for (int warp = 1; warp < blockDim.x / 32; ++warp) result = combine(result, partials[warp]);
  __syncthreads();
  return result;
}

template <class T> __device__ T warp_sum(T value) {
  return warp_reduce(value, [](T a, T b) { return a + b; });
}

template <class T> __device__ T block_sum(T value) {
  return block_reduce(value, [](T a, T b) { return a + b; });
}

__device__ inline float block_max(float value) {
  return block_reduce(value, [](float a, float b) { return fmaxf(a, b); });
}
