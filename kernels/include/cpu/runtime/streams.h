// Streams and events. Work runs in the order of the calls, which is one of the orders that any streams allow.
#pragma once

#include "errors.h"

struct CUstream_st {
  unsigned flags;
  int priority;
};
using cudaStream_t = CUstream_st*;

constexpr unsigned cudaStreamDefault = 0, cudaStreamNonBlocking = 1;
#define cudaStreamLegacy ((cudaStream_t)1)
#define cudaStreamPerThread ((cudaStream_t)2)

namespace km::cpu {
inline bool is_created(cudaStream_t stream) { return stream && stream != cudaStreamLegacy && stream != cudaStreamPerThread; }
}  // namespace km::cpu

inline cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
  return km::cpu::answer(stream, stream ? new CUstream_st{flags, priority} : nullptr);
}
inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) { return cudaStreamCreateWithPriority(stream, flags, 0); }
inline cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, cudaStreamDefault); }

inline cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  if (!km::cpu::is_created(stream)) return km::cpu::refuse(cudaErrorInvalidResourceHandle);
  delete stream;
  return cudaSuccess;
}

inline cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return km::cpu::answer(flags, km::cpu::is_created(stream) ? stream->flags : 0);
}
inline cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  return km::cpu::answer(priority, km::cpu::is_created(stream) ? stream->priority : 0);
}
inline cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  if (least) *least = 0;
  if (greatest) *greatest = -1;
  return cudaSuccess;
}

inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
inline cudaError_t cudaStreamQuery(cudaStream_t) { return cudaSuccess; }

enum cudaStreamCaptureStatus { cudaStreamCaptureStatusNone, cudaStreamCaptureStatusActive, cudaStreamCaptureStatusInvalidated };
inline cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
  return km::cpu::answer(status, cudaStreamCaptureStatusNone);
}

using cudaHostFn_t = void (*)(void*);
using cudaStreamCallback_t = void (*)(cudaStream_t, cudaError_t, void*);

inline cudaError_t cudaLaunchHostFunc(cudaStream_t, cudaHostFn_t function, void* data) {
  function(data);
  return cudaSuccess;
}
inline cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* data, unsigned) {
  callback(stream, cudaSuccess, data);
  return cudaSuccess;
}

struct CUevent_st {
  unsigned flags;
  // It is 0 until the event is recorded.
  long long time_ns;
};
using cudaEvent_t = CUevent_st*;

constexpr unsigned cudaEventDefault = 0, cudaEventBlockingSync = 1, cudaEventDisableTiming = 2, cudaEventWaitDefault = 0;

namespace km::cpu {
inline cudaError_t check_event(cudaEvent_t event) { return event ? cudaSuccess : refuse(cudaErrorInvalidResourceHandle); }
inline bool has_time(cudaEvent_t event) { return event && event->time_ns != 0 && !(event->flags & cudaEventDisableTiming); }
}  // namespace km::cpu

inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return km::cpu::answer(event, event ? new CUevent_st{flags, 0} : nullptr);
}
inline cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned flags = cudaEventDefault) { return cudaEventCreateWithFlags(event, flags); }

inline cudaError_t cudaEventDestroy(cudaEvent_t event) {
  const cudaError_t status = km::cpu::check_event(event);
  delete event;
  return status;
}

inline cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t = nullptr) {
  if (event) event->time_ns = clock64();
  return km::cpu::check_event(event);
}
inline cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t = nullptr, unsigned = 0) { return cudaEventRecord(event); }
inline cudaError_t cudaEventSynchronize(cudaEvent_t event) { return km::cpu::check_event(event); }
inline cudaError_t cudaEventQuery(cudaEvent_t event) { return km::cpu::check_event(event); }
inline cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t event, unsigned = 0) { return km::cpu::check_event(event); }

inline cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  if (!km::cpu::has_time(start) || !km::cpu::has_time(end)) return km::cpu::refuse(cudaErrorInvalidResourceHandle);
  return km::cpu::answer(milliseconds, (end->time_ns - start->time_ns) * 1e-6f);
}
