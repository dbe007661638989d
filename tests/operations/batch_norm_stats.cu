// Batch norm's statistics of each column: the mean, 1 / sqrt(variance + eps), and the running averages in place.
// As in PyTorch, the inverse deviation uses the biased variance and the running variance the unbiased one.
#include "common.h"

using km::f16;

template <class T> __device__ T square(T value) {
  return value * value;
}

template <class Real>
__global__ void reference(Real* mean, Real* invstd, Real* running_mean, Real* running_var, const f16* x, float eps,
                          float momentum, int rows, int channels) {
  const int channel = global_thread();
  if (channel >= channels) return;
  Real sum = 0;
  for (int row = 0; row < rows; ++row) sum += Real(x[row * channels + channel]);
  const Real average = sum / rows;
  Real deviations = 0;
  for (int row = 0; row < rows; ++row) deviations += square(Real(x[row * channels + channel]) - average);
  mean[channel] = average;
  invstd[channel] = pow(deviations / rows + eps, -0.5);
  running_mean[channel] = (1 - Real(momentum)) * running_mean[channel] + momentum * average;
  running_var[channel] = (1 - Real(momentum)) * running_var[channel] + momentum * deviations / (rows - 1);
}

enum class Bug { none, biased_running_var, momentum_reversed, no_eps, merge_ignores_means };

struct Outputs {
  float* mean;
  float* invstd;
  float* running_mean;
  float* running_var;
};

template <Bug bug>
__device__ void store(Outputs to, int channel, float average, float deviations, float eps, float momentum, int rows) {
  if (bug == Bug::momentum_reversed) momentum = 1 - momentum;
  const float unbiased = deviations / (bug == Bug::biased_running_var ? rows : rows - 1);
  to.mean[channel] = average;
  to.invstd[channel] = rsqrtf(deviations / rows + (bug == Bug::no_eps ? 0.0f : eps));
  to.running_mean[channel] += momentum * (average - to.running_mean[channel]);
  to.running_var[channel] += momentum * (unbiased - to.running_var[channel]);
}

// A thread for each channel.
__global__ void serial(float* mean, float* invstd, float* running_mean, float* running_var, const f16* x, float eps,
                       float momentum, int rows, int channels) {
  const int channel = global_thread();
  if (channel >= channels) return;
  float sum = 0;
  for (int row = 0; row < rows; ++row) sum += x[row * channels + channel];
  const float average = sum / rows;
  float deviations = 0;
  for (int row = 0; row < rows; ++row) deviations += square(x[row * channels + channel] - average);
  store<Bug::none>({mean, invstd, running_mean, running_var}, channel, average, deviations, eps, momentum, rows);
}

// A block for each channel.
template <Bug bug, class Sum>
__global__ void two_pass(float* mean, float* invstd, float* running_mean, float* running_var, const f16* x, float eps,
                         float momentum, int rows, int channels) {
  const int channel = blockIdx.x;
  Sum sum = 0.0f;
  for (int row = threadIdx.x; row < rows; row += blockDim.x) sum += x[row * channels + channel];
  const float average = block_sum(float(sum)) / rows;
  Sum squares = 0.0f;
  for (int row = threadIdx.x; row < rows; row += blockDim.x) squares += square(x[row * channels + channel] - average);
  const float deviations = block_sum(float(squares));
  if (threadIdx.x != 0) return;
  store<bug>({mean, invstd, running_mean, running_var}, channel, average, deviations, eps, momentum, rows);
}

// A warp for each channel: Welford's update in each lane, and Chan's formula to merge the lanes.
template <Bug bug>
__global__ void welford(float* mean, float* invstd, float* running_mean, float* running_var, const f16* x, float eps,
                        float momentum, int rows, int channels) {
  const int channel = blockIdx.x;
  float count = 0;
  float average = 0;
  float deviations = 0;
  for (int row = threadIdx.x; row < rows; row += 32) {
    const float value = x[row * channels + channel];
    const float gap = value - average;
    count += 1;
    average += gap / count;
    deviations += gap * (value - average);
  }
  for (int offset = 16; offset > 0; offset /= 2) {
    const float other_count = __shfl_xor_sync(kAllLanes, count, offset);
    const float gap = __shfl_xor_sync(kAllLanes, average, offset) - average;
    const float share = other_count / fmaxf(count + other_count, 1.0f);
    deviations += __shfl_xor_sync(kAllLanes, deviations, offset);
    if (bug != Bug::merge_ignores_means) deviations += gap * gap * count * share;
    average += gap * share;
    count += other_count;
  }
  if (threadIdx.x != 0) return;
  store<bug>({mean, invstd, running_mean, running_var}, channel, average, deviations, eps, momentum, rows);
}

// A block for each slice of the rows adds into a zeroed workspace: the sums first, and then the squared deviations.
template <bool second_pass> __global__ void add_slice(float* totals, const f16* x, int rows, int channels) {
  const int channel = threadIdx.x;
  const float average = second_pass ? totals[channel] / rows : 0.0f;
  float sum = 0;
  for (int row = blockIdx.x; row < rows; row += gridDim.x) {
    const float value = x[row * channels + channel];
    sum += second_pass ? square(value - average) : value;
  }
  atomicAdd(&totals[second_pass ? channels + channel : channel], sum);
}

__global__ void finish(float* mean, float* invstd, float* running_mean, float* running_var, const float* totals,
                       float eps, float momentum, int rows, int channels) {
  const int channel = threadIdx.x;
  const Outputs outputs = {mean, invstd, running_mean, running_var};
  store<Bug::none>(outputs, channel, totals[channel] / rows, totals[channels + channel], eps, momentum, rows);
}
