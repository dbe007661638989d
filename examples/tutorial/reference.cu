// The plain formula in f64, with one thread for each row.
__global__ void reference(double* y, const float* x, const float* gain, float eps, km::i64 cols) {
  x += blockIdx.x * cols;
  y += blockIdx.x * cols;
  double sum = 0;
  for (km::i64 i = 0; i < cols; ++i) sum += double(x[i]) * x[i];
  const double scale = 1 / sqrt(sum / cols + eps);
  for (km::i64 i = 0; i < cols; ++i) y[i] = x[i] * scale * gain[i];
}
