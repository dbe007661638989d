// The part of kernmark_launcher.h for nvcc and hipcc.
//
// A launcher may use any stream. All of them wait for the host's stream before the call, and the host's stream waits
// for all of them after it. So a call is ordered like one kernel, and the timer's gate holds all of it.
#pragma once

#ifdef KERNMARK_HIP
#define KM_API(name) hip##name
#define KM_WRAP(name) __wrap_hip##name
#define KM_REAL(name) __real_hip##name
#define KM_LEGACY_STREAM nullptr
#else
#define KM_API(name) cuda##name
#define KM_WRAP(name) __wrap_cuda##name
#define KM_REAL(name) __real_cuda##name
#define KM_LEGACY_STREAM cudaStreamLegacy
#endif

namespace km::launcher {

using Status = KM_API(Error_t);
using Stream = KM_API(Stream_t);

inline void check(Call& call, const char* what, Status status) {
  if (status != KM_API(Success)) fail(call, what, KM_API(GetErrorString)(status));
}

// The legacy default stream is ordered with every blocking stream, so only the others are listed.
constexpr int max_streams = 32;
static Stream non_blocking_streams[max_streams];
static unsigned streams_replaced;
static KM_API(Event_t) begun, ended;

inline void wait_for_host(Stream stream) { (void)KM_API(StreamWaitEvent)(stream, begun, 0); }

inline void make_host_wait(const Call& call, Stream stream) {
  (void)KM_API(EventRecord)(ended, stream);
  (void)KM_API(StreamWaitEvent)(Stream(call.stream), ended, 0);
}

inline void begin(Call& call) {
  if (!begun) {
    check(call, "creating an event", KM_API(EventCreateWithFlags)(&begun, KM_API(EventDisableTiming)));
    check(call, "creating an event", KM_API(EventCreateWithFlags)(&ended, KM_API(EventDisableTiming)));
  }
  (void)KM_API(EventRecord)(begun, Stream(call.stream));
  wait_for_host(KM_LEGACY_STREAM);
  for (Stream stream : non_blocking_streams)
    if (stream) wait_for_host(stream);
  check(call, "ordering the streams", KM_API(GetLastError)());
}

inline void end(Call& call) {
  // A launch that fails says nothing otherwise.
  check(call, "a call or a launch in the launcher has failed", KM_API(GetLastError)());
  make_host_wait(call, KM_LEGACY_STREAM);
  for (Stream stream : non_blocking_streams)
    if (stream) make_host_wait(call, stream);
  check(call, "waiting for the launcher's streams", KM_API(GetLastError)());
}

// It is a blocking stream, since a launcher that takes one may still use the default stream as well.
inline Stream shared_stream(Call& call) {
  Stream& stream = *reinterpret_cast<Stream*>(call.shared_stream);
  if (!stream) check(call, "creating a stream", KM_API(StreamCreate)(&stream));
  return stream;
}

inline void forget(Stream& listed) {
  if (listed && current) make_host_wait(*current, listed);
  listed = nullptr;
}

inline Status list_stream(Status status, const Stream* stream, unsigned flags) {
  if (status != KM_API(Success) || !(flags & KM_API(StreamNonBlocking))) return status;
  if (current) wait_for_host(*stream);
  for (Stream& place : non_blocking_streams) {
    Stream free = nullptr;
    if (__atomic_compare_exchange_n(&place, &free, *stream, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) return status;
  }
  // The launcher destroys none of its streams. The first ones may be in use for good, so a later one makes room.
  Stream& place = non_blocking_streams[max_streams / 2 + streams_replaced++ % (max_streams / 2)];
  forget(place);
  place = *stream;
  return status;
}

inline Status allocated(Status status, void* const* address, size_t bytes) {
  if (status == KM_API(Success) && *address) count_allocation(bytes);
  return status;
}

// Launches a kernel that has no launcher.
inline void launch_kernel(Call& call, const void* kernel) {
  if (call.grid[0] == 0) {
    KM_API(FuncAttributes) used = {};
    check(call, "loading the kernel", KM_API(FuncGetAttributes)(&used, kernel));
    call.registers = used.numRegs;
    call.spill_bytes = used.localSizeBytes;
    call.static_shared = used.sharedSizeBytes;
    call.max_threads = used.maxThreadsPerBlock;
    if (call.shared > u32(used.maxDynamicSharedSizeBytes))
      check(call, "its shared memory", KM_API(FuncSetAttribute)(kernel, KM_API(FuncAttributeMaxDynamicSharedMemorySize), call.shared));
  } else {
    const dim3 grid(call.grid[0], call.grid[1], call.grid[2]), block(call.block[0], call.block[1], call.block[2]);
    void** parameters = const_cast<void**>(call.parameters);
#ifdef KERNMARK_HIP
    check(call, "the launch has failed", hipLaunchKernel(kernel, grid, block, parameters, call.shared, Stream(call.stream)));
#else
    cudaLaunchAttribute cluster = {};
    cluster.id = cudaLaunchAttributeClusterDimension;
    cluster.val.clusterDim = {call.cluster[0], call.cluster[1], call.cluster[2]};
    const cudaLaunchConfig_t configuration = {grid, block, call.shared, Stream(call.stream), &cluster, call.cluster[0] != 0};
    check(call, "the launch has failed", cudaLaunchKernelExC(&configuration, kernel, parameters));
#endif
  }
  // Every library shares the runtime's last error.
  (void)KM_API(GetLastError)();
}

inline void* address_of_variable(const void* variable) {
  void* address = nullptr;
  (void)KM_API(GetSymbolAddress)(&address, variable);
  return address;
}

}  // namespace km::launcher

// The linker sends the source's calls here. The list is in the host's `compile/offline/mod.rs`.
#define KM_WRAPPER(name, ...)                                  \
  extern "C" km::launcher::Status KM_REAL(name)(__VA_ARGS__); \
  extern "C" km::launcher::Status KM_WRAP(name)(__VA_ARGS__)

KM_WRAPPER(Malloc, void** address, size_t bytes) {
  const auto status = km::launcher::allocated(KM_REAL(Malloc)(address, bytes), address, bytes);
  if (status == KM_API(Success) && bytes > 0 && km::launcher::is_checking()) {
    (void)KM_API(MemsetAsync)(*address, km::launcher::poison, bytes, KM_LEGACY_STREAM);
    (void)KM_API(StreamSynchronize)(KM_LEGACY_STREAM);
  }
  return status;
}

KM_WRAPPER(MallocManaged, void** address, size_t bytes, unsigned flags) {
  return km::launcher::allocated(KM_REAL(MallocManaged)(address, bytes, flags), address, bytes);
}

KM_WRAPPER(MallocPitch, void** address, size_t* pitch, size_t width, size_t height) {
  return km::launcher::allocated(KM_REAL(MallocPitch)(address, pitch, width, height), address, width * height);
}

KM_WRAPPER(MallocAsync, void** address, size_t bytes, km::launcher::Stream stream) {
  return km::launcher::allocated(KM_REAL(MallocAsync)(address, bytes, stream), address, bytes);
}

KM_WRAPPER(Free, void* address) {
  km::launcher::count_free(address);
  return KM_REAL(Free)(address);
}

KM_WRAPPER(FreeAsync, void* address, km::launcher::Stream stream) {
  km::launcher::count_free(address);
  return KM_REAL(FreeAsync)(address, stream);
}

KM_WRAPPER(StreamCreateWithFlags, km::launcher::Stream* stream, unsigned flags) {
  return km::launcher::list_stream(KM_REAL(StreamCreateWithFlags)(stream, flags), stream, flags);
}

KM_WRAPPER(StreamCreateWithPriority, km::launcher::Stream* stream, unsigned flags, int priority) {
  return km::launcher::list_stream(KM_REAL(StreamCreateWithPriority)(stream, flags, priority), stream, flags);
}

KM_WRAPPER(StreamDestroy, km::launcher::Stream stream) {
  for (km::launcher::Stream& listed : km::launcher::non_blocking_streams)
    if (listed == stream) km::launcher::forget(listed);
  return KM_REAL(StreamDestroy)(stream);
}

// A program's own set-up often chooses device 0, and the host has already chosen.
KM_WRAPPER(SetDevice, int) { return KM_API(Success); }

// It would free the host's tensors.
KM_WRAPPER(DeviceReset) { return KM_API(DeviceSynchronize)(); }

#undef KM_WRAPPER

#define KM_EXPORT(symbol, ...) \
  KM_PUBLIC void symbol(km::launcher::Call* km_call) { km::launcher::launch_kernel(*km_call, (const void*)(__VA_ARGS__)); }
#define KM_VARIABLE(symbol, ...) \
  KM_PUBLIC void* symbol() { return km::launcher::address_of_variable((const void*)&__VA_ARGS__); }
