// Every case sets y = 2x, for a block of 128 threads with 512 bytes of dynamic shared memory.
#pragma once

#define CASE(name) __device__ void name(float* y, const float* x, int t)

constexpr int N = 128;

struct alignas(8) Pair { float first, second; };
struct alignas(32) Eight { float values[8]; };
