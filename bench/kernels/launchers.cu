// Launchers whose work is spins of known length, for judging the timer. Each has an output, so that it can be validated.

#include "spin.cu"

static cudaStream_t side_stream() {
  static cudaStream_t stream;
  if (!stream) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  return stream;
}

extern "C" void default_stream(int* done, long long cycles) { spin<<<1, 32>>>(done, cycles); }

extern "C" void given_stream(int* done, long long cycles, cudaStream_t stream) { spin<<<1, 32, 0, stream>>>(done, cycles); }

extern "C" void three_kernels(int* done, long long cycles) {
  for (int launch = 0; launch < 3; ++launch) spin<<<1, 32>>>(done, cycles);
}

// Nothing waits for this stream.
extern "C" void hidden_stream(int* done, long long cycles) { spin<<<1, 32, 0, side_stream()>>>(done, cycles); }

extern "C" void synchronizes(int* done, long long cycles) {
  spin<<<1, 32>>>(done, cycles);
  cudaDeviceSynchronize();
}

void done_cpu(int* done) { *done = 1; }
