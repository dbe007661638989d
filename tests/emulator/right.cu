// Each of these is right, though it looks like a fault.
#include "common.h"

CASE(aligned_vectors) {
  __shared__ float4 packs[N / 4];
  if (t < N / 4) packs[t] = reinterpret_cast<const float4*>(x)[t];
  __syncthreads();
  y[t] = 2 * reinterpret_cast<const float*>(packs)[t];
}

CASE(vectors_where_they_are_aligned) {
  const float4* four = reinterpret_cast<const float4*>(x + t);
  y[t] = 2 * (t % 4 == 0 ? four->x : x[t]);
}

CASE(wider_than_any_access) { y[t] = 2 * (t == 4 ? reinterpret_cast<const Eight*>(x + t)->values[0] : x[t]); }

CASE(copied_from_anywhere) {
  float2 two = {x[t]};
  if (t < N - 1) memcpy(&two, x + t, sizeof two);
  y[t] = 2 * two.x;
}

CASE(dynamic_arrays_as_one) {
  extern __shared__ float numbers[];
  __shared__ extern int bits[];
  bits[t] = __float_as_int(x[N - 1 - t]);
  __syncthreads();
  y[t] = 2 * numbers[N - 1 - t];
}

CASE(neighbouring_bytes) {
  __shared__ __align__(4) char bytes[N];
  bytes[t] = 2;
  __syncthreads();
  y[t] = (reinterpret_cast<int*>(bytes)[31 - t / 4] >> 24) * x[t];
}

CASE(early_exit) {
  __shared__ float staged[N];
  staged[t] = x[t];
  if (t >= 50) return;
  __syncthreads();
  for (int i = t; i < N; i += 50) y[i] = 2 * staged[i];
}

CASE(double_buffering) {
  __shared__ float buffers[2][N];
  float value = x[t];
  for (int step = 0; step < 4; ++step) {
    buffers[step % 2][t] = value;
    __syncthreads();
    value = buffers[step % 2][(t + 32) % N];
  }
  y[t] = 2 * value;
}

CASE(barrier_in_a_uniform_branch) {
  if (blockIdx.x % 2) __syncthreads();
  else if (!__syncthreads_and(t < N)) return;
  y[t] = __syncthreads_count(t < 2) * x[t];
}

CASE(one_flag_set_by_all) {
  __shared__ bool is_seen;
  if (t == 0) is_seen = false;
  __syncthreads();
  if (t % 3) is_seen = true;
  __syncthreads();
  y[t] = is_seen ? 2 * x[t] : 0;
}

CASE(one_value_stored_and_read_by_all) {
  __shared__ float same[2];
  same[blockIdx.x % 2] = blockDim.x / 64;
  __syncwarp();
  y[t] = same[blockIdx.x % 2] * x[t];
}

CASE(one_threads_own_variable) {
  __shared__ float own;
  float sum = 0;
  if (t == 0) own = x[0];
  __syncwarp();
  for (int i = 0; i < blockDim.x; ++i)
    if (t + i == int(x[i] == 12345.f)) sum += own;
  y[t] = 2 * x[t] + (sum == 12345.f);
}

CASE(histogram) {
  __shared__ int bins[4];
  if (t < 4) bins[t] = 0;
  __syncthreads();
  atomicAdd(&bins[t % 4], 1);
  __syncthreads();
  y[t] = bins[t % 4] / 16 * x[t];
}

CASE(compare_and_swap_loop) {
  __shared__ int largest;
  if (t == 0) largest = 0;
  __syncthreads();
  for (int old = largest, wanted = t * 37 % N; old < wanted;) old = atomicCAS(&largest, old, wanted);
  __syncthreads();
  y[t] = (largest + 1) / 64 * x[t];
}

CASE(last_warp_finishes) {
  __shared__ float parts[N];
  __shared__ int finished;
  if (t == 0) finished = 0;
  __syncthreads();
  parts[t] = x[t];
  __threadfence_block();
  if (atomicAdd(&finished, 1) < N - 1) return;
  __threadfence_block();
  for (int i = 0; i < N; ++i) y[i] = 2 * parts[i];
}

CASE(polling_a_flag) {
  __shared__ float message;
  __shared__ volatile int is_ready;
  if (t == 0) is_ready = 0;
  __syncthreads();
  if (t == 64) {
    message = blockDim.x / 64;
    __threadfence_block();
    is_ready = 1;
  }
  while (!is_ready) {}
  __threadfence_block();
  y[t] = message * x[t];
}

CASE(polling_with_atomics) {
  __shared__ int turn;
  if (t == 0) turn = 0;
  __syncthreads();
  if (t % 32 == 0) {
    while (atomicCAS(&turn, t, t + 32) != t) {}
  }
  y[t] = 2 * x[t];
}

CASE(unwritten_but_masked) {
  __shared__ float partial[2 * N];
  partial[t] = x[t];
  __syncthreads();
  const float beyond = static_cast<volatile float*>(partial)[t + N];
  y[t] = partial[t] + (t < N ? partial[t] : beyond);
}

CASE(exchange_within_a_warp) {
  __shared__ float lanes[N];
  lanes[t] = x[t];
  __syncwarp();
  const float other = lanes[t ^ 1];
  __syncwarp();
  lanes[t] = other;
  y[t] = 2 * __shfl_xor_sync(~0u, lanes[t], 1);
}

CASE(warp_synchronous_sum) {
  __shared__ int ones[N];
  ones[t] = 1;
  __syncthreads();
  if (t < 32) {
    volatile int* sums = ones;
    for (int by = 32; by > 0; by /= 2) sums[t] = sums[t] + sums[t + by];
  }
  __syncthreads();
  y[t] = ones[0] / 32.f * x[t];
}

struct Constructed {
  float value;
  __device__ Constructed() {}
};

CASE(array_with_a_constructor) {
  __shared__ Constructed objects[N];
  objects[N - 1 - t].value = x[N - 1 - t];
  __syncthreads();
  y[t] = 2 * objects[t].value;
}
