// The right answer in f64, with the number of each element's terms and the sum of their magnitudes, for its bound.
#include "sparse.h"

using Wide = Number<double>;
constexpr int PARTS = 1 + COMPLEX;

// Both parts of a complex result get the size of all four real products.
KM_INLINE double size(double number) { return fabs(number); }
KM_INLINE double size(Complex<double> number) { return fabs(number.real) + fabs(number.imag); }

__global__ void begin_sums(const Sparse a, double* magnitude) {
  km::for_each_index(a.y.sizes[0] * a.vectors(), [&](i64 index) {
    const Wide kept = a.beta == 0 ? Wide(0) : Wide(a.beta) * a.y.base[index];
    a.y.base[index] = kept;
    for (int part = 0; part < PARTS; ++part) magnitude[index * PARTS + part] = size(kept);
  });
}

// A thread for each entry, so that neither a long row nor a transpose is a special case.
__global__ void add_terms(const Sparse a, double* magnitude, double* terms) {
  km::for_each_index(a.nnz(), [&](i64 index) {
    const Entry entry = a.entry(index, a.nnz());
    const i64 row = a.row_of(index), from = TRANSPOSED ? row : entry.column, to = TRANSPOSED ? entry.column : row;
    const Wide value = Wide(a.alpha) * Wide(entry.value);
    for (i64 vector = 0; vector < a.vectors(); ++vector) {
      const Wide factor = at(a.x, from, vector);
      const i64 target = &at(a.y, to, vector) - a.y.base;
      add_atomically(a.y.base + target, value * factor);
      for (int part = 0; part < PARTS; ++part) {
        atomicAdd(&magnitude[target * PARTS + part], size(value) * size(factor));
        atomicAdd(&terms[target * PARTS + part], double(PARTS));
      }
    }
  });
}
