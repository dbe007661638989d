// Each of these would fail on a GPU, always or now and then. Most give the right answer if threads run one by one.
#include "common.h"

CASE(misaligned_load) {
  float4 four = {x[t]};
  if (t == 5) four = *reinterpret_cast<const float4*>(x + t);
  y[t] = 2 * four.x;
}

CASE(misaligned_store) {
  if (t % 2 == 1 && t < N - 1) *reinterpret_cast<float2*>(y + t) = make_float2(2 * x[t], 2 * x[t + 1]);
  if (t == 0 || t == N - 1) y[t] = 2 * x[t];
}

CASE(misaligned_ldg) { y[t] = 2 * (t == 2 ? __ldg(reinterpret_cast<const float4*>(x + t)).x : x[t]); }

CASE(misaligned_struct_in_shared) {
  __shared__ __align__(16) float rows[N][3];
  float* const row = rows[t];
  *reinterpret_cast<Pair*>(row) = {x[t], x[t]};
  __syncthreads();
  y[t] = rows[t][0] + rows[t][1];
}

CASE(misaligned_atomic) {
  __shared__ __align__(8) int counts[4];
  atomicExch(reinterpret_cast<km::u64*>(counts + 1), 0);
  y[t] = 2 * x[t];
}

CASE(static_overrun) {
  __shared__ float before[N], shifted[N], after[N];
  before[t] = after[t] = shifted[t + 1] = x[t];
  __syncthreads();
  y[t] = 2 * shifted[t + 1] + before[t] - after[t];
}

CASE(static_underrun) {
  __shared__ float halo[N];
  halo[t] = x[t];
  __syncthreads();
  y[t] = 2 * halo[t] + (halo[t - 1] == 12345.f);
}

CASE(overrun_by_memset) {
  __shared__ char flags[100];
  if (t == 64) memset(flags, 1, 2 * t);
  __syncthreads();
  y[t] = 2 * x[t] * flags[t % 100];
}

CASE(dynamic_overrun) {
  extern __shared__ double wide[];
  wide[t] = x[t];
  __syncthreads();
  y[t] = 2 * wide[t];
}

CASE(dynamic_underrun) {
  extern __shared__ float narrow[];
  narrow[t - 2] = x[t];
  __syncthreads();
  y[t] = 2 * narrow[t - 2];
}

CASE(dynamic_arrays_taken_as_separate) {
  extern __shared__ float once[], thrice[];
  once[t] = x[t];
  __syncthreads();
  thrice[t] = 3 * x[t];
  __syncthreads();
  y[t] = thrice[t] - once[t];
}

CASE(read_after_write) {
  __shared__ float factor;
  if (t == 0) factor = x[0] == 12345.f ? 3 : 2;
  __syncwarp();
  y[t] = factor * x[t];
}

CASE(write_after_read) {
  __shared__ float tile[N];
  float sum = 0;
  for (int step = 0; step < 2; ++step) {
    tile[t] = x[(t + 32 * step) % N];
    __syncthreads();
    if (t < 32 && step == 0) sum = tile[t + 32];
  }
  y[t] = 2 * x[t] + (sum == 12345.f);
}

CASE(write_after_write) {
  __shared__ int owner;
  if (t % 32 == 0) owner = t;
  __syncthreads();
  y[t] = owner >= 0 ? 2 * x[t] : 0;
}

CASE(race_on_one_byte) {
  __shared__ __align__(4) char bytes[4];
  if (t == 0) *reinterpret_cast<int*>(bytes) = 0x02020202;
  y[t] = (t == 40 ? bytes[t % 3] : 2) * x[t];
}

CASE(race_within_a_warp) {
  __shared__ float lanes[N];
  lanes[t] = x[t];
  y[t] = 2 * x[t] + (lanes[t / 2 * 2] == 12345.f);
}

CASE(volatile_between_warps) {
  __shared__ volatile float posted[N];
  posted[t] = x[t];
  y[t] = 2 * x[t] + (posted[t % 32] == 12345.f);
}

CASE(fence_for_a_barrier) {
  __shared__ float fenced[N];
  fenced[t] = x[t];
  __threadfence_block();
  y[t] = 2 * x[t] + (t >= 32 && fenced[t - 32] == 12345.f);
}

CASE(atomics_before_the_zeroing) {
  __shared__ int total;
  if (t == 0) total = 0;
  __syncwarp();
  atomicAdd(&total, 1);
  __syncthreads();
  y[t] = total / 64 * x[t];
}

CASE(read_before_the_atomics_end) {
  __shared__ int arrived;
  if (t == 0) arrived = 0;
  __syncthreads();
  atomicAdd(&arrived, 1);
  y[t] = (t == N - 1 ? arrived / 64 : 2) * x[t];
}

CASE(race_in_global_memory) {
  if (t < 32) y[t] = 2 * x[t];
  else y[t] = y[t % 32] == 2 * x[t % 32] ? 2 * x[t] : 0;
}

CASE(barrier_in_each_branch) {
  if (t < 64) { __syncthreads(); } else { __syncthreads(); }
  y[t] = 2 * x[t];
}

CASE(barrier_in_an_uneven_loop) {
  for (int i = t; i < 160; i += N) __syncthreads();
  y[t] = __syncthreads_or(t) ? 2 * x[t] : 0;
}

CASE(left_by_another_block) {
  __shared__ float kept;
  if (blockIdx.x == 0 && t == 0) kept = 2;
  __syncthreads();
  y[t] = kept * x[t];
}

CASE(taken_for_zeros) {
  __shared__ float never[N];
  y[t] = 2 * x[t] + never[t];
}

CASE(unwritten_in_a_minimum) {
  __shared__ float factors[32];
  if (t % 32 == 0) factors[t / 32] = 2;
  __syncthreads();
  float least = 2;
  for (int i = 0; i < 32; ++i) least = fminf(least, factors[i]);
  y[t] = least * x[t];
}
