// y = 2x. The blocks beyond those that cover x repeat the first ones, whose data has left the cache by then.
template <class T> __global__ void twice(T* y, const float* x, unsigned blocks) {
  const unsigned block = blockIdx.x < blocks ? blockIdx.x : blockIdx.x - blocks;
  for (unsigned step = 0; step < 4; step++) {
    const unsigned i = (block * 4 + step) * blockDim.x + threadIdx.x;
    y[i] = 2 * x[i];
  }
}
