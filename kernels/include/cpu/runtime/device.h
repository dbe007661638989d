// The emulated device. It holds 16 blocks at a time, which is the most that a cooperative launch may have.
#pragma once

#include "errors.h"

struct cudaDeviceProp {
  char name[256] = "kernmark's emulator";
  int major = 8, minor = 0;
  int multiProcessorCount = 4, maxBlocksPerMultiProcessor = 4, maxThreadsPerMultiProcessor = 2048;
  int warpSize = 32, maxThreadsPerBlock = 1024;
  int maxThreadsDim[3] = {1024, 1024, 64}, maxGridSize[3] = {0x7fffffff, 65535, 65535};
  int regsPerBlock = 65536, regsPerMultiprocessor = 65536;
  size_t sharedMemPerBlock = 48 << 10, sharedMemPerBlockOptin = 227 << 10, sharedMemPerMultiprocessor = 228 << 10;
  size_t reservedSharedMemPerBlock = 1 << 10;
  size_t totalGlobalMem = size_t(4) << 30, totalConstMem = 64 << 10, memPitch = 0x7fffffff, textureAlignment = 512;
  int l2CacheSize = 4 << 20, persistingL2CacheMaxSize = 0, accessPolicyMaxWindowSize = 0;
  int clockRate = 1000000, memoryClockRate = 1000000, memoryBusWidth = 128;
  int cooperativeLaunch = 1, concurrentKernels = 1, asyncEngineCount = 1, deviceOverlap = 1, streamPrioritiesSupported = 1;
  int unifiedAddressing = 1, managedMemory = 1, concurrentManagedAccess = 1, canMapHostMemory = 1, memoryPoolsSupported = 1;
  int clusterLaunch = 0, integrated = 0, ECCEnabled = 0, computeMode = 0, kernelExecTimeoutEnabled = 0, isMultiGpuBoard = 0;
  int pciBusID = 0, pciDeviceID = 0, pciDomainID = 0;
  // Only HIP has these.
  char gcnArchName[256] = "cpu";
  size_t maxSharedMemoryPerMultiProcessor = sharedMemPerMultiprocessor;
};

#define KM_ATTRIBUTES(X)                                                                                       \
  X(ComputeCapabilityMajor, major) X(ComputeCapabilityMinor, minor) X(MultiProcessorCount, multiProcessorCount) \
  X(MaxBlocksPerMultiprocessor, maxBlocksPerMultiProcessor) X(WarpSize, warpSize)                              \
  X(MaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor) X(MaxThreadsPerBlock, maxThreadsPerBlock)        \
  X(MaxBlockDimX, maxThreadsDim[0]) X(MaxBlockDimY, maxThreadsDim[1]) X(MaxBlockDimZ, maxThreadsDim[2])        \
  X(MaxGridDimX, maxGridSize[0]) X(MaxGridDimY, maxGridSize[1]) X(MaxGridDimZ, maxGridSize[2])                 \
  X(MaxRegistersPerBlock, regsPerBlock) X(MaxRegistersPerMultiprocessor, regsPerMultiprocessor)                \
  X(MaxSharedMemoryPerBlock, sharedMemPerBlock) X(MaxSharedMemoryPerBlockOptin, sharedMemPerBlockOptin)        \
  X(MaxSharedMemoryPerMultiprocessor, sharedMemPerMultiprocessor) X(TotalConstantMemory, totalConstMem)        \
  X(ReservedSharedMemoryPerBlock, reservedSharedMemPerBlock) X(L2CacheSize, l2CacheSize)                       \
  X(ClockRate, clockRate) X(MemoryClockRate, memoryClockRate) X(GlobalMemoryBusWidth, memoryBusWidth)          \
  X(CooperativeLaunch, cooperativeLaunch) X(ClusterLaunch, clusterLaunch) X(ComputeMode, computeMode)          \
  X(ConcurrentKernels, concurrentKernels) X(AsyncEngineCount, asyncEngineCount) X(Integrated, integrated)      \
  X(UnifiedAddressing, unifiedAddressing) X(ManagedMemory, managedMemory) X(EccEnabled, ECCEnabled)            \
  X(ConcurrentManagedAccess, concurrentManagedAccess) X(MemoryPoolsSupported, memoryPoolsSupported)

#define KM_VALUE(name, field) cudaDevAttr##name,
#define KM_CASE(name, field) case cudaDevAttr##name: return km::cpu::answer(value, int(cudaDeviceProp().field));

enum cudaDeviceAttr { KM_ATTRIBUTES(KM_VALUE) };

inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  if (device != 0) return km::cpu::refuse(cudaErrorInvalidDevice);
  switch (attribute) { KM_ATTRIBUTES(KM_CASE) }
  return km::cpu::refuse(cudaErrorInvalidValue);
}

#undef KM_ATTRIBUTES
#undef KM_VALUE
#undef KM_CASE

inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return device == 0 ? km::cpu::answer(properties, cudaDeviceProp()) : km::cpu::refuse(cudaErrorInvalidDevice);
}

inline cudaError_t cudaGetDeviceCount(int* count) { return km::cpu::answer(count, 1); }
inline cudaError_t cudaGetDevice(int* device) { return km::cpu::answer(device, 0); }
inline cudaError_t cudaRuntimeGetVersion(int* version) { return km::cpu::answer(version, CUDART_VERSION); }
inline cudaError_t cudaDriverGetVersion(int* version) { return km::cpu::answer(version, CUDART_VERSION); }

enum cudaLimit { cudaLimitStackSize, cudaLimitPrintfFifoSize, cudaLimitMallocHeapSize, cudaLimitMaxL2FetchGranularity, cudaLimitPersistingL2CacheSize };
enum cudaFuncCache { cudaFuncCachePreferNone, cudaFuncCachePreferShared, cudaFuncCachePreferL1, cudaFuncCachePreferEqual };
enum cudaSharedMemConfig { cudaSharedMemBankSizeDefault, cudaSharedMemBankSizeFourByte, cudaSharedMemBankSizeEightByte };
constexpr unsigned cudaDeviceScheduleAuto = 0, cudaDeviceScheduleSpin = 1, cudaDeviceScheduleYield = 2;
constexpr unsigned cudaDeviceScheduleBlockingSync = 4, cudaDeviceMapHost = 8;

// These change nothing that a program could see here. kernmark has already chosen the device, as it has on a GPU.
inline cudaError_t cudaSetDevice(int) { return cudaSuccess; }
inline cudaError_t cudaSetDeviceFlags(unsigned) { return cudaSuccess; }
inline cudaError_t cudaDeviceSetLimit(cudaLimit, size_t) { return cudaSuccess; }
inline cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache) { return cudaSuccess; }
inline cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig) { return cudaSuccess; }
inline cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
inline cudaError_t cudaThreadSynchronize() { return cudaSuccess; }
inline cudaError_t cudaProfilerStart() { return cudaSuccess; }
inline cudaError_t cudaProfilerStop() { return cudaSuccess; }

inline cudaError_t cudaDeviceReset() { return cudaSuccess; }
