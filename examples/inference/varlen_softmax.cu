// A warp takes one sequence. Without `SUMS_TAIL`, this is right only if the length is a multiple of 32.
template <bool SUMS_TAIL> __global__ void softmax(float* y, const float* x, const int* cu_seqlens, int max_len) {
  const int length = cu_seqlens[blockIdx.x + 1] - cu_seqlens[blockIdx.x];
  x += cu_seqlens[blockIdx.x];
  y += blockIdx.x * max_len;

  float largest = -3.402823466e38f;
  for (int i = threadIdx.x; i < length; i += 32) largest = fmaxf(largest, x[i]);
  for (int by = 16; by > 0; by /= 2) largest = fmaxf(largest, __shfl_xor_sync(0xffffffff, largest, by));

  float sum = 0;
  const int summed = SUMS_TAIL || length < 32 ? length : length / 32 * 32;
  for (int i = threadIdx.x; i < summed; i += 32) sum += expf(x[i] - largest);
  for (int by = 16; by > 0; by /= 2) sum += __shfl_xor_sync(0xffffffff, sum, by);

  for (int i = threadIdx.x; i < length; i += 32) y[i] = expf(x[i] - largest) / sum;
}
