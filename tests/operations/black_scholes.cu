// The prices of European calls and puts.
#include "common.h"

__device__ double normal_cdf(double d) {
  return 0.5 * erfc(-d / sqrt(2.0));
}

__global__ void reference(CALL_TYPE* call, PUT_TYPE* put, const float* spot, const float* strike, const float* years,
                          const float* volatility, float rate, int n) {
  const int i = global_thread();
  if (i >= n) return;
  const double s = spot[i];
  const double k = strike[i];
  const double t = years[i];
  const double sigma = volatility[i];
  const double d1 = (log(s / k) + (rate + sigma * sigma / 2) * t) / (sigma * sqrt(t));
  const double d2 = d1 - sigma * sqrt(t);
  call[i] = s * normal_cdf(d1) - k * exp(-rate * t) * normal_cdf(d2);
  put[i] = k * exp(-rate * t) * normal_cdf(-d2) - s * normal_cdf(-d1);
}

enum class Cdf { erfc, erf, polynomial, mistyped_polynomial, tanh };
enum class Bug { none, drift_sign, simple_interest, year_of_360_days };

template <Cdf kind> __device__ float cdf(float d) {
  if (kind == Cdf::erfc) return 0.5f * erfcf(-d * 0.70710678f);
  if (kind == Cdf::erf) return 0.5f + 0.5f * erff(d * 0.70710678f);
  if (kind == Cdf::tanh) return 0.5f + 0.5f * tanhf(0.79788456f * (d + 0.044715f * d * d * d));
  // Abramowitz and Stegun's 26.2.17, which is within 7.5e-8.
  const float second = kind == Cdf::mistyped_polynomial ? -0.356653782f : -0.356563782f;
  const float k = __fdividef(1.0f, 1 + 0.2316419f * fabsf(d));
  const float series = k * (0.31938153f + k * (second + k * (1.781477937f + k * (-1.821255978f + k * 1.330274429f))));
  const float tail = 0.39894228f * __expf(-0.5f * d * d) * series;
  return d > 0 ? 1 - tail : tail;
}

template <Cdf kind, Bug bug>
__global__ void textbook(float* call, float* put, const float* spot, const float* strike, const float* years,
                         const float* volatility, float rate, int n) {
  const int i = global_thread();
  if (i >= n) return;
  const float t = years[i];
  const float spread = volatility[i] * sqrtf(t);
  const float half_variance = (bug == Bug::drift_sign ? -0.5f : 0.5f) * volatility[i] * volatility[i];
  if (bug == Bug::year_of_360_days) rate *= 365.0f / 360.0f;
  const float d1 = (logf(spot[i] / strike[i]) + (rate + half_variance) * t) / spread;
  const float d2 = d1 - spread;
  const float discounted = bug == Bug::simple_interest ? strike[i] / (1 + rate * t) : strike[i] * expf(-rate * t);
  call[i] = spot[i] * cdf<kind>(d1) - discounted * cdf<kind>(d2);
  put[i] = discounted * cdf<kind>(-d2) - spot[i] * cdf<kind>(-d1);
}

// Black's form in the forward price, with fast intrinsics. The put comes from put-call parity.
__global__ void parity(float* call, float* put, const float* spot, const float* strike, const float* years,
                       const float* volatility, float rate, int n) {
  for (int i = global_thread(); i < n; i += gridDim.x * blockDim.x) {
    const float discount = __expf(-rate * years[i]);
    const float forward = __fdividef(spot[i], discount);
    const float variance = volatility[i] * volatility[i] * years[i];
    const float per_spread = rsqrtf(variance);
    const float moneyness = __logf(__fdividef(forward, strike[i]));
    const float d1 = (moneyness + 0.5f * variance) * per_spread;
    const float d2 = (moneyness - 0.5f * variance) * per_spread;
    const float price = discount * (forward * cdf<Cdf::erfc>(d1) - strike[i] * cdf<Cdf::erfc>(d2));
    call[i] = price;
    put[i] = price - spot[i] + strike[i] * discount;
  }
}
