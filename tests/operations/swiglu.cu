// y = silu(gate) * up, where each row of x holds the gate and then the up projection.
#include "common.h"

using km::f16;

template <class T> __device__ T sigmoid(T value) {
  return T(1) / (T(1) + exp(-value));
}

__global__ void reference(Y_TYPE* y, const X_TYPE* x, int tokens, int hidden) {
  const int index = global_thread();
  if (index >= tokens * hidden) return;
  const X_TYPE* row = x + index / hidden * 2 * hidden;
  const double gate = row[index % hidden];
  const double up = row[hidden + index % hidden];
  y[index] = gate * sigmoid(gate) * up;
}

enum class Form { plain, fast, tanh, f16_activation, swapped_halves, quick_gelu, f16_exp_ratio, clamped_gate };

template <Form form> __device__ float gated(float gate, float up) {
  if (form == Form::fast) return __fdividef(gate, 1 + __expf(-gate)) * up;
  if (form == Form::tanh) return 0.5f * gate * (1 + tanhf(0.5f * gate)) * up;
  if (form == Form::f16_activation) return stored_as<f16>(gate / (1 + expf(-gate))) * up;
  if (form == Form::swapped_halves) return up / (1 + expf(-up)) * gate;
  if (form == Form::quick_gelu) return gate / (1 + expf(-1.702f * gate)) * up;
  if (form == Form::f16_exp_ratio) {
    const float power = stored_as<f16>(expf(gate));
    return gate * (power / (1 + power)) * up;
  }
  if (form == Form::clamped_gate) gate = fminf(fmaxf(gate, -10.0f), 10.0f);
  return gate / (1 + expf(-gate)) * up;
}

template <Form form> __global__ void per_element(f16* y, const f16* x, int tokens, int hidden) {
  const int index = global_thread();
  if (index >= tokens * hidden) return;
  const f16* row = x + index / hidden * 2 * hidden;
  y[index] = gated<form>(row[index % hidden], row[hidden + index % hidden]);
}

// A block for each token, and eight elements at a time for each thread.
template <bool with_tail> __global__ void unrolled(f16* y, const f16* x, int tokens, int hidden) {
  const f16* gate = x + blockIdx.x * 2 * hidden;
  const f16* up = gate + hidden;
  y += blockIdx.x * hidden;
  const int whole = hidden / 8 * 8;
  for (int start = 8 * threadIdx.x; start < whole; start += 8 * blockDim.x) {
#pragma unroll
    for (int i = start; i < start + 8; ++i) y[i] = gated<Form::plain>(gate[i], up[i]);
  }
  const int last = whole + threadIdx.x;
  if (with_tail && last < hidden) y[last] = gated<Form::plain>(gate[last], up[last]);
}
