#include <math.h>

void softmax_cpu(double* y, const double* x, const int* cu_seqlens, int seqs, int max_len) {
  for (int seq = 0; seq < seqs; ++seq, y += max_len) {
    const double* row = x + cu_seqlens[seq];
    const int length = cu_seqlens[seq + 1] - cu_seqlens[seq];
    double largest = -1e300, sum = 0;
    for (int i = 0; i < length; ++i) largest = fmax(largest, row[i]);
    for (int i = 0; i < length; ++i) sum += y[i] = exp(row[i] - largest);
    for (int i = 0; i < length; ++i) y[i] /= sum;
  }
}
