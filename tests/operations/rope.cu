// Rotary position embedding in place: element i of a head is paired with element i + dim / 2.
#include "common.h"

using km::f16;

__global__ void reference(Q_TYPE* q, const int* positions, float theta, int tokens, int heads, int dim) {
  const auto token = blockIdx.x;
  const auto i = threadIdx.x;
  const auto angle = positions[token] * pow(double(theta), -2.0 * i / dim);
  double sine, cosine;
  sincos(angle, &sine, &cosine);
  for (int head = 0; head < heads; ++head) {
    auto* vector = q + (token * heads + head) * dim;
    const auto first = vector[i];
    const auto second = vector[i + dim / 2];
    vector[i] = first * cosine - second * sine;
    vector[i + dim / 2] = second * cosine + first * sine;
  }
}

enum class Bug { none, interleaved_pairs, position_in_f16, frequency_in_f16, reads_own_output, inclusive_exponent };

// A thread for each pair.
template <Bug bug> __global__ void per_pair(f16* q, const int* positions, float theta, int tokens, int heads, int dim) {
  const int half = dim / 2;
  const int index = global_thread();
  if (index >= tokens * heads * half) return;
  const int i = index % half;
  float position = positions[index / half / heads];
  if (bug == Bug::position_in_f16) position = stored_as<f16>(position);
  float frequency = 1 / powf(theta, float(i) / (bug == Bug::inclusive_exponent ? half - 1 : half));
  if (bug == Bug::frequency_in_f16) frequency = stored_as<f16>(frequency);
  const float sine = sinf(position * frequency);
  const float cosine = cosf(position * frequency);
  f16* low = q + index / half * dim + (bug == Bug::interleaved_pairs ? 2 * i : i);
  f16* high = low + (bug == Bug::interleaved_pairs ? 1 : half);
  const float first = *low;
  const float second = *high;
  *low = first * cosine - second * sine;
  *high = second * cosine + (bug == Bug::reads_own_output ? float(*low) : first) * sine;
}

// A block for each token, with the angle reduced to one turn for the fast sine and cosine.
__global__ void fast(f16* q, const int* positions, float theta, int tokens, int heads, int dim) {
  const int i = threadIdx.x;
  const float angle = positions[blockIdx.x] * exp2f(-2.0f * i / dim * log2f(theta));
  const float turns = rintf(angle * 0.15915494f);
  const float reduced = fmaf(turns, 1.7484555e-7f, fmaf(turns, -6.2831855f, angle));
  const float sine = __sinf(reduced);
  const float cosine = __cosf(reduced);
  for (int head = 0; head < heads; ++head) {
    f16* vector = q + (blockIdx.x * heads + head) * dim;
    const float first = vector[i];
    const float second = vector[i + dim / 2];
    vector[i] = fmaf(first, cosine, -second * sine);
    vector[i + dim / 2] = fmaf(second, cosine, first * sine);
  }
}

// A block for each token, with a table of sines and cosines. The table and the products are kept as T.
template <class T, class Angle>
__global__ void with_table(f16* q, const int* positions, float theta, int tokens, int heads, int dim) {
  __shared__ T sines[128], cosines[128];
  const int half = dim / 2;
  for (int i = threadIdx.x; i < half; i += blockDim.x) {
    const Angle angle = positions[blockIdx.x] * pow(Angle(theta), -Angle(i) / half);
    sines[i] = float(sin(angle));
    cosines[i] = float(cos(angle));
  }
  __syncthreads();
  for (int pair = threadIdx.x; pair < heads * half; pair += blockDim.x) {
    const int i = pair % half;
    f16* vector = q + (blockIdx.x * heads + pair / half) * dim;
    const float first = vector[i];
    const float second = vector[i + half];
    vector[i] = stored_as<T>(first * cosines[i]) - stored_as<T>(second * sines[i]);
    vector[i + half] = stored_as<T>(second * cosines[i]) + stored_as<T>(first * sines[i]);
  }
}
