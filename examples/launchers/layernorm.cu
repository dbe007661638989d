// LayerNorm as a whole program: a C reference, kernels, launchers and main(). It knows nothing of kernmark.
//
//   nvcc layernorm.cu -o layernorm && ./layernorm

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_runtime.h>
#include <math.h>
#include <stdio.h>

#include <vector>

namespace cg = cooperative_groups;

constexpr float EPSILON = 1e-5f;

void layernorm_cpu(float* y, const float* x, const float* gain, int rows, int cols) {
  for (int row = 0; row < rows; ++row, x += cols, y += cols) {
    float mean = 0, variance = 0;
    for (int i = 0; i < cols; ++i) mean += x[i];
    mean /= cols;
    for (int i = 0; i < cols; ++i) variance += (x[i] - mean) * (x[i] - mean);
    const float scale = 1 / sqrtf(variance / cols + EPSILON);
    for (int i = 0; i < cols; ++i) y[i] = (x[i] - mean) * scale * gain[i];
  }
}

// A row's mean, and the reciprocal of its standard deviation. The whole warp calls it.
__device__ float2 moments(cg::thread_block_tile<32> warp, const float* x, int cols) {
  float sum = 0, squares = 0;
  for (int i = warp.thread_rank(); i < cols; i += 32) sum += x[i];
  const float mean = cg::reduce(warp, sum, cg::plus<float>()) / cols;
  for (int i = warp.thread_rank(); i < cols; i += 32) squares += (x[i] - mean) * (x[i] - mean);
  return make_float2(mean, rsqrtf(cg::reduce(warp, squares, cg::plus<float>()) / cols + EPSILON));
}

template <int BLOCK> __global__ void fused(float* y, const float* x, const float* gain, int rows, int cols) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const size_t row = blockIdx.x * (BLOCK / 32) + warp.meta_group_rank();
  if (row >= rows) return;
  const float2 of_row = moments(warp, x + row * cols, cols);
  for (int i = warp.thread_rank(); i < cols; i += 32) y[row * cols + i] = (x[row * cols + i] - of_row.x) * of_row.y * gain[i];
}

template <int BLOCK> void layernorm_fused(float* y, const float* x, const float* gain, int rows, int cols) {
  constexpr int rows_per_block = BLOCK / 32;
  fused<BLOCK><<<(rows + rows_per_block - 1) / rows_per_block, BLOCK>>>(y, x, gain, rows, cols);
}

__global__ void find_moments(float2* of_rows, const float* x, int cols) {
  const float2 of_row = moments(cg::tiled_partition<32>(cg::this_thread_block()), x + size_t(blockIdx.x) * cols, cols);
  if (threadIdx.x == 0) of_rows[blockIdx.x] = of_row;
}

__global__ void normalize(float* y, const float* x, const float* gain, const float2* of_rows, int cols) {
  const size_t start = size_t(blockIdx.x) * cols;
  const float2 of_row = of_rows[blockIdx.x];
  for (int i = threadIdx.x; i < cols; i += blockDim.x) y[start + i] = (x[start + i] - of_row.x) * of_row.y * gain[i];
}

void layernorm_two_passes(float* y, const float* x, const float* gain, int rows, int cols, int block_size,
                          cudaStream_t stream) {
  float2* of_rows;
  cudaMallocAsync(&of_rows, rows * sizeof(float2), stream);
  find_moments<<<rows, 32, 0, stream>>>(of_rows, x, cols);
  normalize<<<rows, block_size, 0, stream>>>(y, x, gain, of_rows, cols);
  cudaFreeAsync(of_rows, stream);
}

int main() {
  const int rows = 64, cols = 768;
  std::vector<float> expected(rows * cols);
  float *x, *y, *gain;
  cudaMallocManaged(&x, rows * cols * sizeof(float));
  cudaMallocManaged(&y, rows * cols * sizeof(float));
  cudaMallocManaged(&gain, cols * sizeof(float));
  for (int i = 0; i < rows * cols; ++i) x[i] = sinf(i);
  for (int i = 0; i < cols; ++i) gain[i] = cosf(i);
  layernorm_cpu(expected.data(), x, gain, rows, cols);
  layernorm_fused<128>(y, x, gain, rows, cols);
  cudaDeviceSynchronize();
  printf("expected %f, got %f\n", expected[1], y[1]);
}
