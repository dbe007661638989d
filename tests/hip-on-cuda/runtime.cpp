// The calls of the HIP runtime that kernmark makes, on the CUDA driver. HIP took its error codes, and those of its
// enums and structures that are passed on unchanged here, from CUDA. Each handle is CUDA's own.

#include <cuda.h>

#include <cstdio>
#include <cstdlib>

#include "code_object.h"

namespace {

constexpr int VERSION = 60300000;
constexpr unsigned HOST_MAPPED_AND_COHERENT = 0x40000002, EVENT_WITHOUT_SYSTEM_FENCE = 0x20000000;
constexpr int WALL_CLOCK_RATE = 10017;

const std::map<int, CUdevice_attribute> ATTRIBUTES{
    {5, CU_DEVICE_ATTRIBUTE_CLOCK_RATE},
    {19, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE},
    {56, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK},
    {63, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
    {74, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK},
    {87, CU_DEVICE_ATTRIBUTE_WARP_SIZE},
    {89, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED},
};

// The start of `hipDeviceProp_t` as it was before ROCm 6.
struct Properties {
  char name[256];
  size_t memory;
  char unread[132];
  char target[256];
};

// The start of `hipMemAllocationProp`. CUDA's has more at its end.
struct AllocationKind {
  CUmemAllocationType type;
  CUmemAllocationHandleType handle_types;
  CUmemLocation location;

  CUmemAllocationProp whole() const { return {type, handle_types, location}; }
};

// AMD's runtime doesn't return from a kernel's fault: it says so and aborts.
int unless_faulted(CUresult result) {
  if (result != CUDA_ERROR_ILLEGAL_ADDRESS && (result < CUDA_ERROR_ASSERT || result > CUDA_ERROR_LAUNCH_FAILED)) return result;
  std::fprintf(stderr, "hip-on-cuda: a kernel faulted with CUDA's error %d\n", result);
  std::abort();
}

}  // namespace

extern "C" {

const char* hipGetErrorString(CUresult code) {
  const char* text;
  return cuGetErrorString(code, &text) ? "unknown error" : text;
}

int hipGetLastError() { return CUDA_SUCCESS; }
int hipRuntimeGetVersion(int* version) { return *version = VERSION, CUDA_SUCCESS; }

int hipGetDeviceCount(int* count) {
  if (int error = cuInit(0)) return error;
  return cuDeviceGetCount(count);
}

int hipDeviceGetPCIBusId(char* id, int length, int device) { return cuDeviceGetPCIBusId(id, length, device); }

int hipDeviceGetAttribute(int* value, int which, int device) {
  // prelude.h's clock counts nanoseconds.
  if (which == WALL_CLOCK_RATE) return *value = 1000000, CUDA_SUCCESS;
  return ATTRIBUTES.count(which) ? cuDeviceGetAttribute(value, ATTRIBUTES.at(which), device) : CUDA_ERROR_INVALID_VALUE;
}

int hipGetDeviceProperties(Properties* all, int device) {
  int major, minor;
  if (int error = cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device)) return error;
  if (int error = cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device)) return error;
  std::snprintf(all->target, sizeof all->target, "gfx0%d%d:sramecc+:xnack-", major, minor);
  if (int error = cuDeviceGetName(all->name, sizeof all->name, device)) return error;
  return cuDeviceTotalMem(&all->memory, device);
}

int hipSetDevice(int device) {
  CUcontext context;
  if (int error = cuDevicePrimaryCtxRetain(&context, device)) return error;
  return cuCtxSetCurrent(context);
}

int hipDeviceSynchronize() { return unless_faulted(cuCtxSynchronize()); }
int hipStreamCreateWithFlags(CUstream* stream, unsigned flags) { return cuStreamCreate(stream, flags); }
int hipStreamSynchronize(CUstream stream) { return unless_faulted(cuStreamSynchronize(stream)); }

int hipMemGetInfo(size_t* free, size_t* total) { return cuMemGetInfo(free, total); }
int hipMalloc(CUdeviceptr* address, size_t bytes) { return cuMemAlloc(address, bytes); }
int hipFree(CUdeviceptr address) { return cuMemFree(address); }

int hipHostMalloc(void** host, size_t bytes, unsigned flags) {
  return flags == HOST_MAPPED_AND_COHERENT ? cuMemHostAlloc(host, bytes, CU_MEMHOSTALLOC_DEVICEMAP) : CUDA_ERROR_INVALID_VALUE;
}

int hipHostGetDevicePointer(CUdeviceptr* address, void* host, unsigned flags) {
  return cuMemHostGetDevicePointer(address, host, flags);
}

int hipMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return cuMemcpyHtoDAsync(to, from, bytes, stream);
}

int hipMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return cuMemcpyDtoHAsync(to, from, bytes, stream);
}

int hipMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t count, CUstream stream) {
  return cuMemsetD8Async(to, byte, count, stream);
}

int hipMemGetAllocationGranularity(size_t* page, const AllocationKind* kind, CUmemAllocationGranularity_flags which) {
  const auto whole = kind->whole();
  return cuMemGetAllocationGranularity(page, &whole, which);
}

int hipMemAddressReserve(CUdeviceptr* start, size_t bytes, size_t alignment, CUdeviceptr hint, unsigned long long flags) {
  return cuMemAddressReserve(start, bytes, alignment, hint, flags);
}

int hipMemCreate(CUmemGenericAllocationHandle* memory, size_t bytes, const AllocationKind* kind, unsigned long long flags) {
  const auto whole = kind->whole();
  return cuMemCreate(memory, bytes, &whole, flags);
}

int hipMemMap(CUdeviceptr start, size_t bytes, size_t offset, CUmemGenericAllocationHandle memory, unsigned long long flags) {
  return cuMemMap(start, bytes, offset, memory, flags);
}

int hipMemSetAccess(CUdeviceptr start, size_t bytes, const CUmemAccessDesc* access, size_t count) {
  return cuMemSetAccess(start, bytes, access, count);
}

int hipMemUnmap(CUdeviceptr start, size_t bytes) { return cuMemUnmap(start, bytes); }
int hipMemRelease(CUmemGenericAllocationHandle memory) { return cuMemRelease(memory); }
int hipMemAddressFree(CUdeviceptr start, size_t bytes) { return cuMemAddressFree(start, bytes); }

int hipModuleLoadData(CUmodule* module, const void* image) {
  const void* cubin = code_object::unwrap(image);
  return cubin ? cuModuleLoadData(module, cubin) : CUDA_ERROR_NO_BINARY_FOR_GPU;
}

int hipModuleUnload(CUmodule module) { return cuModuleUnload(module); }
int hipModuleGetGlobal(CUdeviceptr* address, size_t* bytes, CUmodule module, const char* name) { return cuModuleGetGlobal(address, bytes, module, name); }
int hipModuleGetFunction(CUfunction* kernel, CUmodule module, const char* name) { return cuModuleGetFunction(kernel, module, name); }
int hipFuncGetAttribute(int* value, CUfunction_attribute which, CUfunction kernel) { return cuFuncGetAttribute(value, which, kernel); }

int hipModuleLaunchKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                          unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void** each, void** extra) {
  return cuLaunchKernel(kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, each, extra);
}

int hipEventCreateWithFlags(CUevent* event, unsigned flags) { return cuEventCreate(event, flags & ~EVENT_WITHOUT_SYSTEM_FENCE); }
int hipEventRecord(CUevent event, CUstream stream) { return cuEventRecord(event, stream); }
int hipEventElapsedTime(float* ms, CUevent start, CUevent end) { return cuEventElapsedTime(ms, start, end); }

int hipStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) { return cuStreamBeginCapture(stream, mode); }
int hipStreamEndCapture(CUstream stream, CUgraph* graph) { return cuStreamEndCapture(stream, graph); }
int hipGraphLaunch(CUgraphExec executable, CUstream stream) { return cuGraphLaunch(executable, stream); }
int hipGraphExecDestroy(CUgraphExec executable) { return cuGraphExecDestroy(executable); }
int hipGraphDestroy(CUgraph graph) { return cuGraphDestroy(graph); }

int hipGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long flags) {
  return cuGraphInstantiateWithFlags(executable, graph, flags);
}

}  // extern "C"
