// Launches from host code on the CPU: what `<<<...>>>` becomes, and what the stand-in for the runtime builds on.
#pragma once

#include <type_traits>
#include <utility>

namespace km::cpu {

// What a launcher's call provides. Outside a call nothing can be launched.
struct Host {
  int (*emulate)(void* context, const void* launch) = nullptr;
  void* context = nullptr;
  // The byte that fills new allocations, or -1.
  int poison = -1;
  void (*count_allocation)(size_t bytes) = nullptr;
  void (*count_free)(const void* address) = nullptr;
};
static Host host;

// A `cudaError_t`.
static thread_local int last_error;
constexpr int not_supported = 801;

inline int record(int status) {
  if (status != 0) last_error = status;
  return status;
}

// The host's `cpu::launcher::Request`.
struct Launch {
  void (*call)(const Thread*, const void* const* parameters);
  const void* body;
  // The kernel, if its address is known.
  const void* function;
  const char* name;
  dim3 grid, block;
  unsigned long long shared;
  // What `cudaFuncSetAttribute` has allowed, or else 0.
  unsigned long long allowed_shared;
  // Whether all blocks have to run at the same time.
  unsigned is_cooperative;
};

struct Allowance {
  const void* function;
  size_t shared;
  const Allowance* earlier;
};
static const Allowance* allowances;

// A kernel whose address isn't known gets what any kernel was allowed.
inline size_t allowed_shared(const void* function) {
  size_t most = 0;
  for (const Allowance* allowance = allowances; allowance; allowance = allowance->earlier) {
    if (allowance->function == function) return allowance->shared;
    if (!function && allowance->shared > most) most = allowance->shared;
  }
  return most;
}

inline void allow_shared(const void* function, size_t bytes) {
  if (allowed_shared(function) != bytes) allowances = new Allowance{function, bytes, allowances};
}

struct Configuration {
  const char* name;
  const void* function;
  dim3 grid, block;
  size_t shared;
  bool is_cooperative;
};

// The barrier of the grid that is running.
struct GridBarrier {
  bool is_cooperative;
  // How often a block has arrived in this launch.
  unsigned long long arrivals;
};
static GridBarrier grid_barrier;

// Runs `body` in every thread of a grid, and returns a `cudaError_t`.
template <class Body> int run_grid(const Configuration& with, const Body& body) {
  const auto call = [](const Thread* thread, const void* const* parameters) {
    enter(thread);
    (*static_cast<const Body*>(*parameters))();
  };
  const Launch launch = {call, &body, with.function, with.name, with.grid, with.block, with.shared, allowed_shared(with.function), with.is_cooperative};
  grid_barrier = {with.is_cooperative, 0};
  const int status = host.emulate ? host.emulate(host.context, &launch) : not_supported;
  grid_barrier = {};
  return record(status);
}

// A launch that lacks only its arguments. `Kernel` calls the kernel by its name, so that templates are deduced and
// default arguments apply. If the kernel is one function, its own parameters also accept such as `NULL`.
template <class Kernel, class... Parameters> struct Configured {
  Configuration configuration;
  Kernel kernel;

  template <class... Arguments> void run(const Arguments&... arguments) const {
    run_grid(configuration, [&] { kernel(arguments...); });
  }
  template <class... Arguments, std::enable_if_t<std::is_invocable_v<const Kernel&, const Arguments&...>, int> = 0>
  void operator()(Arguments... arguments) const { run(arguments...); }
  void operator()(Parameters... arguments) const { run(arguments...); }
};

template <class Kernel, class... Parameters> auto configure(const char* name, void (*function)(Parameters...), Kernel kernel) {
  return [=](dim3 grid, dim3 block, size_t shared = 0, const void* = nullptr) {
    return Configured<Kernel, Parameters...>{{name, (const void*)function, grid, block, shared, false}, kernel};
  };
}

struct Pick {
  template <class... Parameters> auto operator()(void (*function)(Parameters...)) const { return function; }
};

struct Unknown {};

// The host rewrites `k<<<grid, block>>>(arguments)` as `chevrons("k", address, kernel)(grid, block)(arguments)`.
template <class Address, class Kernel> auto chevrons(const char* name, Address address, Kernel kernel) {
  if constexpr (std::is_invocable_v<Address, Pick>) return configure(name, address(Pick()), kernel);
  else return configure(name, static_cast<void (*)(Unknown)>(nullptr), kernel);
}

// A kernel whose type has been cast away, as `cudaLaunchKernel` takes it.
struct Erased {
  const void* function;
  const char* name;
  int (*launch)(const Configuration&, void** arguments);
  const Erased* earlier;
};
static const Erased* erased_kernels;

inline const Erased* find_erased(const void* function) {
  const Erased* kernel = erased_kernels;
  while (kernel && kernel->function != function) kernel = kernel->earlier;
  return kernel;
}

template <class... Parameters, size_t... Index>
int launch_with(const Configuration& with, [[maybe_unused]] void** arguments, std::index_sequence<Index...>) {
  const auto function = (void (*)(Parameters...))with.function;
  return run_grid(with, [&] { function(parameter<Parameters>(arguments[Index])...); });
}

template <class... Parameters> void* remember(const char* name, void (*function)(Parameters...)) {
  const auto launch = [](const Configuration& with, void** arguments) {
    return launch_with<Parameters...>(with, arguments, std::index_sequence_for<Parameters...>());
  };
  if (!find_erased((void*)function)) erased_kernels = new Erased{(void*)function, name ? name : "kernel", launch, erased_kernels};
  return (void*)function;
}

// The host rewrites `(void*)k` as `Cast<void*>{"k"} ->* k`, since no other operator binds as tightly as a cast.
template <class Pointer> struct Cast {
  const char* name;

  template <class T> constexpr Pointer operator->*(T value) const { return (Pointer)value; }
  template <class... Parameters> Pointer operator->*(void (*function)(Parameters...)) const { return remember(name, function); }
};

}  // namespace km::cpu
