// Mamba's recurrence for each channel: h = exp(delta * a) * h + delta * b * u, and y = dot(c, h) + skip * u.
#include "common.h"

using km::bf16;

constexpr int kStates = 16;

__global__ void reference(double* y, const bf16* u, const bf16* delta, const float* a, const bf16* b, const bf16* c,
                          const float* skip, int channels, int steps) {
  const int channel = global_thread();
  if (channel >= channels) return;
  double h[kStates] = {};
  for (int t = 0; t < steps; ++t) {
    const double input = u[channel * steps + t];
    const double dt = delta[channel * steps + t];
    double output = skip[channel] * input;
    for (int s = 0; s < kStates; ++s) {
      h[s] = exp(dt * a[channel * kStates + s]) * h[s] + dt * b[t * kStates + s] * input;
      output += c[t * kStates + s] * h[s];
    }
    y[channel * steps + t] = output;
  }
}

enum class Bug { none, euler_decay, output_before_update, carry_dropped, decay_of_wrong_chunk };

// A thread for each channel.
template <Bug bug, class State>
__global__ void serial(bf16* y, const bf16* u, const bf16* delta, const float* a, const bf16* b, const bf16* c,
                       const float* skip, int channels, int steps) {
  const int channel = global_thread();
  if (channel >= channels) return;
  State h[kStates];
  for (int s = 0; s < kStates; ++s) h[s] = 0.0f;
  for (int t = 0; t < steps; ++t) {
    const float input = u[channel * steps + t];
    const float dt = delta[channel * steps + t];
    float output = 0;
    for (int s = 0; s < kStates; ++s) {
      const float exponent = dt * a[channel * kStates + s];
      const float before = h[s];
      h[s] = (bug == Bug::euler_decay ? 1 + exponent : expf(exponent)) * before + dt * input * b[t * kStates + s];
      output += c[t * kStates + s] * (bug == Bug::output_before_update ? before : float(h[s]));
    }
    y[channel * steps + t] = output + skip[channel] * input;
  }
}

// A lane for each state, so a warp takes two channels. The scan's output is kept as T before the skip is added.
template <class T>
__global__ void lane_per_state(bf16* y, const bf16* u, const bf16* delta, const float* a, const bf16* b, const bf16* c,
                               const float* skip, int channels, int steps) {
  const int channel = global_thread() / kStates;
  const int s = threadIdx.x % kStates;
  const float rate = a[channel * kStates + s] * kLog2E;
  float h = 0;
  for (int t = 0; t < steps; ++t) {
    const float input = u[channel * steps + t];
    const float dt = delta[channel * steps + t];
    h = fmaf(exp2f(dt * rate), h, dt * b[t * kStates + s] * input);
    float output = h * c[t * kStates + s];
    for (int offset = kStates / 2; offset > 0; offset /= 2) output += __shfl_xor_sync(kAllLanes, output, offset);
    if (s == 0) y[channel * steps + t] = stored_as<T>(output) + skip[channel] * input;
  }
}

// A warp for each channel. Each lane composes the steps of its own chunk, and the chunks are joined by a scan.
template <Bug bug>
__global__ void chunked(bf16* y, const bf16* u, const bf16* delta, const float* a, const bf16* b, const bf16* c,
                        const float* skip, int channels, int steps) {
  const int channel = blockIdx.x;
  const int lane = threadIdx.x;
  const int chunk = (steps + 31) / 32;
  const int end = min(steps, (lane + 1) * chunk);
  u += channel * steps;
  delta += channel * steps;
  a += channel * kStates;
  float h[kStates];
  for (int s = 0; s < kStates; ++s) {
    float decay = 1;
    float state = 0;
    for (int t = lane * chunk; t < end; ++t) {
      const float factor = __expf(delta[t] * a[s]);
      decay *= factor;
      state = factor * state + delta[t] * u[t] * b[t * kStates + s];
    }
    for (int offset = 1; offset < 32; offset *= 2) {
      const float earlier_decay = __shfl_up_sync(kAllLanes, decay, offset, 32);
      const float earlier_state = __shfl_up_sync(kAllLanes, state, offset, 32);
      if (lane < offset) continue;
      state += (bug == Bug::decay_of_wrong_chunk ? earlier_decay : decay) * earlier_state;
      decay *= earlier_decay;
    }
    const float carry = __shfl_up_sync(kAllLanes, state, 1, 32);
    h[s] = lane == 0 || bug == Bug::carry_dropped ? 0.0f : carry;
  }
  for (int t = lane * chunk; t < end; ++t) {
    float output = skip[channel] * u[t];
    for (int s = 0; s < kStates; ++s) {
      h[s] = __expf(delta[t] * a[s]) * h[s] + delta[t] * u[t] * b[t * kStates + s];
      output += c[t * kStates + s] * h[s];
    }
    y[channel * steps + t] = output;
  }
}
