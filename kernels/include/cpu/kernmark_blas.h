// The one matrix product behind the stand-ins for cuBLAS and cuBLASLt. It sums in double, whatever the types.
#pragma once

#include "library_types.h"

namespace km::blas {

template <class Action> auto with_pointer(cudaDataType type, const void* data, Action action) {
  switch (type) {
    case CUDA_R_64F: return action((double*)data);
    case CUDA_R_16F: return action((f16*)data);
    case CUDA_R_16BF: return action((bf16*)data);
    case CUDA_R_8I: return action((i8*)data);
    case CUDA_R_32I: return action((i32*)data);
    default: return action((float*)data);
  }
}

template <class Value> constexpr cudaDataType type_of = same<Value, double> ? CUDA_R_64F : same<Value, f16> ? CUDA_R_16F : CUDA_R_32F;

inline double scalar(cudaDataType type, const void* data, i64 index = 0) {
  return with_pointer(type, data, [=](auto* numbers) { return double(numbers[index]); });
}

// A batch of matrices. The steps are in elements.
struct Matrix {
  const void* data;
  cudaDataType type;
  i64 row_step, column_step, batch_step;

  Matrix transposed_if(bool condition) const { return condition ? Matrix{data, type, column_step, row_step, batch_step} : *this; }
  i64 offset(i64 batch, i64 row, i64 column) const { return batch * batch_step + row * row_step + column * column_step; }
  double get(i64 batch, i64 row, i64 column) const { return scalar(type, data, offset(batch, row, column)); }
  void set(i64 batch, i64 row, i64 column, double value) const {
    with_pointer(type, data, [&](auto* numbers) { numbers[offset(batch, row, column)] = value; });
  }
};

struct Sizes {
  i64 m, n, k, batches;
};

// d = finish(alpha a b + beta c, row). With a `beta` of 0, `c` isn't read.
template <class Finish> void multiply(Sizes sizes, double alpha, Matrix a, Matrix b, double beta, Matrix c, Matrix d, Finish finish) {
  for (i64 batch = 0; batch < sizes.batches; ++batch)
    for (i64 column = 0; column < sizes.n; ++column)
      for (i64 row = 0; row < sizes.m; ++row) {
        double sum = 0;
        for (i64 inner = 0; inner < sizes.k && alpha != 0; ++inner) sum += a.get(batch, row, inner) * b.get(batch, inner, column);
        d.set(batch, row, column, finish(alpha * sum + (beta == 0 ? 0 : beta * c.get(batch, row, column)), row));
      }
}

}  // namespace km::blas
