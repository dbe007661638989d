// RMSNorm: y = x * gain / sqrt(mean(x²) + eps), with one block of THREADS threads for each row.
// This kernel has a bug on purpose. docs/tutorial.md finds it and fixes it.
__global__ void rms_norm(float* y, const float* x, const float* gain, float eps, int cols) {
  x += km::i64(blockIdx.x) * cols;
  y += km::i64(blockIdx.x) * cols;

  float sum = 0;
  for (int step = 0; step < cols / THREADS; ++step) {
    const int i = step * THREADS + threadIdx.x;
    if (i < cols) sum += x[i] * x[i];
  }

  __shared__ float sums[THREADS];
  sums[threadIdx.x] = sum;
  __syncthreads();
  for (int half = THREADS / 2; half > 0; half /= 2) {
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    __syncthreads();
  }

  const float scale = rsqrtf(sums[0] / cols + eps);
  for (int col = threadIdx.x; col < cols; col += THREADS) y[col] = x[col] * scale * gain[col];
}
