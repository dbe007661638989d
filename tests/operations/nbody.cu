// Gravitational accelerations with Plummer softening: the sum over j of mass[j] * r / (|r|^2 + softening^2)^1.5.
#include "common.h"

constexpr int kTile = 64;

template <class T> struct Vector {
  T x, y, z;

  __device__ T squared_length() const {
    return x * x + y * y + z * z;
  }
  __device__ void add(T factor, const Vector& other) {
    x += factor * other.x;
    y += factor * other.y;
    z += factor * other.z;
  }
};

using Point = Vector<float>;

template <class T> __device__ Vector<T> between(const Point& from, const Point& to) {
  return {T(to.x) - T(from.x), T(to.y) - T(from.y), T(to.z) - T(from.z)};
}

__global__ void reference(Vector<double>* acc, const Point* pos, const float* mass, float softening, int n) {
  const int i = global_thread();
  if (i >= n) return;
  Vector<double> sum = {0, 0, 0};
  for (int j = 0; j < n; ++j) {
    if (j == i) continue;
    const auto r = between<double>(pos[i], pos[j]);
    sum.add(mass[j] / pow(r.squared_length() + double(softening) * softening, 1.5), r);
  }
  acc[i] = sum;
}

enum class Bug { none, softening_not_squared, own_mass, rough_rsqrt, dropped_tail, missing_barrier };

// A thread for each body.
template <Bug bug> __global__ void serial(Point* acc, const Point* pos, const float* mass, float softening, int n) {
  const int i = global_thread();
  if (i >= n) return;
  Point sum = {0, 0, 0};
  for (int j = 0; j < n; ++j) {
    const Point r = between<float>(pos[i], pos[j]);
    const float squared = r.squared_length() + (bug == Bug::softening_not_squared ? softening : softening * softening);
    sum.add(mass[bug == Bug::own_mass ? i : j] / (squared * sqrtf(squared)), r);
  }
  acc[i] = sum;
}

template <Bug bug> __device__ float inverse_cube(float squared) {
  float inverse = rsqrtf(squared);
  if (bug == Bug::rough_rsqrt) {
    inverse = km::bit_cast<float>(0x5f3759df - (km::bit_cast<int>(squared) >> 1));
    inverse *= 1.5f - 0.5f * squared * inverse * inverse;
  }
  return inverse * inverse * inverse;
}

// A thread for each body, with the others staged in shared memory.
template <Bug bug> __global__ void tiled(Point* acc, const Point* pos, const float* mass, float softening, int n) {
  __shared__ Point others[kTile];
  __shared__ float masses[kTile];
  const int i = global_thread();
  const Point own = pos[min(i, n - 1)];
  const int end = bug == Bug::dropped_tail ? n / kTile * kTile : n;
  Point sum = {0, 0, 0};
  for (int start = 0; start < end; start += kTile) {
    const int loaded = start + threadIdx.x;
    others[threadIdx.x] = pos[min(loaded, n - 1)];
    masses[threadIdx.x] = loaded < n ? mass[loaded] : 0.0f;
    __syncthreads();
    for (int j = 0; j < kTile; ++j) {
      const Point r = between<float>(own, others[j]);
      sum.add(masses[j] * inverse_cube<bug>(r.squared_length() + softening * softening), r);
    }
    if (bug != Bug::missing_barrier) __syncthreads();
  }
  if (i < n) acc[i] = sum;
}

// A warp for each body.
__global__ void warp_tree(Point* acc, const Point* pos, const float* mass, float softening, int n) {
  Point sum = {0, 0, 0};
  for (int j = threadIdx.x; j < n; j += 32) {
    const Point r = between<float>(pos[blockIdx.x], pos[j]);
    const float squared = fmaf(r.x, r.x, fmaf(r.y, r.y, fmaf(r.z, r.z, softening * softening)));
    sum.add(__fdividef(mass[j] * rsqrtf(squared), squared), r);
  }
  sum = {warp_sum(sum.x), warp_sum(sum.y), warp_sum(sum.z)};
  if (threadIdx.x == 0) acc[blockIdx.x] = sum;
}

__global__ void clear(Point* acc, int n) {
  const int i = global_thread();
  if (i < n) acc[i] = {0, 0, 0};
}

__device__ void add_atomically(Point& to, float factor, const Point& value) {
  atomicAdd(&to.x, factor * value.x);
  atomicAdd(&to.y, factor * value.y);
  atomicAdd(&to.z, factor * value.z);
}

// Each pair is visited once, and acts on both of its bodies.
__global__ void symmetric(Point* acc, const Point* pos, const float* mass, float softening, int n) {
  const int i = global_thread();
  if (i >= n) return;
  Point sum = {0, 0, 0};
  for (int j = i + 1; j < n; ++j) {
    const Point r = between<float>(pos[i], pos[j]);
    const float strength = inverse_cube<Bug::none>(r.squared_length() + softening * softening);
    sum.add(mass[j] * strength, r);
    add_atomically(acc[j], -mass[i] * strength, r);
  }
  add_atomically(acc[i], 1.0f, sum);
}
