// CUDA's vector types, with their alignments.
#pragma once

#define KM_VECTORS(name, T)                                      \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };             \
  struct name##3 { T x, y, z; };                                 \
  struct alignas(sizeof(T) > 4 ? 16 : 4 * sizeof(T)) name##4 { T x, y, z, w; }; \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }     \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

KM_VECTORS(char, signed char)
KM_VECTORS(uchar, unsigned char)
KM_VECTORS(short, short)
KM_VECTORS(ushort, unsigned short)
KM_VECTORS(int, int)
KM_VECTORS(uint, unsigned)
KM_VECTORS(longlong, long long)
KM_VECTORS(ulonglong, unsigned long long)
KM_VECTORS(float, float)
KM_VECTORS(double, double)

#undef KM_VECTORS

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 sizes) : x(sizes.x), y(sizes.y), z(sizes.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};
