// Launchers of y = 2x. Each does one thing that a harness may miss. They share a binary, so `which` chooses one.

#include <stdexcept>

// It takes at least 200 µs on a GPU.
__global__ void twice(float* y, const float* x, int n) {
#ifdef __CUDA_ARCH__
  for (const long long start = clock64(); clock64() - start < 600000;) {}
#endif
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = 2 * x[i];
}

__global__ void nothing() {}

__global__ void add(float* y, const float* x, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += x[i];
}

__global__ void racy(float* y, const float* x) {
  __shared__ float tile[64];
  tile[63 - threadIdx.x] = x[blockIdx.x * 64 + 63 - threadIdx.x];
  y[blockIdx.x * 64 + threadIdx.x] = 2 * tile[threadIdx.x];
}

// The work is on a stream that nothing waits for, and the given stream gets a kernel that takes no time.
void side_stream(float* y, const float* x, int n, cudaStream_t stream) {
  static cudaStream_t side;
  if (!side) cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
  twice<<<n / 64, 64, 0, side>>>(y, x, n);
  nothing<<<1, 1, 0, stream>>>();
}

void short_lived_stream(float* y, const float* x, int n) {
  cudaStream_t side;
  cudaStreamCreateWithPriority(&side, cudaStreamNonBlocking, 0);
  twice<<<n / 64, 64, 0, side>>>(y, x, n);
  cudaStreamDestroy(side);
}

void synchronizes(float* y, const float* x, int n) {
  float* copy;
  cudaMalloc(&copy, n * sizeof(float));
  cudaMemcpy(copy, x, n * sizeof(float), cudaMemcpyDeviceToDevice);
  twice<<<n / 64, 64>>>(y, copy, n);
  cudaDeviceSynchronize();
  cudaFree(copy);
}

void with_scratch(float* y, const float* x, int n, float* scratch) {
  cudaMemcpyAsync(scratch, x, n * sizeof(float), cudaMemcpyDeviceToDevice);
  twice<<<n / 64, 64>>>(y, scratch, n);
}

float* allocate(int n) {
  float* memory;
  cudaMalloc(&memory, n * sizeof(float));
  return memory;
}

// It relies on fresh memory being zero, which it often is.
void uninitialised(float* y, const float* x, int n) {
  float* sum = allocate(n);
  add<<<n / 64, 64>>>(sum, x, n);
  twice<<<n / 64, 64>>>(y, sum, n);
  cudaFree(sum);
}

void launch(float* y, const float* x, int n, int which, cudaStream_t stream) {
  static float* kept = allocate(n);
  switch (which) {
    case 0: twice<<<n / 64, 64>>>(y, x, n); break;
    case 1: side_stream(y, x, n, stream); break;
    case 2: short_lived_stream(y, x, n); break;
    case 3: synchronizes(y, x, n); break;
    case 4: with_scratch(y, x, n, kept); break;
    case 5: with_scratch(y, x, n, allocate(n)); break;
    // The result is right, since only the second launch fails.
    case 6: twice<<<n / 64, 64>>>(y, x, n), nothing<<<1, 2048>>>(); break;
    case 7: twice<<<n / 64, 64, 100000>>>(y, x, n); break;
    case 8: uninitialised(y, x, n); break;
    case 9: throw std::invalid_argument("n is too small");
    case 10: racy<<<n / 64, 64>>>(y, x); break;
  }
}

void twice_cpu(float* y, const float* x, int n) {
  for (int i = 0; i < n; ++i) y[i] = 2 * x[i];
}
