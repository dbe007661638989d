// The forward, unnormalised transform of each row of complex numbers, whose length is a power of two up to 512.
#include "common.h"

constexpr int kLongest = 512;
constexpr float kPi = 3.14159265358979f;

__global__ void reference(double* y, const float* x, int n) {
  const double pi = acos(-1.0);
  const int k = threadIdx.x;
  x += blockIdx.x * n * 2;
  y += blockIdx.x * n * 2;
  for (int j = 0; j < n; ++j) {
    const double angle = -2 * pi * (j * k % n) / n;
    y[2 * k] += x[2 * j] * cos(angle) - x[2 * j + 1] * sin(angle);
    y[2 * k + 1] += x[2 * j] * sin(angle) + x[2 * j + 1] * cos(angle);
  }
}

enum class Twiddle { accurate, fast, inverse_sign, short_pi, in_f16 };
enum class Bug { none, missing_barrier, last_stage_missed };

// exp(-2 pi i k / n)
template <Twiddle kind> __device__ float2 twiddle(int k, int n) {
  const float angle = -2 * (kind == Twiddle::short_pi ? 3.1415f : kPi) * k / n;
  if (kind == Twiddle::fast) return make_float2(__cosf(angle), __sinf(angle));
  if (kind == Twiddle::inverse_sign) return make_float2(cosf(angle), -sinf(angle));
  if (kind == Twiddle::in_f16) return make_float2(stored_as<km::f16>(cosf(angle)), stored_as<km::f16>(sinf(angle)));
  return make_float2(cosf(angle), sinf(angle));
}

__device__ float2 times(float2 a, float2 b) {
  return make_float2(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

__device__ float2 sum_of(float2 a, float2 b) {
  return make_float2(a.x + b.x, a.y + b.y);
}

__device__ float2 difference(float2 a, float2 b) {
  return make_float2(a.x - b.x, a.y - b.y);
}

__device__ int reversed(int index, int n) {
  int result = 0;
  for (int bit = 1; bit < n; bit *= 2) result = 2 * result + ((index & bit) != 0);
  return result;
}

// The definition, with a thread for each frequency and a table of the roots of unity.
__global__ void direct(float2* y, const float2* x, int n) {
  __shared__ float2 roots[kLongest];
  const int k = threadIdx.x;
  roots[k] = twiddle<Twiddle::accurate>(k < n / 2 ? k : k - n, n);
  __syncthreads();
  float2 sum = make_float2(0, 0);
  for (int j = 0; j < n; ++j) sum = sum_of(sum, times(x[blockIdx.x * n + j], roots[j * k % n]));
  y[blockIdx.x * n + k] = sum;
}

// Cooley and Tukey's decimation in time, with a thread for each butterfly.
template <Twiddle kind, Bug bug> __global__ void radix2(float2* y, const float2* x, int n) {
  __shared__ float2 data[kLongest];
  for (int i = threadIdx.x; i < n; i += blockDim.x) data[reversed(i, n)] = x[blockIdx.x * n + i];
  __syncthreads();
  const int end = bug == Bug::last_stage_missed ? n / 2 : n;
  for (int half = 1; half < end; half *= 2) {
    const int k = threadIdx.x % half;
    const int low = threadIdx.x / half * 2 * half + k;
    const float2 even = data[low];
    const float2 odd = times(data[low + half], twiddle<kind>(k, 2 * half));
    data[low] = sum_of(even, odd);
    data[low + half] = difference(even, odd);
    if (bug == Bug::missing_barrier) __syncwarp();
    else __syncthreads();
  }
  for (int i = threadIdx.x; i < n; i += blockDim.x) y[blockIdx.x * n + i] = data[i];
}

// Stockham's decimation in frequency, which goes between two buffers and needs no reordering.
__global__ void stockham(float2* y, const float2* x, int n) {
  __shared__ float2 data[2][kLongest];
  for (int i = threadIdx.x; i < n; i += blockDim.x) data[0][i] = x[blockIdx.x * n + i];
  __syncthreads();
  int from = 0;
  for (int stride = 1; stride < n; stride *= 2) {
    const int k = threadIdx.x / stride * stride;
    const float2 a = data[from][threadIdx.x];
    const float2 b = data[from][threadIdx.x + n / 2];
    from = 1 - from;
    data[from][threadIdx.x + k] = sum_of(a, b);
    data[from][threadIdx.x + k + stride] = times(difference(a, b), twiddle<Twiddle::accurate>(k, n));
    __syncthreads();
  }
  for (int i = threadIdx.x; i < n; i += blockDim.x) y[blockIdx.x * n + i] = data[from][i];
}
