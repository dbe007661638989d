// Stands in for cuBLASLt on the CPU: `cublasLtMatmul` with batches, a bias, ReLU and GELU.
#pragma once

#include "cublas_v2.h"

enum cublasLtEpilogue_t {
  CUBLASLT_EPILOGUE_DEFAULT = 1, CUBLASLT_EPILOGUE_RELU = 2, CUBLASLT_EPILOGUE_BIAS = 4, CUBLASLT_EPILOGUE_RELU_BIAS = 6,
  CUBLASLT_EPILOGUE_GELU = 32, CUBLASLT_EPILOGUE_GELU_BIAS = 36,
};
enum cublasLtOrder_t { CUBLASLT_ORDER_COL, CUBLASLT_ORDER_ROW };

enum cublasLtMatmulDescAttributes_t {
  CUBLASLT_MATMUL_DESC_SCALE_TYPE, CUBLASLT_MATMUL_DESC_TRANSA, CUBLASLT_MATMUL_DESC_TRANSB, CUBLASLT_MATMUL_DESC_EPILOGUE,
  CUBLASLT_MATMUL_DESC_BIAS_POINTER, CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE,
};
enum cublasLtMatrixLayoutAttribute_t { CUBLASLT_MATRIX_LAYOUT_ORDER, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET };
enum cublasLtMatmulPreferenceAttributes_t { CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES };

namespace km::blas {

struct Product {
  cudaDataType scale_type;
  int op_a = CUBLAS_OP_N, op_b = CUBLAS_OP_N, epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;
  // With -1 the bias has the type of the result.
  int bias_type = -1;

  double finish(double value, i64 row, cudaDataType result_type) const {
    if (epilogue & CUBLASLT_EPILOGUE_BIAS) value += scalar(bias_type < 0 ? result_type : cudaDataType(bias_type), bias, row);
    if (epilogue & CUBLASLT_EPILOGUE_RELU) return fmax(value, 0);
    if (epilogue & CUBLASLT_EPILOGUE_GELU) return value / 2 * (1 + tanh(sqrt(M_2_PI) * (value + 0.044715 * value * value * value)));
    return value;
  }
};

struct Layout {
  cudaDataType type;
  i64 rows, columns, leading;
  int order = CUBLASLT_ORDER_COL, batches = 1;
  i64 batch_step = 0;

  Matrix at(const void* data) const { return Matrix{data, type, 1, leading, batch_step}.transposed_if(order == CUBLASLT_ORDER_ROW); }
  bool is(i64 height, i64 width, bool is_transposed = false) const {
    const bool fits = leading >= (order == CUBLASLT_ORDER_ROW ? columns : rows);
    return fits && rows == (is_transposed ? width : height) && columns == (is_transposed ? height : width);
  }
};

struct Preference {
  u64 workspace_bytes;
};

template <class Value> cublasStatus_t set(Value& field, const void* value, size_t bytes) {
  if (!value || bytes != sizeof field) return CUBLAS_STATUS_INVALID_VALUE;
  memcpy(&field, value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

template <class Value> cublasStatus_t create(Value** handle, Value value) { return with_handle(handle, [&] { *handle = new Value(value); }); }

template <class Value> cublasStatus_t destroy(Value* handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace km::blas

struct cublasLtContext {};
using cublasLtHandle_t = cublasLtContext*;
using cublasLtMatmulDesc_t = km::blas::Product*;
using cublasLtMatrixLayout_t = km::blas::Layout*;
using cublasLtMatmulPreference_t = km::blas::Preference*;

struct cublasLtMatmulAlgo_t {};
struct cublasLtMatmulHeuristicResult_t {
  cublasLtMatmulAlgo_t algo;
  size_t workspaceSize;
  cublasStatus_t state;
  float wavesCount;
};

inline cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) { return km::blas::create(handle, {}); }
inline cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) { return km::blas::create(preference, {}); }
inline cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* product, cublasComputeType_t, cudaDataType scale_type) {
  return km::blas::create(product, {scale_type});
}
inline cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type, km::i64 rows, km::i64 columns, km::i64 leading) {
  return km::blas::create(layout, {type, rows, columns, leading});
}

inline cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) { return km::blas::destroy(handle); }
inline cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) { return km::blas::destroy(preference); }
inline cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t product) { return km::blas::destroy(product); }
inline cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) { return km::blas::destroy(layout); }

inline cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t product, cublasLtMatmulDescAttributes_t attribute, const void* value, size_t bytes) {
  switch (attribute) {
    case CUBLASLT_MATMUL_DESC_SCALE_TYPE: return km::blas::set(product->scale_type, value, bytes);
    case CUBLASLT_MATMUL_DESC_TRANSA: return km::blas::set(product->op_a, value, bytes);
    case CUBLASLT_MATMUL_DESC_TRANSB: return km::blas::set(product->op_b, value, bytes);
    case CUBLASLT_MATMUL_DESC_EPILOGUE: return km::blas::set(product->epilogue, value, bytes);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER: return km::blas::set(product->bias, value, bytes);
    case CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE: return km::blas::set(product->bias_type, value, bytes);
  }
  return CUBLAS_STATUS_INVALID_VALUE;
}

inline cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t attribute, const void* value, size_t bytes) {
  switch (attribute) {
    case CUBLASLT_MATRIX_LAYOUT_ORDER: return km::blas::set(layout->order, value, bytes);
    case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT: return km::blas::set(layout->batches, value, bytes);
    case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET: return km::blas::set(layout->batch_step, value, bytes);
  }
  return CUBLAS_STATUS_INVALID_VALUE;
}

inline cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference, cublasLtMatmulPreferenceAttributes_t,
                                                           const void* value, size_t bytes) {
  return km::blas::set(preference->workspace_bytes, value, bytes);
}

inline cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t, cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                                     cublasLtMatrixLayout_t, cublasLtMatrixLayout_t, cublasLtMatmulPreference_t, int wanted,
                                                     cublasLtMatmulHeuristicResult_t* results, int* found) {
  if (wanted < 1) return CUBLAS_STATUS_INVALID_VALUE;
  return km::blas::with_handle(handle, [&] {
    results[0] = {{}, 0, CUBLAS_STATUS_SUCCESS, 1};
    *found = 1;
  });
}

inline cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t product, const void* alpha, const void* a,
                                     cublasLtMatrixLayout_t layout_a, const void* b, cublasLtMatrixLayout_t layout_b, const void* beta,
                                     const void* c, cublasLtMatrixLayout_t layout_c, void* d, cublasLtMatrixLayout_t layout_d,
                                     const cublasLtMatmulAlgo_t*, void*, size_t, cudaStream_t) {
  const km::i64 m = layout_d->rows, n = layout_d->columns, k = product->op_a ? layout_a->rows : layout_a->columns;
  const bool shapes_fit = layout_a->is(m, k, product->op_a) && layout_b->is(k, n, product->op_b) && layout_c->is(m, n) && layout_d->is(m, n);
  if (!shapes_fit || (product->epilogue & CUBLASLT_EPILOGUE_BIAS && !product->bias)) return CUBLAS_STATUS_INVALID_VALUE;
  return km::blas::with_handle(handle, [&] {
    km::blas::multiply({m, n, k, layout_d->batches}, km::blas::scalar(product->scale_type, alpha), layout_a->at(a).transposed_if(product->op_a),
                       layout_b->at(b).transposed_if(product->op_b), km::blas::scalar(product->scale_type, beta), layout_c->at(c),
                       layout_d->at(d), [&](double value, km::i64 row) { return product->finish(value, row, layout_d->type); });
  });
}
