// The launchers that peers/launchers.py calls, with C's names.

#include "../../examples/launchers/cutlass_gemm.cu"
#include "../../examples/launchers/reduce.cu"
#include "../kernels/launchers.cu"

// Evicts the caches as kernmark does, by reading.
__global__ void read_lines(uint4* lines, long long count) {
  unsigned seen = 0;
  for (long long index = blockIdx.x * blockDim.x + threadIdx.x; index < count; index += gridDim.x * blockDim.x)
    seen |= __ldcg(lines + index).x;
  if (seen) lines->x = 0;
}

extern "C" void evict(uint4* zeros, long long bytes) { read_lines<<<512, 512>>>(zeros, bytes / 16); }

extern "C" void call_cub(float* sum, const float* x, long long n, void* workspace, long long workspace_bytes) {
  sum_cub(sum, x, n, workspace, workspace_bytes, nullptr);
}

extern "C" void call_cutlass(Half* d, const Half* a, const Half* b, long long size) {
  gemm_tn<128, 128, 32, 3>(d, a, b, d, size, size, size, 1, 0, nullptr);
}
