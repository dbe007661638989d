// table[ids[t]] += weights[t] * grad[t] in place, for every token but those with the padding id.
#include "common.h"

using km::bf16;

constexpr int kPadding = 0;

__global__ void reference(double* table, const bf16* grad, const int* ids, const float* weights, int tokens, int vocab,
                          int dim) {
  const int token = blockIdx.x;
  if (ids[token] == kPadding) return;
  atomicAdd(&table[ids[token] * dim + threadIdx.x], double(weights[token]) * double(grad[token * dim + threadIdx.x]));
}

enum class Bug { none, not_atomic, padding_updated, overwrites, bins_not_cleared };

// A thread for each element of the gradient.
template <Bug bug>
__global__ void scatter(float* table, const bf16* grad, const int* ids, const float* weights, int tokens, int vocab,
                        int dim) {
  const int index = global_thread();
  if (index >= tokens * dim) return;
  const int token = index / dim;
  if (bug != Bug::padding_updated && ids[token] == kPadding) return;
  float* target = &table[ids[token] * dim + index % dim];
  if (bug == Bug::not_atomic) *target += weights[token] * grad[index];
  else atomicAdd(target, weights[token] * grad[index]);
}

// A thread for each element of the table looks through all the tokens, which is deterministic.
template <Bug bug, class Sum>
__global__ void gather(float* table, const bf16* grad, const int* ids, const float* weights, int tokens, int vocab,
                       int dim) {
  const int id = blockIdx.x;
  if (id == kPadding) return;
  Sum sum = 0.0f;
  for (int token = 0; token < tokens; ++token) {
    if (ids[token] == id) sum += weights[token] * grad[token * dim + threadIdx.x];
  }
  if (bug == Bug::overwrites) table[id * dim + threadIdx.x] = sum;
  else table[id * dim + threadIdx.x] += sum;
}

// A warp for each element of the table.
__global__ void warp_gather(float* table, const bf16* grad, const int* ids, const float* weights, int tokens, int vocab,
                            int dim) {
  const int id = blockIdx.y;
  if (id == kPadding) return;
  float sum = 0;
  for (int token = threadIdx.x; token < tokens; token += 32) {
    if (ids[token] == id) sum = fmaf(weights[token], grad[token * dim + blockIdx.x], sum);
  }
  sum = warp_sum(sum);
  if (threadIdx.x == 0) table[id * dim + blockIdx.x] += sum;
}

// Each block sums its share in a copy of the table in shared memory, and adds that to the table.
template <Bug bug>
__global__ void privatised(float* table, const bf16* grad, const int* ids, const float* weights, int tokens, int vocab,
                           int dim) {
  __shared__ float bins[1024];
  if (bug != Bug::bins_not_cleared) {
    for (int i = threadIdx.x; i < vocab * dim; i += blockDim.x) bins[i] = 0;
  }
  __syncthreads();
  for (int index = global_thread(); index < tokens * dim; index += gridDim.x * blockDim.x) {
    const int token = index / dim;
    if (ids[token] != kPadding) atomicAdd(&bins[ids[token] * dim + index % dim], weights[token] * grad[index]);
  }
  __syncthreads();
  for (int i = threadIdx.x; i < vocab * dim; i += blockDim.x) {
    if (i / dim != kPadding) atomicAdd(&table[i], bins[i]);
  }
}
