// Allocations. They are listed, so that a wrong free or a copy past an end is refused, as it is on a GPU.
#pragma once

#include "device.h"
#include "streams.h"

enum cudaMemoryType { cudaMemoryTypeUnregistered, cudaMemoryTypeHost, cudaMemoryTypeDevice, cudaMemoryTypeManaged };

namespace km::cpu {

struct Allocation {
  char* start;
  size_t bytes;
  cudaMemoryType type;
  Allocation* earlier;
};

// Holds the lock of the list while it lives, since a launcher may have several threads.
class Allocations {
  static inline Allocation* latest;
  static inline int is_locked;

 public:
  Allocations() { while (__sync_lock_test_and_set(&is_locked, 1)) {} }
  ~Allocations() { __sync_lock_release(&is_locked); }

  void add(char* start, size_t bytes, cudaMemoryType type) { latest = new Allocation{start, bytes, type, latest}; }

  // The link to the allocation that holds an address. It is null if there is none.
  Allocation*& find(const void* address) {
    Allocation** link = &latest;
    while (*link && uintptr_t(address) - uintptr_t((*link)->start) >= (*link)->bytes) link = &(*link)->earlier;
    return *link;
  }
};

inline cudaError_t allocate(void** address, size_t bytes, cudaMemoryType type) {
  constexpr size_t alignment = 256;
  if (!address || bytes == 0) return answer(address, nullptr);
  if (posix_memalign(address, alignment, bytes) != 0) return refuse(cudaErrorMemoryAllocation);
  Allocations().add(static_cast<char*>(*address), bytes, type);
  if (type == cudaMemoryTypeDevice && host.poison >= 0) memset(*address, host.poison, bytes);
  if (type != cudaMemoryTypeHost && host.count_allocation) host.count_allocation(bytes);
  return cudaSuccess;
}

inline cudaError_t release(void* address, bool is_on_host) {
  if (!address) return cudaSuccess;
  Allocations all;
  Allocation*& link = all.find(address);
  if (!link || link->start != address || (link->type == cudaMemoryTypeHost) != is_on_host) return refuse(cudaErrorInvalidValue);
  delete std::exchange(link, link->earlier);
  if (!is_on_host && host.count_free) host.count_free(address);
  free(address);
  return cudaSuccess;
}

// Whether so many bytes can be at an address. Only the ends of the listed allocations are known.
inline bool has_room(const void* address, size_t bytes) {
  Allocations all;
  const Allocation* found = all.find(address);
  return address && (!found || bytes <= size_t(found->start + found->bytes - static_cast<const char*>(address)));
}

}  // namespace km::cpu

constexpr unsigned cudaMemAttachGlobal = 1, cudaMemAttachHost = 2;
constexpr unsigned cudaHostAllocDefault = 0, cudaHostAllocPortable = 1, cudaHostAllocMapped = 2, cudaHostAllocWriteCombined = 4;
constexpr unsigned cudaHostRegisterDefault = 0, cudaHostRegisterPortable = 1, cudaHostRegisterMapped = 2;
constexpr int cudaCpuDeviceId = -1;

template <class T> cudaError_t cudaMalloc(T** address, size_t bytes) {
  return km::cpu::allocate((void**)address, bytes, cudaMemoryTypeDevice);
}
template <class T> cudaError_t cudaMallocAsync(T** address, size_t bytes, cudaStream_t) { return cudaMalloc(address, bytes); }
template <class T> cudaError_t cudaMallocManaged(T** address, size_t bytes, unsigned = cudaMemAttachGlobal) {
  return km::cpu::allocate((void**)address, bytes, cudaMemoryTypeManaged);
}
template <class T> cudaError_t cudaMallocHost(T** address, size_t bytes, unsigned = 0) {
  return km::cpu::allocate((void**)address, bytes, cudaMemoryTypeHost);
}
template <class T> cudaError_t cudaHostAlloc(T** address, size_t bytes, unsigned) { return cudaMallocHost(address, bytes); }

template <class T> cudaError_t cudaMallocPitch(T** address, size_t* pitch, size_t width, size_t height) {
  const size_t padded = (width + 511) / 512 * 512;
  const cudaError_t status = km::cpu::answer(pitch, padded);
  return status == cudaSuccess ? cudaMalloc(address, padded * height) : status;
}

inline cudaError_t cudaFree(void* address) { return km::cpu::release(address, false); }
inline cudaError_t cudaFreeAsync(void* address, cudaStream_t) { return cudaFree(address); }
inline cudaError_t cudaFreeHost(void* address) { return km::cpu::release(address, true); }

inline cudaError_t cudaMemGetInfo(size_t* available, size_t* total) {
  const size_t bytes = cudaDeviceProp().totalGlobalMem;
  if (available) *available = bytes;
  if (total) *total = bytes;
  return cudaSuccess;
}

struct cudaPointerAttributes {
  cudaMemoryType type;
  int device;
  void *devicePointer, *hostPointer;
};

// Memory that isn't listed counts as the device's, since kernmark's tensors are such memory.
inline cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  km::cpu::Allocations all;
  const km::cpu::Allocation* found = all.find(address);
  const cudaMemoryType type = found ? found->type : cudaMemoryTypeDevice;
  void* const pointer = const_cast<void*>(address);
  return km::cpu::answer(attributes, cudaPointerAttributes{type, 0, pointer, type == cudaMemoryTypeDevice ? nullptr : pointer});
}

enum cudaMemoryAdvise {
  cudaMemAdviseSetReadMostly = 1, cudaMemAdviseUnsetReadMostly, cudaMemAdviseSetPreferredLocation,
  cudaMemAdviseUnsetPreferredLocation, cudaMemAdviseSetAccessedBy, cudaMemAdviseUnsetAccessedBy,
};

// The host and the device have one memory.
template <class T> cudaError_t cudaHostGetDevicePointer(T** on_device, void* on_host, unsigned) {
  return km::cpu::answer(on_device, static_cast<T*>(on_host));
}
inline cudaError_t cudaHostRegister(void*, size_t, unsigned) { return cudaSuccess; }
inline cudaError_t cudaHostUnregister(void*) { return cudaSuccess; }
inline cudaError_t cudaMemPrefetchAsync(const void*, size_t, int, cudaStream_t = nullptr) { return cudaSuccess; }
inline cudaError_t cudaMemAdvise(const void*, size_t, cudaMemoryAdvise, int) { return cudaSuccess; }
