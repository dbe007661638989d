// residual += x, then y = residual / sqrt(mean(residual^2) + eps) * weight, along each row.
#include "common.h"

using km::bf16;

__global__ void reference(double* y, double* residual, const bf16* x, const bf16* weight, float eps, int rows,
                          int cols) {
  const int row = global_thread();
  if (row >= rows) return;
  double squares = 0;
  for (int i = row * cols; i < (row + 1) * cols; ++i) {
    residual[i] += float(x[i]);
    squares += residual[i] * residual[i];
  }
  const double rms = sqrt(squares / cols + eps);
  for (int i = 0; i < cols; ++i) y[row * cols + i] = residual[row * cols + i] / rms * float(weight[i]);
}

enum class Bug { none, eps_outside_root, dropped_tail, residual_not_stored, missing_barrier };

// A thread for each row.
template <class Sum>
__global__ void serial(bf16* y, bf16* residual, const bf16* x, const bf16* weight, float eps, int rows, int cols) {
  const int row = global_thread();
  if (row >= rows) return;
  const int start = row * cols;
  Sum squares = 0.0f;
  for (int i = 0; i < cols; ++i) {
    const float value = residual[start + i] + x[start + i];
    squares += value * value;
  }
  const float rms = sqrtf(squares / cols + eps);
  for (int i = 0; i < cols; ++i) {
    const float value = residual[start + i] + x[start + i];
    residual[start + i] = value;
    y[start + i] = value / rms * weight[i];
  }
}

// A block of 256 threads for each row.
template <Bug bug>
__global__ void block_tree(bf16* y, bf16* residual, const bf16* x, const bf16* weight, float eps, int rows, int cols) {
  __shared__ float inverse_rms;
  const int start = blockIdx.x * cols;
  const int summed = bug == Bug::dropped_tail ? cols / 256 * 256 : cols;
  float squares = 0;
  for (int i = threadIdx.x; i < summed; i += 256) {
    const float value = residual[start + i] + x[start + i];
    squares += value * value;
  }
  const float mean = block_sum(squares) / cols;
  if (threadIdx.x == 0) inverse_rms = bug == Bug::eps_outside_root ? 1 / (sqrtf(mean) + eps) : rsqrtf(mean + eps);
  if (bug != Bug::missing_barrier) __syncthreads();
  for (int i = threadIdx.x; i < cols; i += 256) {
    const float value = residual[start + i] + x[start + i];
    if (bug != Bug::residual_not_stored) residual[start + i] = value;
    y[start + i] = value * inverse_rms * weight[i];
  }
}

// A warp for each row. It normalises the residual as stored, and may round again before the weight, as Llama does.
template <class Normalised>
__global__ void warp_stored(bf16* y, bf16* residual, const bf16* x, const bf16* weight, float eps, int rows, int cols) {
  const int start = blockIdx.x * cols;
  float squares = 0;
  for (int i = threadIdx.x; i < cols; i += 32) {
    const bf16 value = residual[start + i] + x[start + i];
    residual[start + i] = value;
    squares = fmaf(value, value, squares);
  }
  const float inverse_rms = rsqrtf(warp_sum(squares) / cols + eps);
  for (int i = threadIdx.x; i < cols; i += 32) {
    y[start + i] = stored_as<Normalised>(residual[start + i] * inverse_rms) * weight[i];
  }
}
