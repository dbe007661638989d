// The launchers that peers/launchers.py calls, with C's names.

#include "../../examples/launchers/cutlass_gemm.cu"
#include "../../examples/launchers/reduce.cu"
#include "../kernels/launchers.cu"

extern "C" void call_cub(float* sum, const float* x, long long n, void* workspace, long long workspace_bytes) {
  sum_cub(sum, x, n, workspace, workspace_bytes, nullptr);
}

extern "C" void call_cutlass(Half* d, const Half* a, const Half* b, long long size) {
  gemm_tn<128, 128, 32, 3>(d, a, b, d, size, size, size, 1, 0, nullptr);
}
