// One step of AdamW as PyTorch defines it, in place on the parameters and both moments.
#include "common.h"

__global__ void reference(double* param, double* m, double* v, const float* grad, float lr, float beta1, float beta2,
                          float eps, float decay, int step, int n) {
  const int i = global_thread();
  if (i >= n) return;
  const double g = grad[i];
  m[i] = beta1 * m[i] + (1.0 - beta1) * g;
  v[i] = beta2 * v[i] + (1.0 - beta2) * g * g;
  const double m_hat = m[i] / (1.0 - pow(double(beta1), double(step)));
  const double v_hat = v[i] / (1.0 - pow(double(beta2), double(step)));
  param[i] -= lr * (m_hat / (sqrt(v_hat) + eps) + decay * param[i]);
}

enum class Bug { none, no_bias_correction, eps_inside_root, coupled_decay, step_off_by_one, decay_after_update };

template <Bug bug>
__global__ void textbook(float* param, float* m, float* v, const float* grad, float lr, float beta1, float beta2,
                         float eps, float decay, int step, int n) {
  const int i = global_thread();
  if (i >= n) return;
  if (bug == Bug::step_off_by_one) ++step;
  const float g = bug == Bug::coupled_decay ? grad[i] + decay * param[i] : grad[i];
  m[i] = beta1 * m[i] + (1 - beta1) * g;
  v[i] = beta2 * v[i] + (1 - beta2) * g * g;
  const float m_hat = bug == Bug::no_bias_correction ? m[i] : m[i] / (1 - powf(beta1, float(step)));
  const float v_hat = bug == Bug::no_bias_correction ? v[i] : v[i] / (1 - powf(beta2, float(step)));
  const float update = m_hat / (bug == Bug::eps_inside_root ? sqrtf(v_hat + eps) : sqrtf(v_hat) + eps);
  if (bug == Bug::coupled_decay) param[i] -= lr * update;
  else if (bug == Bug::decay_after_update) param[i] = (param[i] - lr * update) * (1 - lr * decay);
  else param[i] -= lr * (update + decay * param[i]);
}

// The order of operations of PyTorch's fused optimiser, with the corrections in double.
__global__ void with_lerp(float* param, float* m, float* v, const float* grad, float lr, float beta1, float beta2,
                          float eps, float decay, int step, int n) {
  const float step_size = lr / (1 - pow(double(beta1), double(step)));
  const float root_correction = sqrt(1 - pow(double(beta2), double(step)));
  for (int i = global_thread(); i < n; i += gridDim.x * blockDim.x) {
    const float g = grad[i];
    m[i] += (1 - beta1) * (g - m[i]);
    v[i] = v[i] * beta2 + (1 - beta2) * (g * g);
    param[i] *= 1 - lr * decay;
    param[i] -= step_size * m[i] / (sqrtf(v[i]) / root_correction + eps);
  }
}

// Both corrections are folded into the step size and epsilon.
template <bool fast_divide>
__global__ void folded(float* param, float* m, float* v, const float* grad, float lr, float beta1, float beta2,
                       float eps, float decay, int step, int n) {
  const float root_correction = sqrtf(-expm1f(step * logf(beta2)));
  const float step_size = lr * root_correction / -expm1f(step * logf(beta1));
  for (int i = global_thread(); i < n; i += gridDim.x * blockDim.x) {
    const float g = grad[i];
    const float first = fmaf(beta1, m[i], fmaf(-beta1, g, g));
    const float second = fmaf(beta2, v[i], fmaf(-beta2, g * g, g * g));
    const float denominator = fmaf(eps, root_correction, sqrtf(second));
    const float ratio = fast_divide ? __fdividef(first, denominator) : first / denominator;
    m[i] = first;
    v[i] = second;
    param[i] = fmaf(-step_size, ratio, fmaf(-lr * decay, param[i], param[i]));
  }
}
