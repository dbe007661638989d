// The runtime's errors.
#pragma once

#include "kernmark_launch.h"

#define KM_ERRORS(X)                                                                   \
  X(cudaSuccess, 0, "no error")                                                        \
  X(cudaErrorInvalidValue, 1, "invalid argument")                                      \
  X(cudaErrorMemoryAllocation, 2, "out of memory")                                     \
  X(cudaErrorInitializationError, 3, "initialization error")                           \
  X(cudaErrorCudartUnloading, 4, "driver shutting down")                               \
  X(cudaErrorInvalidConfiguration, 9, "invalid configuration argument")                \
  X(cudaErrorInvalidPitchValue, 12, "invalid pitch argument")                          \
  X(cudaErrorInvalidSymbol, 13, "invalid device symbol")                               \
  X(cudaErrorInvalidDevicePointer, 17, "invalid device pointer")                       \
  X(cudaErrorInvalidMemcpyDirection, 21, "invalid copy direction")                     \
  X(cudaErrorInsufficientDriver, 35, "the driver is too old")                          \
  X(cudaErrorInvalidDeviceFunction, 98, "invalid device function")                     \
  X(cudaErrorNoDevice, 100, "no device")                                               \
  X(cudaErrorInvalidDevice, 101, "invalid device ordinal")                             \
  X(cudaErrorNoKernelImageForDevice, 209, "no kernel image for the device")            \
  X(cudaErrorInvalidResourceHandle, 400, "invalid resource handle")                    \
  X(cudaErrorNotReady, 600, "device not ready")                                        \
  X(cudaErrorIllegalAddress, 700, "illegal memory access")                             \
  X(cudaErrorLaunchOutOfResources, 701, "too many resources requested for launch")     \
  X(cudaErrorLaunchTimeout, 702, "the launch timed out")                               \
  X(cudaErrorAssert, 710, "device-side assert triggered")                              \
  X(cudaErrorMisalignedAddress, 716, "misaligned address")                             \
  X(cudaErrorLaunchFailure, 719, "unspecified launch failure")                         \
  X(cudaErrorCooperativeLaunchTooLarge, 720, "too many blocks in cooperative launch")  \
  X(cudaErrorNotPermitted, 800, "operation not permitted")                             \
  X(cudaErrorNotSupported, 801, "operation not supported")                             \
  X(cudaErrorUnknown, 999, "unknown error")

#define KM_VALUE(name, code, text) name = code,
#define KM_NAME(name, code, text) if (error == name) return #name;
#define KM_STRING(name, code, text) if (error == name) return text;

enum cudaError { KM_ERRORS(KM_VALUE) };
using cudaError_t = cudaError;

inline const char* cudaGetErrorName(cudaError_t error) { KM_ERRORS(KM_NAME) return "unrecognized error code"; }
inline const char* cudaGetErrorString(cudaError_t error) { KM_ERRORS(KM_STRING) return "unrecognized error code"; }

#undef KM_ERRORS
#undef KM_VALUE
#undef KM_NAME
#undef KM_STRING

inline cudaError_t cudaPeekAtLastError() { return cudaError_t(km::cpu::last_error); }
inline cudaError_t cudaGetLastError() { return cudaError_t(std::exchange(km::cpu::last_error, 0)); }

namespace km::cpu {

inline cudaError_t refuse(cudaError_t error) { return cudaError_t(record(error)); }

// Stores the result of a query.
template <class T, class Value> cudaError_t answer(T* result, const Value& value) {
  if (!result) return refuse(cudaErrorInvalidValue);
  *result = value;
  return cudaSuccess;
}

}  // namespace km::cpu
