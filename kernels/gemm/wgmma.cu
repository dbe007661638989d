// A GEMM for Hopper, in 16-bit and 8-bit floats.
#include "wgmma.h"

__global__ void __launch_bounds__(THREADS, RESIDENT)
    gemm_wgmma(const __grid_constant__ km::TensorMap a, const __grid_constant__ km::TensorMap b,
               const __grid_constant__ km::TensorMap d, const __grid_constant__ Gemm gemm) {
  multiply_tiles(gemm, a, b, d, [](i64, i64) { return Unscaled(); });
}

// Copies matrices to where each column is contiguous and begins at a multiple of 16 bytes, as the copy engine needs.
__global__ void align_columns(uint4* workspace, i64 offset, const A_TYPE* from, i64 rows, i64 columns, i64 step, i64 ld,
                              i64 stride) {
  constexpr int COUNT = sizeof(uint4) / sizeof(A_TYPE);
  const i64 chunks = (rows + COUNT - 1) / COUNT;
  const i64 chunk = i64(blockIdx.y) * blockDim.x + threadIdx.x;
  const i64 column = i64(blockIdx.x) * blockDim.y + threadIdx.y;
  if (chunk >= chunks || column >= columns) return;
  const A_TYPE* first = from + chunk * COUNT * step + column * ld + blockIdx.z * stride;
  const int inside = min(rows - chunk * COUNT, i64(COUNT));
  struct { A_TYPE items[COUNT]; } copy;
#pragma unroll
  for (int i = 0; i < COUNT; ++i) copy.items[i] = i < inside ? first[i * step] : A_TYPE();
  workspace[offset / COUNT + (blockIdx.z * columns + column) * chunks + chunk] = km::bit_cast<uint4>(copy);
}
