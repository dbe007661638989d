// The sum of an array: with CUB, and with one atomic addition for each block.

#include <cub/device/device_reduce.cuh>

void sum_cpu(double* sum, const float* x, int n) {
  for (int i = 0; i < n; ++i) *sum += x[i];
}

cudaError_t sum_cub(float* sum, const float* x, int n, void* workspace, size_t workspace_bytes, cudaStream_t stream) {
  return cub::DeviceReduce::Sum(workspace, workspace_bytes, x, sum, n, stream);
}

__global__ void add_blocks(float* sum, const float* x, int n) {
  __shared__ float of_warps[8];
  float own = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) own += x[i];
  for (int by = 16; by > 0; by /= 2) own += __shfl_down_sync(~0u, own, by);
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = own;
  __syncthreads();
  if (threadIdx.x > 0) return;
  for (int warp = 1; warp < 8; ++warp) own += of_warps[warp];
  atomicAdd(sum, own);
}

void sum_atomic(float* sum, const float* x, int n, int blocks, cudaStream_t stream) {
  cudaMemsetAsync(sum, 0, sizeof(float), stream);
  add_blocks<<<blocks, 256, 0, stream>>>(sum, x, n);
}
