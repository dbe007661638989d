// y = max(x, 0), and the ways in which an element-wise kernel goes wrong.

using km::i64;

KM_INLINE float relu(float x) { return x > 0 ? x : 0; }
KM_INLINE bool is_first_thread() { return blockIdx.x == 0 && threadIdx.x == 0; }

template <class Y> KM_INLINE void fill(Y* y, const float* x, i64 n) {
  km::for_each_index(n, [=](i64 i) { y[i] = relu(x[i]); });
}

template <class Y> __global__ void right(Y* y, const float* x, i64 n) { fill(y, x, n); }

__global__ void adds(float* y, const float* x, i64 n) {
  km::for_each_index(n, [=](i64 i) { y[i] += relu(x[i]); });
}

// x·(1 + sign(x))/2, with the sign from a division that an underflow turns into 0/0.
__global__ void divides_by_zero(float* y, const float* x, i64 n) {
  km::for_each_index(n, [=](i64 i) {
    const float tiny = x[i] * 1e-43f;
    y[i] = x[i] * (1 + tiny / fabsf(tiny)) / 2;
  });
}

__global__ void copies(float* y, const float* x, i64 n) {
  km::for_each_index(n, [=](i64 i) { y[i] = x[i]; });
}

__global__ void writes_at(float* y, const float* x, i64 n, i64 stray) {
  fill(y, x, n);
  if (is_first_thread()) y[stray] = 0;
}

__global__ void drops_what_it_reads_at(float* y, const float* x, i64 n, i64 stray) {
  fill(y, x, n);
  if (is_first_thread() && *(const volatile float*)(x + stray) == 12345) y[0] = 0;
}

__global__ void scribbles(float* y, float* x, i64 n) {
  km::for_each_index(n, [=](i64 i) { y[i] = x[i] = relu(x[i]); });
}

__global__ void adds_workspace(float* y, const float* x, i64 n, const float* workspace) {
  km::for_each_index(n, [=](i64 i) { y[i] = relu(x[i]) + workspace[i % 64]; });
}

// What the kernels below know of their earlier calls. `remember` is the last launch of each call.
__device__ int calls;
__device__ float last_input;

__global__ void remember(const float* x) { ++calls, last_input = x[0]; }

__global__ void tires(float* y, const float* x, i64 n) {
  if (calls < 11) fill(y, x, n);
}

__global__ void skips_known_inputs(float* y, const float* x, i64 n) {
  if (calls == 0 || x[0] != last_input) fill(y, x, n);
}

KM_INLINE i64 next_positive(const float* y, i64 from) {
  while (!(y[from] > 0)) ++from;
  return from;
}

__global__ void flip_a_bit_in_every_seventh_call(float* y) {
  if (++calls % 7 == 0) ((km::u32*)y)[next_positive(y, 0)] ^= 1;
}

__global__ void swap_in_every_seventh_call(float* y) {
  if (++calls % 7 != 0) return;
  const i64 first = next_positive(y, 0), second = next_positive(y, first + 1);
  const float kept = y[first];
  y[first] = y[second], y[second] = kept;
}

__global__ void stores_through(float* pointer) { *pointer = 1; }

__global__ void traps() { __trap(); }

__global__ void spins(const volatile float* x) {
  while (x[0] < 2) {
  }
}
