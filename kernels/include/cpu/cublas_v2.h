// Stands in for cuBLAS on the CPU, with plain versions of its commonest calls.
#pragma once

#include "cuda_bf16.h"
#include "cuda_fp16.h"
#include "cuda_runtime.h"
#include "kernmark_blas.h"

#define KM_STATUSES(X)                                                                           \
  X(SUCCESS, 0) X(NOT_INITIALIZED, 1) X(ALLOC_FAILED, 3) X(INVALID_VALUE, 7) X(ARCH_MISMATCH, 8) \
  X(MAPPING_ERROR, 11) X(EXECUTION_FAILED, 13) X(INTERNAL_ERROR, 14) X(NOT_SUPPORTED, 15) X(LICENSE_ERROR, 16)
#define KM_VALUE(name, code) CUBLAS_STATUS_##name = code,
#define KM_NAME(name, code) if (status == code) return "CUBLAS_STATUS_" #name;

enum cublasStatus_t { KM_STATUSES(KM_VALUE) };
inline const char* cublasGetStatusName(cublasStatus_t status) { KM_STATUSES(KM_NAME) return "an unknown status"; }
inline const char* cublasGetStatusString(cublasStatus_t status) { return cublasGetStatusName(status); }

#undef KM_STATUSES
#undef KM_VALUE
#undef KM_NAME

enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C };
enum cublasPointerMode_t { CUBLAS_POINTER_MODE_HOST, CUBLAS_POINTER_MODE_DEVICE };
enum cublasGemmAlgo_t { CUBLAS_GEMM_DEFAULT = -1, CUBLAS_GEMM_DFALT = -1, CUBLAS_GEMM_DEFAULT_TENSOR_OP = 99, CUBLAS_GEMM_DFALT_TENSOR_OP = 99 };
enum cublasMath_t {
  CUBLAS_DEFAULT_MATH, CUBLAS_TENSOR_OP_MATH, CUBLAS_PEDANTIC_MATH, CUBLAS_TF32_TENSOR_OP_MATH,
  CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16,
};
enum cublasComputeType_t {
  CUBLAS_COMPUTE_16F = 64, CUBLAS_COMPUTE_16F_PEDANTIC, CUBLAS_COMPUTE_32F = 68, CUBLAS_COMPUTE_32F_PEDANTIC, CUBLAS_COMPUTE_64F,
  CUBLAS_COMPUTE_64F_PEDANTIC, CUBLAS_COMPUTE_32I, CUBLAS_COMPUTE_32I_PEDANTIC, CUBLAS_COMPUTE_32F_FAST_16F,
  CUBLAS_COMPUTE_32F_FAST_16BF, CUBLAS_COMPUTE_32F_FAST_TF32,
};

struct cublasContext {
  cudaStream_t stream;
  cublasMath_t math;
};
using cublasHandle_t = cublasContext*;

namespace km::blas {

template <class Action> cublasStatus_t with_handle(const void* handle, Action action) {
  if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
  action();
  return CUBLAS_STATUS_SUCCESS;
}

// The type of `alpha` and `beta`. Older sources give it in place of the type of the computation.
struct ScaleType {
  cudaDataType type = CUDA_R_32F;

  ScaleType(cudaDataType type) : type(type) {}
  ScaleType(cublasComputeType_t compute) {
    if (compute == CUBLAS_COMPUTE_16F || compute == CUBLAS_COMPUTE_16F_PEDANTIC) type = CUDA_R_16F;
    if (compute == CUBLAS_COMPUTE_64F || compute == CUBLAS_COMPUTE_64F_PEDANTIC) type = CUDA_R_64F;
    if (compute == CUBLAS_COMPUTE_32I || compute == CUBLAS_COMPUTE_32I_PEDANTIC) type = CUDA_R_32I;
  }
};

// A vector as one column. With a negative step it begins at its end.
template <class Value> Matrix column(const Value* data, i64 count, i64 step) {
  return {step < 0 && count > 0 ? data - (count - 1) * step : data, type_of<Value>, step, 0, 0};
}

inline cublasStatus_t update(cublasHandle_t handle, Sizes sizes, double alpha, Matrix a, Matrix b, double beta, Matrix c) {
  return with_handle(handle, [&] { multiply(sizes, alpha, a, b, beta, c, c, [](double value, i64) { return value; }); });
}

}  // namespace km::blas

inline cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) { return km::blas::with_handle(handle, [&] { *handle = new cublasContext(); }); }
inline cublasStatus_t cublasCreate(cublasHandle_t* handle) { return cublasCreate_v2(handle); }
inline cublasStatus_t cublasDestroy(cublasHandle_t handle) { return km::blas::with_handle(handle, [&] { delete handle; }); }
inline cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) { return km::blas::with_handle(handle, [&] { handle->stream = stream; }); }
inline cublasStatus_t cublasGetStream(cublasHandle_t handle, cudaStream_t* stream) { return km::blas::with_handle(handle, [&] { *stream = handle->stream; }); }
inline cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t math) { return km::blas::with_handle(handle, [&] { handle->math = math; }); }
inline cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t* math) { return km::blas::with_handle(handle, [&] { *math = handle->math; }); }
inline cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t) { return km::blas::with_handle(handle, [] {}); }
inline cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void*, size_t) { return km::blas::with_handle(handle, [] {}); }

inline cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                                                 const void* alpha, const void* a, cudaDataType type_a, int lda, long long stride_a,
                                                 const void* b, cudaDataType type_b, int ldb, long long stride_b, const void* beta, void* c,
                                                 cudaDataType type_c, int ldc, long long stride_c, int batches, km::blas::ScaleType scale,
                                                 cublasGemmAlgo_t) {
  using namespace km::blas;
  const bool columns_fit = lda >= max(1, op_a ? k : m) && ldb >= max(1, op_b ? n : k) && ldc >= max(1, m);
  if (m < 0 || n < 0 || k < 0 || batches < 0 || !columns_fit) return CUBLAS_STATUS_INVALID_VALUE;
  return update(handle, {m, n, k, batches}, scalar(scale.type, alpha), Matrix{a, type_a, 1, lda, stride_a}.transposed_if(op_a),
                Matrix{b, type_b, 1, ldb, stride_b}.transposed_if(op_b), scalar(scale.type, beta), {c, type_c, 1, ldc, stride_c});
}

inline cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k, const void* alpha,
                                   const void* a, cudaDataType type_a, int lda, const void* b, cudaDataType type_b, int ldb, const void* beta,
                                   void* c, cudaDataType type_c, int ldc, km::blas::ScaleType scale, cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, type_a, lda, 0, b, type_b, ldb, 0, beta, c, type_c, ldc, 0, 1, scale, algorithm);
}

#define KM_GEMMS(letter, T)                                                                                                              \
  inline cublasStatus_t cublas##letter##gemmStridedBatched(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, \
      int n, int k, const T* alpha, const T* a, int lda, long long stride_a, const T* b, int ldb, long long stride_b, const T* beta,     \
      T* c, int ldc, long long stride_c, int batches) {                                                                                  \
    constexpr cudaDataType type = km::blas::type_of<T>;                                                                                  \
    return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, type, lda, stride_a, b, type, ldb, stride_b, beta, c, type, \
                                      ldc, stride_c, batches, type, CUBLAS_GEMM_DEFAULT);                                                \
  }                                                                                                                                      \
  inline cublasStatus_t cublas##letter##gemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k, \
      const T* alpha, const T* a, int lda, const T* b, int ldb, const T* beta, T* c, int ldc) {                                          \
    return cublas##letter##gemmStridedBatched(handle, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1);             \
  }
KM_GEMMS(H, __half)
KM_GEMMS(S, float)
KM_GEMMS(D, double)
#undef KM_GEMMS

// Each of these is a product with a vector or a number in place of a matrix.
#define KM_VECTOR_CALLS(letter, T)                                                                                                     \
  inline cublasStatus_t cublas##letter##gemv(cublasHandle_t handle, cublasOperation_t op, int m, int n, const T* alpha, const T* a,    \
      int lda, const T* x, int step_x, const T* beta, T* y, int step_y) {                                                              \
    using namespace km::blas;                                                                                                          \
    if (m < 0 || n < 0 || lda < max(1, m) || step_x == 0 || step_y == 0) return CUBLAS_STATUS_INVALID_VALUE;                           \
    const int rows = op ? n : m, inner = op ? m : n;                                                                                   \
    const Matrix matrix = Matrix{a, type_of<T>, 1, lda, 0}.transposed_if(op);                                                          \
    return update(handle, {rows, 1, inner, 1}, *alpha, matrix, column(x, inner, step_x), *beta, column(y, rows, step_y));              \
  }                                                                                                                                    \
  inline cublasStatus_t cublas##letter##axpy(cublasHandle_t handle, int n, const T* alpha, const T* x, int step_x, T* y, int step_y) { \
    using namespace km::blas;                                                                                                          \
    return update(handle, {n, 1, 1, 1}, 1, column(x, n, step_x), column(alpha, 1, 1), 1, column(y, n, step_y));                        \
  }                                                                                                                                    \
  inline cublasStatus_t cublas##letter##scal(cublasHandle_t handle, int n, const T* alpha, T* x, int step) {                           \
    return km::blas::update(handle, {step > 0 ? n : 0, 1, 0, 1}, 0, {}, {}, *alpha, km::blas::column(x, n, step));                     \
  }                                                                                                                                    \
  inline cublasStatus_t cublas##letter##dot(cublasHandle_t handle, int n, const T* x, int step_x, const T* y, int step_y, T* result) { \
    using namespace km::blas;                                                                                                          \
    return update(handle, {1, 1, n, 1}, 1, column(x, n, step_x).transposed_if(true), column(y, n, step_y), 0, column(result, 1, 1));   \
  }
KM_VECTOR_CALLS(S, float)
KM_VECTOR_CALLS(D, double)
#undef KM_VECTOR_CALLS
