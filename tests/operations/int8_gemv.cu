// y = (w * scales) x + bias, with int8 weights and a scale for each group of 128 along a row.
#include "common.h"

using km::f16;
using km::i8;

constexpr int kGroup = 128;

struct Arguments {
  km::Tensor<const i8, 2> w;
  km::Tensor<const f16, 2> scales;
  km::Tensor<const f16, 1> x;
  km::Tensor<const f16, 1> bias;
  km::Tensor<Y_TYPE, 1> y;
};

template <class T> __device__ double at(const km::Tensor<T, 2>& tensor, km::i64 row, km::i64 col) {
  return tensor.base[row * tensor.strides[0] + col * tensor.strides[1]];
}

__global__ void reference(Arguments a) {
  const km::i64 row = global_thread();
  if (row >= a.w.sizes[0]) return;
  double sum = a.bias.base[row];
  for (km::i64 i = 0; i < a.w.sizes[1]; ++i) sum += at(a.w, row, i) * at(a.scales, row, i / kGroup) * a.x.base[i];
  a.y.base[row] = sum;
}

enum class Bug { none, unsigned_weights, late_scale, dropped_tail, bias_in_every_split };

// A thread for each row.
template <Bug bug, class Sum>
__global__ void serial(f16* y, const i8* w, const f16* scales, const f16* x, const f16* bias, int n, int k) {
  const int row = global_thread();
  if (row >= n) return;
  scales += row * (k / kGroup);
  float scale = scales[0];
  Sum sum = 0.0f;
  for (int i = 0; i < k; ++i) {
    if (bug != Bug::late_scale && i % kGroup == 0) scale = scales[i / kGroup];
    sum += w[row * k + i] * scale * x[i];
    if (bug == Bug::late_scale && i % kGroup == 0) scale = scales[i / kGroup];
  }
  y[row] = sum + bias[row];
}

// A block for each row. The weights are dequantised to T before they are multiplied.
template <Bug bug, class T>
__global__ void block_tree(f16* y, const i8* w, const f16* scales, const f16* x, const f16* bias, int n, int k) {
  const int row = blockIdx.x;
  const int end = bug == Bug::dropped_tail ? k / blockDim.x * blockDim.x : k;
  float sum = 0;
  for (int i = threadIdx.x; i < end; i += blockDim.x) {
    const int code = bug == Bug::unsigned_weights ? w[row * k + i] & 0xff : w[row * k + i];
    sum = fmaf(stored_as<T>(code * scales[(row * k + i) / kGroup]), x[i], sum);
  }
  sum = block_sum(sum);
  if (threadIdx.x == 0) y[row] = sum + bias[row];
}

// A warp for each row scales once for each group.
__global__ void factored(f16* y, const i8* w, const f16* scales, const f16* x, const f16* bias, int n, int k) {
  const int row = blockIdx.x;
  float sum = 0;
  for (int start = 4 * threadIdx.x; start < k; start += kGroup) {
    float dot = 0;
    for (int i = start; i < start + 4; ++i) dot += w[row * k + i] * x[i];
    sum += dot * scales[(row * k + start) / kGroup];
  }
  sum = warp_sum(sum);
  if (threadIdx.x == 0) y[row] = sum + bias[row];
}

// A warp for each row and split adds into a zeroed workspace.
template <Bug bug>
__global__ void split(float* sums, const i8* w, const f16* scales, const f16* x, const f16* bias, int k) {
  const int row = blockIdx.x;
  float sum = 0;
  for (int i = blockIdx.y * 32 + threadIdx.x; i < k; i += gridDim.y * 32) {
    sum += w[row * k + i] * x[i] * scales[(row * k + i) / kGroup];
  }
  sum = warp_sum(sum);
  if (blockIdx.y == 0 || bug == Bug::bias_in_every_split) sum += bias[row];
  if (threadIdx.x == 0) atomicAdd(&sums[row], sum);
}

__global__ void convert(f16* y, const float* sums, int n) {
  const int row = global_thread();
  if (row < n) y[row] = sums[row];
}
