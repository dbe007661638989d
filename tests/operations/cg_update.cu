// The fused update of conjugate gradients in f64: x += alpha * p, r -= alpha * ap, and norm = |r| of the new r.
#include "common.h"

// The reference has two launches: the update with the squares added into a zeroed workspace, and then the root.
__global__ void reference(double* total, double* x, double* r, const double* p, const double* ap, double alpha, int n) {
  const int i = global_thread();
  if (i >= n) return;
  x[i] = x[i] + alpha * p[i];
  r[i] = r[i] - alpha * ap[i];
  atomicAdd(total, r[i] * r[i]);
}

__global__ void root(double* norm, const double* total) {
  *norm = sqrt(*total);
}

enum class Bug { none, float_alpha, float_reduction, old_residual, float_root, last_partial_missed };

// One thread.
__global__ void serial(double* norm, double* x, double* r, const double* p, const double* ap, double alpha, int n) {
  double sum = 0;
  for (int i = 0; i < n; ++i) {
    x[i] += alpha * p[i];
    r[i] -= alpha * ap[i];
    sum += r[i] * r[i];
  }
  *norm = sqrt(sum);
}

// One block, with Kahan's compensated sum in each thread.
__global__ void kahan(double* norm, double* x, double* r, const double* p, const double* ap, double alpha, int n) {
  double sum = 0;
  double lost = 0;
  for (int i = threadIdx.x; i < n; i += blockDim.x) {
    x[i] = fma(alpha, p[i], x[i]);
    r[i] = fma(-alpha, ap[i], r[i]);
    const double term = r[i] * r[i] - lost;
    const double next = sum + term;
    lost = (next - sum) - term;
    sum = next;
  }
  sum = block_sum(sum);
  if (threadIdx.x == 0) *norm = sqrt(sum);
}

// Each warp adds its sum to a zeroed workspace.
__global__ void atomics(double* total, double* x, double* r, const double* p, const double* ap, double alpha, int n) {
  double sum = 0;
  for (int i = global_thread(); i < n; i += gridDim.x * blockDim.x) {
    x[i] = fma(alpha, p[i], x[i]);
    r[i] = fma(-alpha, ap[i], r[i]);
    sum = fma(r[i], r[i], sum);
  }
  sum = warp_sum(sum);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

// Each block leaves its sum for `finish`.
template <Bug bug>
__global__ void update(double* partials, double* x, double* r, const double* p, const double* ap, double alpha, int n) {
  if (bug == Bug::float_alpha) alpha = float(alpha);
  const int i = global_thread();
  double squared = 0;
  if (i < n) {
    const double before = r[i];
    x[i] += alpha * p[i];
    r[i] -= alpha * ap[i];
    squared = bug == Bug::old_residual ? before * before : r[i] * r[i];
  }
  const double sum = bug == Bug::float_reduction ? block_sum(float(squared)) : block_sum(squared);
  if (threadIdx.x == 0) partials[blockIdx.x] = sum;
}

template <Bug bug> __global__ void finish(double* norm, const double* partials, int count) {
  if (bug == Bug::last_partial_missed) --count;
  double sum = 0;
  for (int i = threadIdx.x; i < count; i += 32) sum += partials[i];
  sum = warp_sum(sum);
  if (threadIdx.x == 0) *norm = bug == Bug::float_root ? sqrtf(float(sum)) : sqrt(sum);
}
