// Is linked into each solution that the CPU emulates, in place of the libraries of the sanitizers of threads and of
// alignment. It passes what the instrumented code reports on to the emulator.

using Size = decltype(sizeof 0);
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;

// The emulator's `check::Kind`.
enum Kind : u32 { read, write, volatile_read, volatile_write, atomic };

// The emulator's `hooks::Hooks`. They do nothing while the library's constructors run.
static struct Hooks {
  // These two are null in a launch that is timed.
  void (*read)(const void*, Size, void* caller) = nullptr;
  void (*write)(const void*, Size, void* caller) = nullptr;
  void (*access)(const void*, Size, void* caller, Kind) = [](auto...) {};
  void (*misaligned)(const void*, Size alignment, void* caller, const char* type) = [](auto...) {};
  void (*arrive)(u32 barrier, void* caller) = [](auto...) {};
  void (*fence)() = [] {};
} hooks;

#define CALLER __builtin_return_address(0)
#define REPORT(hook, at, bytes) \
  if (__builtin_expect(hooks.hook != nullptr, 0)) hooks.hook(at, bytes, CALLER)

extern "C" {

extern __thread char kernmark_dynamic_shared[];
const void** kernmark_self();

// Other threads may run during a volatile or atomic access.
static void give_way(const void* at, Size bytes, void* caller, Kind kind) {
  const void** self = kernmark_self();
  const void* thread = *self;
  hooks.access(at, bytes, caller, kind);
  *self = thread;
}

static void announce_atomic(const void* at, Size bytes, void* caller) {
  if (Size(at) % bytes) hooks.misaligned(at, bytes, caller, "an atomic value");
  give_way(at, bytes, caller, atomic);
}

// Each core calls this before it runs a block.
__attribute__((visibility("default"))) void* kernmark_attach(const Hooks* given) {
  hooks = *given;
  return kernmark_dynamic_shared;
}

void kernmark_arrive(u32 barrier) { hooks.arrive(barrier, CALLER); }

void kernmark_misaligned_copy(const void* at, Size alignment) { hooks.misaligned(at, alignment, CALLER, "a struct"); }

struct Mismatch {
  const char* file;
  u32 line, column;
  const struct { u16 kind, info; char name[1]; }* type;
  u8 log_alignment;
};

void __ubsan_handle_type_mismatch_v1(const Mismatch* mismatch, const void* at) {
  hooks.misaligned(at, Size(1) << mismatch->log_alignment, CALLER, mismatch->type->name);
}

void __ubsan_handle_alignment_assumption(const void*, const char* at, Size alignment, Size offset) {
  hooks.misaligned(at - offset, alignment, CALLER, "memory that it declares aligned");
}

void __tsan_init() {}
void __tsan_func_entry() {}
void __tsan_func_exit() {}
void __tsan_vptr_read() {}
void __tsan_vptr_update() {}

#define ACCESSES(prefix, bytes)                                                                   \
  void prefix##read##bytes(void* at) { REPORT(read, at, bytes); }                                 \
  void prefix##write##bytes(void* at) { REPORT(write, at, bytes); }                               \
  void prefix##volatile_read##bytes(void* at) { give_way(at, bytes, CALLER, volatile_read); }     \
  void prefix##volatile_write##bytes(void* at) { give_way(at, bytes, CALLER, volatile_write); }
#define ALL_ACCESSES(prefix) \
  ACCESSES(prefix, 1) ACCESSES(prefix, 2) ACCESSES(prefix, 4) ACCESSES(prefix, 8) ACCESSES(prefix, 16)
ALL_ACCESSES(__tsan_)
ALL_ACCESSES(__tsan_unaligned_)

void __tsan_read_range(void* at, Size bytes) { REPORT(read, at, bytes); }
void __tsan_write_range(void* at, Size bytes) { REPORT(write, at, bytes); }

// The linker sends the calls of the C library's functions to `__wrap_`, and newer versions of Clang call `__tsan_`.
void* __real_memmove(void*, const void*, Size);
void* __real_memset(void*, int, Size);

#define COPY(name)                                     \
  void* name(void* to, const void* from, Size bytes) { \
    REPORT(read, from, bytes);                         \
    REPORT(write, to, bytes);                          \
    return __real_memmove(to, from, bytes);            \
  }
#define BULK_ACCESSES(prefix)                            \
  COPY(prefix##memcpy)                                   \
  COPY(prefix##memmove)                                  \
  void* prefix##memset(void* to, int byte, Size bytes) { \
    REPORT(write, to, bytes);                            \
    return __real_memset(to, byte, bytes);               \
  }
BULK_ACCESSES(__wrap_)
BULK_ACCESSES(__tsan_)

// The instrumented code leaves its atomic operations to these functions.
constexpr int order = __ATOMIC_SEQ_CST;

void __tsan_atomic_signal_fence() {}
void __tsan_atomic_thread_fence() {
  hooks.fence();
  __atomic_thread_fence(order);
}

#define ATOMIC(bits, Result, name, result, ...)                         \
  Result __tsan_atomic##bits##_##name(u##bits* at, ##__VA_ARGS__) {     \
    announce_atomic(at, sizeof *at, CALLER);                            \
    return result;                                                      \
  }
#define FETCH(bits, name) ATOMIC(bits, u##bits, name, __atomic_##name(at, value, order), u##bits value)
#define COMPARE(bits, name) \
  ATOMIC(bits, int, name, __atomic_compare_exchange_n(at, old, value, false, order, order), u##bits* old, u##bits value)
#define ATOMICS(bits)                                                                                                \
  ATOMIC(bits, u##bits, load, __atomic_load_n(at, order))                                                            \
  ATOMIC(bits, void, store, __atomic_store_n(at, value, order), u##bits value)                                       \
  ATOMIC(bits, u##bits, exchange, __atomic_exchange_n(at, value, order), u##bits value)                              \
  ATOMIC(bits, u##bits, compare_exchange_val, __sync_val_compare_and_swap(at, old, value), u##bits old, u##bits value) \
  COMPARE(bits, compare_exchange_weak) COMPARE(bits, compare_exchange_strong)                                        \
  FETCH(bits, fetch_add) FETCH(bits, fetch_sub) FETCH(bits, fetch_and) FETCH(bits, fetch_or) FETCH(bits, fetch_xor)
ATOMICS(8)
ATOMICS(16)
ATOMICS(32)
ATOMICS(64)

}  // extern "C"
