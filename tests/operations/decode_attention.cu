// Attention of one new token over a cache. Consecutive query heads share a head of keys and values.
#include "common.h"

using km::f16;

constexpr int kDim = 64;
constexpr int kSplit = 128;

// The reference has two launches: scores into the workspace, and then their softmax times the values.
__global__ void reference_scores(double* scores, const f16* q, const f16* k, int group, int seq) {
  const int head = blockIdx.y;
  const int t = global_thread();
  if (t >= seq) return;
  double dot = 0;
  for (int d = 0; d < kDim; ++d) dot += double(q[head * kDim + d]) * double(k[(head / group * seq + t) * kDim + d]);
  scores[head * seq + t] = dot / sqrt(double(kDim));
}

__global__ void reference_output(double* out, const double* scores, const f16* v, int group, int seq) {
  const int head = blockIdx.x;
  scores += head * seq;
  double largest = -1e300;
  for (int t = 0; t < seq; ++t) largest = fmax(largest, scores[t]);
  double numerator = 0;
  double denominator = 0;
  for (int t = 0; t < seq; ++t) {
    const double weight = exp(scores[t] - largest);
    numerator += weight * double(v[(head / group * seq + t) * kDim + threadIdx.x]);
    denominator += weight;
  }
  out[head * kDim + threadIdx.x] = numerator / denominator;
}

enum class Bug { none, newest_token_missed, interleaved_heads, padding_not_masked, splits_not_rescaled };

// A warp for each head walks the cache with a running maximum. Each lane holds two dimensions.
template <Bug bug, class Sum>
__global__ void online(f16* out, const f16* q, const f16* k, const f16* v, int group, int seq) {
  const int head = blockIdx.x;
  const int kv_head = bug == Bug::interleaved_heads ? head % (gridDim.x / group) : head / group;
  const int d = 2 * threadIdx.x;
  const int end = bug == Bug::newest_token_missed ? seq - 1 : seq;
  float largest = kLowest;
  float sum = 0;
  Sum result[2] = {0.0f, 0.0f};
  for (int t = 0; t < end; ++t) {
    const int at = (kv_head * seq + t) * kDim + d;
    const float score = warp_sum(q[head * kDim + d] * k[at] + q[head * kDim + d + 1] * k[at + 1]) * rsqrtf(kDim);
    const float next = fmaxf(largest, score);
    const float rescale = expf(largest - next);
    const float weight = expf(score - next);
    sum = sum * rescale + weight;
    for (int i = 0; i < 2; ++i) result[i] = result[i] * rescale + weight * v[at + i];
    largest = next;
  }
  for (int i = 0; i < 2; ++i) out[head * kDim + d + i] = result[i] / sum;
}

// What one split of the cache gives: its own normalised output, and the statistics to weigh it by.
template <class T> struct Partial {
  float largest;
  float sum;
  T out[kDim];
};

// A block for each split and head. The probabilities are kept as Weight and the partial outputs as T.
template <Bug bug, class Weight, class T>
__global__ void split(Partial<T>* partials, const f16* q, const f16* k, const f16* v, int group, int seq) {
  __shared__ Weight weights[kSplit];
  const int head = blockIdx.y;
  const int count = min(kSplit, seq - int(blockIdx.x) * kSplit);
  const int start = (head / group * seq + blockIdx.x * kSplit) * kDim;
  const int t = threadIdx.x;
  float score = 0;
  if (t < count) {
    for (int d = 0; d < kDim; ++d) score = fmaf(q[head * kDim + d], k[start + t * kDim + d], score);
    score *= rsqrtf(kDim);
  } else if (bug != Bug::padding_not_masked) {
    score = kLowest;
  }
  const float largest = block_max(score);
  const float weight = __expf(score - largest);
  const float sum = block_sum(weight);
  weights[t] = weight;
  __syncthreads();
  Partial<T>& partial = partials[head * gridDim.x + blockIdx.x];
  if (t == 0) {
    partial.largest = largest;
    partial.sum = sum;
  }
  if (t >= kDim) return;
  float result = 0;
  for (int i = 0; i < count; ++i) result = fmaf(weights[i], v[start + i * kDim + t], result);
  partial.out[t] = result / sum;
}

template <Bug bug, class T> __global__ void merge(f16* out, const Partial<T>* partials, int splits) {
  partials += blockIdx.x * splits;
  float largest = kLowest;
  for (int i = 0; i < splits; ++i) largest = fmaxf(largest, partials[i].largest);
  float result = 0;
  float sum = 0;
  for (int i = 0; i < splits; ++i) {
    const float rescale = bug == Bug::splits_not_rescaled ? 1.0f : __expf(partials[i].largest - largest);
    const float weight = partials[i].sum * rescale;
    result += weight * partials[i].out[threadIdx.x];
    sum += weight;
  }
  out[blockIdx.x * kDim + threadIdx.x] = __fdividef(result, sum);
}
