// Cooperative groups on the CPU: the block, the grid, and groups of a warp's lanes.
#pragma once

#include <sched.h>
#include <stdlib.h>

#include "kernmark_launch.h"

namespace km::cpu {

// The checks know a group's barrier by its line. The highest bit sets it apart from those of `__syncthreads`.
__attribute__((always_inline)) inline void synchronize_block([[maybe_unused]] unsigned line) {
#ifdef __syncthreads
  kernmark_arrive(1u << 31 | line);
#endif
  wait(block_barrier);
}

[[noreturn]] inline void misuse(const char* message) {
  fprintf(stderr, "%s\n", message);
  abort();
}

inline u64 volume(dim3 sizes) { return u64(sizes.x) * sizes.y * sizes.z; }

// One thread of each block calls this. The other blocks have cores of their own.
inline void meet_other_blocks() {
  if (!grid_barrier.is_cooperative) misuse("a grid's sync() needs a launcher that calls cudaLaunchCooperativeKernel");
  const u64 count = volume(gridDim);
  const u64 complete = (__sync_fetch_and_add(&grid_barrier.arrivals, 1) / count + 1) * count;
  while (__sync_fetch_and_add(&grid_barrier.arrivals, 0) < complete) {
    sched_yield();
    wait(spin);
  }
}

// The lanes of this warp that the block has threads for.
inline unsigned existing_lanes() {
  const u64 count = volume(blockDim) - (self->linear & ~31u);
  return count >= 32 ? ~0u : (1u << count) - 1;
}

// `mask` without its `count` lowest lanes.
inline unsigned without_lowest(unsigned mask, unsigned count) {
  for (; mask && count; --count) mask &= mask - 1;
  return mask;
}

}  // namespace km::cpu

namespace cooperative_groups {

// The block, or some lanes of a warp.
class thread_group {
 public:
  // The mask of a group of lanes, or 0 for the block.
  unsigned km_lanes;

  explicit thread_group(unsigned lanes) : km_lanes(lanes) {}
  unsigned num_threads() const { return km_lanes ? __popc(km_lanes) : km::cpu::volume(blockDim); }
  unsigned size() const { return num_threads(); }
  unsigned thread_rank() const { return km_lanes ? __popc(km_lanes & ((1u << km::cpu::lane()) - 1)) : km::cpu::self->linear; }
  __attribute__((always_inline)) void sync(unsigned line = __builtin_LINE()) const {
    if (km_lanes) __syncwarp(km_lanes);
    else km::cpu::synchronize_block(line);
  }
};

class thread_block : public thread_group {
 public:
  thread_block() : thread_group(0) {}
  static unsigned num_threads() { return km::cpu::volume(blockDim); }
  static unsigned size() { return num_threads(); }
  static unsigned thread_rank() { return km::cpu::self->linear; }
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 dim_threads() { return blockDim; }
  static dim3 group_dim() { return blockDim; }
  __attribute__((always_inline)) static void sync(unsigned line = __builtin_LINE()) { km::cpu::synchronize_block(line); }
};

class grid_group {
 public:
  static bool is_valid() { return km::cpu::grid_barrier.is_cooperative; }
  static km::u64 num_blocks() { return km::cpu::volume(gridDim); }
  static km::u64 block_rank() { return (km::u64(blockIdx.z) * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }
  static km::u64 num_threads() { return num_blocks() * thread_block::size(); }
  static km::u64 size() { return num_threads(); }
  static km::u64 thread_rank() { return block_rank() * thread_block::size() + thread_block::thread_rank(); }
  static dim3 block_index() { return blockIdx; }
  static dim3 dim_blocks() { return gridDim; }
  static dim3 group_dim() { return gridDim; }
  static dim3 dim_threads() { return {gridDim.x * blockDim.x, gridDim.y * blockDim.y, gridDim.z * blockDim.z}; }
  static dim3 thread_index() {
    return {blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y, blockIdx.z * blockDim.z + threadIdx.z};
  }
  __attribute__((always_inline)) static void sync(unsigned line = __builtin_LINE()) {
    km::cpu::synchronize_block(line);
    if (thread_block::thread_rank() == 0) km::cpu::meet_other_blocks();
    km::cpu::synchronize_block(line);
  }
};

// Any lanes of a warp. Its ranks and masks count only its own lanes.
class coalesced_group : public thread_group {
  unsigned index, count;

  unsigned packed(unsigned lanes) const {
    unsigned ranks = 0, rank = 0;
    for (unsigned rest = km_lanes; rest; rest &= rest - 1) ranks |= unsigned((lanes & rest & -rest) != 0) << rank++;
    return ranks;
  }

  // A rank outside the group gives the thread its own value.
  template <class Value> Value take(Value value, unsigned rank) const {
    const unsigned rest = km::cpu::without_lowest(km_lanes, rank < size() ? rank : thread_rank());
    return km::cpu::fold(km_lanes, rest & -rest, value, [](Value first, Value) { return first; });
  }

 public:
  explicit coalesced_group(unsigned lanes, unsigned index = 0, unsigned count = 1) : thread_group(lanes), index(index), count(count) {}
  unsigned meta_group_rank() const { return index; }
  unsigned meta_group_size() const { return count; }

  template <class Value> Value shfl(Value value, unsigned rank) const { return take(value, rank % size()); }
  template <class Value> Value shfl_up(Value value, unsigned by) const { return take(value, thread_rank() - by); }
  template <class Value> Value shfl_down(Value value, unsigned by) const { return take(value, thread_rank() + by); }
  template <class Value> Value shfl_xor(Value value, unsigned bits) const { return take(value, thread_rank() ^ bits); }

  int any(int predicate) const { return __any_sync(km_lanes, predicate); }
  int all(int predicate) const { return __all_sync(km_lanes, predicate); }
  unsigned ballot(int predicate) const { return packed(__ballot_sync(km_lanes, predicate)); }
  template <class Value> unsigned match_any(Value value) const { return packed(km::cpu::match(km_lanes, value)); }
  template <class Value> unsigned match_all(Value value, int& are_equal) const {
    are_equal = match_any(value) == packed(km_lanes);
    return are_equal ? packed(km_lanes) : 0;
  }
};

template <unsigned Size, class Parent = void> class thread_block_tile : public thread_block_tile<Size, void> {
 public:
  using thread_block_tile<Size, void>::thread_block_tile;
};

template <unsigned Size> class thread_block_tile<Size, void> : public coalesced_group {
  static_assert(Size > 0 && (Size & (Size - 1)) == 0, "a tile's size is a power of two");
  static_assert(Size <= 32, "the emulator has no tiles of more than one warp; give this kernel arch = [\"cuda\"]");

 public:
  thread_block_tile(unsigned index, unsigned count)
      : coalesced_group(~0u >> (32 - Size) << (km::cpu::lane() & -Size), index, count) {}
  static constexpr unsigned num_threads() { return Size; }
  static constexpr unsigned size() { return Size; }
  static unsigned thread_rank() { return km::cpu::lane() % Size; }
};

// Tiles of one warp need no memory.
template <unsigned MaxBlockSize = 1024> struct block_tile_memory {};

inline thread_block this_thread_block() { return {}; }
template <unsigned MaxBlockSize> thread_block this_thread_block(block_tile_memory<MaxBlockSize>&) { return {}; }
inline grid_group this_grid() { return {}; }
inline thread_block_tile<1> this_thread() { return {thread_block::thread_rank(), thread_block::size()}; }
inline coalesced_group coalesced_threads(unsigned line = __builtin_LINE()) { return coalesced_group(__activemask(line)); }

template <unsigned Size, class Parent> thread_block_tile<Size, Parent> tiled_partition(const Parent& parent) {
  return {parent.thread_rank() / Size, (parent.size() + Size - 1) / Size};
}

inline coalesced_group tiled_partition(const thread_group& parent, unsigned size) {
  if (size == 0 || size > 32 || (size & (size - 1))) km::cpu::misuse("tiled_partition needs a size of 1, 2, 4, 8, 16 or 32");
  const unsigned lanes = parent.km_lanes ? parent.km_lanes : km::cpu::existing_lanes();
  const unsigned rest = km::cpu::without_lowest(lanes, parent.thread_rank() % 32 & -size);
  return coalesced_group(rest & ~km::cpu::without_lowest(rest, size), parent.thread_rank() / size, (parent.size() + size - 1) / size);
}

template <class Label> coalesced_group labeled_partition(const coalesced_group& parent, Label label) {
  const unsigned lanes = km::cpu::match(parent.km_lanes, label) & parent.km_lanes;
  const int leader = __ffs(lanes) - 1;
  const unsigned leaders = __ballot_sync(parent.km_lanes, km::cpu::lane() == leader);
  return coalesced_group(lanes, __popc(leaders & ((1u << leader) - 1)), __popc(leaders));
}

inline coalesced_group binary_partition(const coalesced_group& parent, bool predicate) {
  return coalesced_group(km::cpu::match(parent.km_lanes, predicate) & parent.km_lanes, predicate, 2);
}

template <class Group> __attribute__((always_inline)) inline void sync(const Group& group, unsigned line = __builtin_LINE()) { group.sync(line); }
template <class Group> __attribute__((always_inline)) inline void synchronize(const Group& group, unsigned line = __builtin_LINE()) { group.sync(line); }
template <class Group> auto thread_rank(const Group& group) { return group.thread_rank(); }
template <class Group> auto group_size(const Group& group) { return group.size(); }

template <class Group, class Function, class... Arguments> void invoke_one(const Group& group, Function&& function, Arguments&&... arguments) {
  if (group.thread_rank() == 0) function(std::forward<Arguments>(arguments)...);
}

template <class Function, class... Arguments> auto invoke_one_broadcast(const coalesced_group& group, Function&& function, Arguments&&... arguments) {
  using Result = std::decay_t<decltype(function(std::forward<Arguments>(arguments)...))>;
  return group.shfl(group.thread_rank() == 0 ? function(std::forward<Arguments>(arguments)...) : Result(), 0);
}

}  // namespace cooperative_groups
