// For each row: lse = log(sum(exp(logits))), and loss = lse - (1 - smoothing) * logits[target] - smoothing * mean.
#include "common.h"

using km::bf16;

__device__ double log_sum_exp(const bf16* values, int count) {
  double largest = values[0];
  for (int i = 1; i < count; ++i) largest = fmax(largest, double(values[i]));
  double sum = 0;
  for (int i = 0; i < count; ++i) sum += exp(double(values[i]) - largest);
  return largest + log(sum);
}

__global__ void reference(double* loss, double* lse, const bf16* logits, const int* targets, float smoothing, int rows,
                          int vocab) {
  const int row = global_thread();
  if (row >= rows) return;
  logits += row * vocab;
  const double normaliser = log_sum_exp(logits, vocab);
  double uniform = 0;
  for (int i = 0; i < vocab; ++i) uniform += normaliser - double(logits[i]);
  lse[row] = normaliser;
  loss[row] = (1.0 - smoothing) * (normaliser - double(logits[targets[row]])) + smoothing * uniform / vocab;
}

enum class Bug { none, no_max, zero_padding, dropped_tail, no_rescale, target_not_smoothed };

// A thread for each row.
__global__ void serial(float* loss, float* lse, const bf16* logits, const int* targets, float smoothing, int rows,
                       int vocab) {
  const int row = global_thread();
  if (row >= rows) return;
  logits += row * vocab;
  float largest = kLowest;
  for (int i = 0; i < vocab; ++i) largest = fmaxf(largest, logits[i]);
  float sum = 0;
  float shifted_total = 0;
  for (int i = 0; i < vocab; ++i) {
    sum += expf(logits[i] - largest);
    shifted_total += logits[i] - largest;
  }
  lse[row] = largest + logf(sum);
  loss[row] = logf(sum) - (1 - smoothing) * (logits[targets[row]] - largest) - smoothing * shifted_total / vocab;
}

// A block of 128 threads for each row.
template <Bug bug>
__global__ void two_pass(float* loss, float* lse, const bf16* logits, const int* targets, float smoothing, int rows,
                         int vocab) {
  const int row = blockIdx.x;
  logits += row * vocab;
  int end = vocab;
  if (bug == Bug::dropped_tail) end = vocab / 4 * 4;
  if (bug == Bug::zero_padding) end = (vocab + 127) / 128 * 128;
  const auto load = [&](int i) { return i < vocab ? float(logits[i]) : 0.0f; };
  float largest = kLowest;
  for (int i = threadIdx.x; i < end; i += 128) largest = fmaxf(largest, load(i));
  largest = bug == Bug::no_max ? 0.0f : block_max(largest);
  float sum = 0;
  float total = 0;
  for (int i = threadIdx.x; i < end; i += 128) {
    sum += expf(load(i) - largest);
    total += load(i);
  }
  const float normaliser = largest + logf(block_sum(sum));
  const float mean = block_sum(total) / vocab;
  if (threadIdx.x != 0) return;
  const float chosen = logits[targets[row]];
  lse[row] = normaliser;
  if (bug == Bug::target_not_smoothed) loss[row] = (normaliser - chosen) + smoothing * (normaliser - mean);
  else loss[row] = normaliser - (1 - smoothing) * chosen - smoothing * mean;
}

// A block for each row, in one pass with a running maximum.
template <Bug bug, bool base_two>
__global__ void online(float* loss, float* lse, const bf16* logits, const int* targets, float smoothing, int rows,
                       int vocab) {
  const auto power = [](float value) { return base_two ? exp2f(value * kLog2E) : __expf(value); };
  const int row = blockIdx.x;
  logits += row * vocab;
  float running = kLowest;
  float sum = 0;
  float total = 0;
  for (int i = threadIdx.x; i < vocab; i += blockDim.x) {
    const float value = logits[i];
    const float next = fmaxf(running, value);
    if (bug != Bug::no_rescale) sum *= power(running - next);
    sum += power(value - next);
    running = next;
    total += value;
  }
  const float largest = block_max(running);
  sum = block_sum(sum * power(running - largest));
  total = block_sum(total);
  if (threadIdx.x != 0) return;
  const float normaliser = largest + (base_two ? log2f(sum) * 0.69314718f : __logf(sum));
  lse[row] = normaliser;
  loss[row] = (1 - smoothing) * (normaliser - logits[targets[row]]) + smoothing * (normaliser - total / vocab);
}
