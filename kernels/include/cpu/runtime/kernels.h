// Kernels' attributes, their occupancy, and the launches that are calls.
#pragma once

#include "device.h"
#include "streams.h"

namespace km::cpu {

// A kernel, with its type or as a bare address.
struct Function {
  const void* address;

  Function(const void* address) : address(address) {}
  template <class... Parameters> Function(void (*function)(Parameters...)) : address(remember(nullptr, function)) {}
};

inline cudaError_t launch_erased(Function function, dim3 grid, dim3 block, void** arguments, size_t shared, bool is_cooperative) {
  const Erased* kernel = find_erased(function.address);
  if (!kernel) return refuse(cudaErrorInvalidDeviceFunction);
  return cudaError_t(kernel->launch({kernel->name, function.address, grid, block, shared, is_cooperative}, arguments));
}

}  // namespace km::cpu

enum cudaFuncAttribute {
  cudaFuncAttributeMaxDynamicSharedMemorySize = 8,
  cudaFuncAttributePreferredSharedMemoryCarveout,
  cudaFuncAttributeNonPortableClusterSizeAllowed = 14,
};
enum cudaSharedCarveout { cudaSharedmemCarveoutDefault = -1, cudaSharedmemCarveoutMaxL1 = 0, cudaSharedmemCarveoutMaxShared = 100 };

struct cudaFuncAttributes {
  size_t sharedSizeBytes = 0, constSizeBytes = 0, localSizeBytes = 0;
  int maxThreadsPerBlock = 1024, numRegs = 32, ptxVersion = 80, binaryVersion = 80, cacheModeCA = 0;
  int maxDynamicSharedSizeBytes = 48 << 10, preferredShmemCarveout = cudaSharedmemCarveoutDefault;
};

inline cudaError_t cudaFuncSetAttribute(km::cpu::Function function, cudaFuncAttribute attribute, int value) {
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  if (size_t(value) > cudaDeviceProp().sharedMemPerBlockOptin) return km::cpu::refuse(cudaErrorInvalidValue);
  km::cpu::allow_shared(function.address, value);
  return cudaSuccess;
}

inline cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, km::cpu::Function function) {
  cudaFuncAttributes found;
  if (const size_t allowed = km::cpu::allowed_shared(function.address)) found.maxDynamicSharedSizeBytes = allowed;
  return km::cpu::answer(attributes, found);
}

inline cudaError_t cudaFuncSetCacheConfig(km::cpu::Function, cudaFuncCache) { return cudaSuccess; }
inline cudaError_t cudaFuncSetSharedMemConfig(km::cpu::Function, cudaSharedMemConfig) { return cudaSuccess; }

constexpr unsigned cudaOccupancyDefault = 0;

inline cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, km::cpu::Function, int threads, size_t shared) {
  const cudaDeviceProp device;
  if (threads <= 0) return km::cpu::refuse(cudaErrorInvalidValue);
  const int by_threads = threads > device.maxThreadsPerBlock ? 0 : device.maxThreadsPerMultiProcessor / threads;
  const int by_shared = device.sharedMemPerMultiprocessor / (shared + device.reservedSharedMemPerBlock);
  return km::cpu::answer(blocks, min(device.maxBlocksPerMultiProcessor, min(by_threads, by_shared)));
}

inline cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, km::cpu::Function function, int threads,
                                                                          size_t shared, unsigned) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared);
}

// As on a GPU, the answer is the largest block among those that keep the most threads busy.
template <class Shared>
cudaError_t cudaOccupancyMaxPotentialBlockSizeVariableSMem(int* grid, int* block, km::cpu::Function function, Shared shared_of, int limit = 0) {
  const cudaDeviceProp device;
  if (!grid || !block) return km::cpu::refuse(cudaErrorInvalidValue);
  *grid = *block = 0;
  const int largest = limit > 0 ? min(limit, device.maxThreadsPerBlock) : device.maxThreadsPerBlock;
  for (int threads = largest; threads > 0; threads = (threads - 1) / warpSize * warpSize) {
    int blocks = 0;
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, threads, shared_of(threads));
    blocks *= device.multiProcessorCount;
    if (blocks * threads > *grid * *block) *grid = blocks, *block = threads;
  }
  return cudaSuccess;
}

inline cudaError_t cudaOccupancyMaxPotentialBlockSize(int* grid, int* block, km::cpu::Function function, size_t shared = 0, int limit = 0) {
  return cudaOccupancyMaxPotentialBlockSizeVariableSMem(grid, block, function, [=](int) { return shared; }, limit);
}

inline cudaError_t cudaLaunchKernel(km::cpu::Function function, dim3 grid, dim3 block, void** arguments, size_t shared = 0,
                                    cudaStream_t = nullptr) {
  return km::cpu::launch_erased(function, grid, block, arguments, shared, false);
}

inline cudaError_t cudaLaunchCooperativeKernel(km::cpu::Function function, dim3 grid, dim3 block, void** arguments, size_t shared = 0,
                                               cudaStream_t = nullptr) {
  return km::cpu::launch_erased(function, grid, block, arguments, shared, true);
}

enum cudaLaunchAttributeID {
  cudaLaunchAttributeIgnore = 0,
  cudaLaunchAttributeCooperative = 2,
  cudaLaunchAttributeClusterDimension = 4,
  cudaLaunchAttributeProgrammaticStreamSerialization = 6,
  cudaLaunchAttributePriority = 8,
};

union cudaLaunchAttributeValue {
  char pad[64];
  int cooperative, programmaticStreamSerializationAllowed, priority;
  uint3 clusterDim;
};

struct cudaLaunchAttribute {
  cudaLaunchAttributeID id;
  cudaLaunchAttributeValue val;
};

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
  cudaLaunchAttribute* attrs;
  unsigned numAttrs;
};

inline cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* with, km::cpu::Function function, void** arguments) {
  bool is_cooperative = false;
  for (unsigned index = 0; index < with->numAttrs; ++index) {
    const auto& [id, value] = with->attrs[index];
    if (id == cudaLaunchAttributeCooperative) is_cooperative = value.cooperative;
    // A kernel that uses its cluster doesn't compile here, so only the cluster's shape is left to check.
    if (id == cudaLaunchAttributeClusterDimension) {
      const uint3 cluster = value.clusterDim;
      const bool is_empty = cluster.x == 0 || cluster.y == 0 || cluster.z == 0;
      if (is_empty || with->gridDim.x % cluster.x || with->gridDim.y % cluster.y || with->gridDim.z % cluster.z)
        return km::cpu::refuse(cudaErrorInvalidConfiguration);
    }
  }
  return km::cpu::launch_erased(function, with->gridDim, with->blockDim, arguments, with->dynamicSmemBytes, is_cooperative);
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* with, void (*function)(Parameters...), Arguments&&... arguments) {
  return [&](Parameters... converted) {
    void* addresses[] = {(void*)&converted..., nullptr};
    return cudaLaunchKernelExC(with, function, addresses);
  }(std::forward<Arguments>(arguments)...);
}

// The kernel before has always ended.
inline void cudaGridDependencySynchronize() {}
inline void cudaTriggerProgrammaticLaunchCompletion() {}
