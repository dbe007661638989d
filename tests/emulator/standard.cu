// A kernel that takes the standard library for granted, in a file with host code.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math.h>
#include <math_constants.h>
#include <stdint.h>
#include <stdio.h>

#include <algorithm>
#include <cassert>
#include <cfloat>
#include <cmath>
#include <iostream>
#include <limits>
#include <type_traits>
#include <vector>

#ifdef KERNMARK_CUDA
#include <cooperative_groups.h>
#endif

static_assert(std::is_same<std::decay_t<const float&>, float>::value && std::is_same_v<std::make_unsigned_t<int>, uint32_t>);
static_assert(std::is_signed_v<int8_t> && !std::is_integral<float>::value && std::is_convertible_v<int, std::conditional_t<true, float, void>>);
static_assert(std::numeric_limits<int16_t>::min() == -32768 && std::numeric_limits<uint64_t>::max() == UINT64_MAX);
static_assert(-std::numeric_limits<float>::infinity() < -FLT_MAX && 1 + FLT_EPSILON > 1 && 1 + FLT_EPSILON / 2 == 1);
static_assert(std::clamp(7, 0, std::min(3, 5)) == 3 && sizeof(std::size_t) == 8 && INT_MIN + INT_MAX == -1);

__global__ void twice(float* y, const float* x, int64_t n) {
  assert(n > 0);
  const uint i = threadIdx.x;
  float a = std::sqrt(std::abs(x[i])) + std::pow(x[i], 2.f), b = std::isnan(a) ? NAN : std::max(a, float(M_PI) * CUDART_PI_F);
  std::swap(a, b);
  const half2 halves = __hmax2(__floats2half2_rn(a, b), __float2half2_rn(0));
  const __nv_bfloat162 others = __hfma2(__floats2bfloat162_rn(a, b), __float2bfloat162_rn(2), __float2bfloat162_rn(-INFINITY));
  atomicAdd(reinterpret_cast<half2*>(y), __hadd2(halves, halves));
  atomicAdd(reinterpret_cast<half*>(y), __low2half(halves));
  atomicAdd(reinterpret_cast<__nv_bfloat162*>(y), others);
  y[i] = __low2float(halves) + __high2float(others) + __bfloat162float(hexp(others.x));
}

int main() {
  std::vector<float> numbers(4);
  std::cout << numbers.size();
}
