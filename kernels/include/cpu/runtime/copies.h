// Copies and fills.
#pragma once

#include "memory.h"

enum cudaMemcpyKind { cudaMemcpyHostToHost, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice, cudaMemcpyDefault };

inline cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height, cudaMemcpyKind) {
  if (width == 0 || height == 0) return cudaSuccess;
  if (width > to_pitch || width > from_pitch) return km::cpu::refuse(cudaErrorInvalidPitchValue);
  const bool fits = km::cpu::has_room(to, (height - 1) * to_pitch + width) && km::cpu::has_room(from, (height - 1) * from_pitch + width);
  if (!fits) return km::cpu::refuse(cudaErrorInvalidValue);
  for (size_t row = 0; row < height; ++row)
    memmove(static_cast<char*>(to) + row * to_pitch, static_cast<const char*>(from) + row * from_pitch, width);
  return cudaSuccess;
}

inline cudaError_t cudaMemset2D(void* to, size_t pitch, int byte, size_t width, size_t height) {
  if (width == 0 || height == 0) return cudaSuccess;
  if (width > pitch || !km::cpu::has_room(to, (height - 1) * pitch + width)) return km::cpu::refuse(cudaErrorInvalidValue);
  for (size_t row = 0; row < height; ++row) memset(static_cast<char*>(to) + row * pitch, byte, width);
  return cudaSuccess;
}

inline cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return cudaMemcpy2D(to, bytes, from, bytes, bytes, 1, kind);
}
inline cudaError_t cudaMemset(void* to, int byte, size_t bytes) { return cudaMemset2D(to, bytes, byte, bytes, 1); }

inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t = nullptr) {
  return cudaMemcpy(to, from, bytes, kind);
}
inline cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
                                     cudaMemcpyKind kind, cudaStream_t = nullptr) {
  return cudaMemcpy2D(to, to_pitch, from, from_pitch, width, height, kind);
}
inline cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t = nullptr) { return cudaMemset(to, byte, bytes); }
inline cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int byte, size_t width, size_t height, cudaStream_t = nullptr) {
  return cudaMemset2D(to, pitch, byte, width, height);
}

namespace km::cpu {

// A variable of the device. The runtime takes the variable itself, or its address as a `const void*`.
struct Symbol {
  char* start;
  size_t bytes;

  Symbol(const void*&& address) : start((char*)address), bytes(SIZE_MAX) {}
  template <class T> Symbol(T& variable) : start((char*)&variable), bytes(sizeof variable) {}
  // Any other temporary, such as `&variable`, is no symbol on a GPU either.
  template <class T, std::enable_if_t<!std::is_reference_v<T>, int> = 0> Symbol(T&&) : start(nullptr), bytes(0) {}

  cudaError_t check(size_t count, size_t offset) const {
    if (!start) return refuse(cudaErrorInvalidSymbol);
    return offset <= bytes && count <= bytes - offset ? cudaSuccess : refuse(cudaErrorInvalidValue);
  }
};

}  // namespace km::cpu

inline cudaError_t cudaMemcpyToSymbol(km::cpu::Symbol to, const void* from, size_t bytes, size_t offset = 0,
                                      cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
  const cudaError_t status = to.check(bytes, offset);
  return status == cudaSuccess ? cudaMemcpy(to.start + offset, from, bytes, kind) : status;
}
inline cudaError_t cudaMemcpyFromSymbol(void* to, km::cpu::Symbol from, size_t bytes, size_t offset = 0,
                                        cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
  const cudaError_t status = from.check(bytes, offset);
  return status == cudaSuccess ? cudaMemcpy(to, from.start + offset, bytes, kind) : status;
}
inline cudaError_t cudaMemcpyToSymbolAsync(km::cpu::Symbol to, const void* from, size_t bytes, size_t offset = 0,
                                           cudaMemcpyKind kind = cudaMemcpyHostToDevice, cudaStream_t = nullptr) {
  return cudaMemcpyToSymbol(std::move(to), from, bytes, offset, kind);
}
inline cudaError_t cudaMemcpyFromSymbolAsync(void* to, km::cpu::Symbol from, size_t bytes, size_t offset = 0,
                                             cudaMemcpyKind kind = cudaMemcpyDeviceToHost, cudaStream_t = nullptr) {
  return cudaMemcpyFromSymbol(to, std::move(from), bytes, offset, kind);
}

inline cudaError_t cudaGetSymbolAddress(void** address, km::cpu::Symbol symbol) {
  return symbol.start ? km::cpu::answer(address, symbol.start) : km::cpu::refuse(cudaErrorInvalidSymbol);
}
template <class T> cudaError_t cudaGetSymbolSize(size_t* bytes, const T& variable) { return km::cpu::answer(bytes, sizeof variable); }
