// Hopper's clusters, barriers and copy engine. Shared memory is addressed by 32-bit offsets.
#pragma once

#include "gemm.h"

KM_INLINE u32 shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// The same place in the shared memory of another block of the cluster.
KM_INLINE u32 in_block(u32 address, u32 rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

// All threads call both. After the second, they may use the barriers that any block started before the first.
KM_INLINE void arrive_in_cluster() {
  asm volatile("fence.mbarrier_init.release.cluster;\n barrier.cluster.arrive.relaxed;" ::: "memory");
}
KM_INLINE void await_cluster() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

// The four warps of a group call these together, to lower or raise the registers of each thread to COUNT.
template <int COUNT> KM_INLINE void give_up_registers() { asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT)); }
template <int COUNT> KM_INLINE void take_registers() { asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT)); }

// It opens once so many threads have arrived and all the bytes that it expects have landed, and then starts anew.
struct Barrier {
  km::u64 state;

  KM_INLINE void start(u32 arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals) : "memory");
  }

  KM_INLINE void arrive_and_expect(u32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(this)), "r"(bytes)
                 : "memory");
  }

  KM_INLINE void arrive_in_block(u32 rank) {
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(in_block(shared_address(this), rank)) : "memory");
  }

  // Waits for an even or an odd opening. The first is even, and an odd one counts as having come before it.
  KM_INLINE void wait(u32 parity) {
    asm volatile("{ .reg .pred open;\n"
                 "again: mbarrier.try_wait.parity.shared.b64 open, [%0], %1;\n"
                 "@!open bra again; }" ::"r"(shared_address(this)), "r"(parity) : "memory");
  }
};

// Stores a number in the cluster's first block, whose `barrier` is told of the bytes.
KM_INLINE void send_to_first(float& to, float number, Barrier& barrier) {
  asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.f32 [%0], %1, [%2];"
               ::"r"(in_block(shared_address(&to), 0)), "f"(number), "r"(in_block(shared_address(&barrier), 0))
               : "memory");
}

// Lets the copy engine see what this thread has written to shared memory.
KM_INLINE void fence_for_copies() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

KM_INLINE void prefetch(const km::TensorMap& map) { asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory"); }

// Starts to copy a box into the first BLOCKS blocks of the cluster, or with 1 into this block alone. Each one's
// `barrier` is told of the bytes. What lies outside the tensor reads as zeros.
template <int BLOCKS> KM_INLINE void load_box(u32 to, const km::TensorMap& map, int3 at, Barrier& barrier) {
#define LOAD "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
#define OPERANDS "r"(to), "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(shared_address(&barrier))
  constexpr km::u16 MASK = (1 << BLOCKS) - 1;
  if constexpr (BLOCKS == 1) asm volatile(LOAD " [%0], [%1, {%2, %3, %4}], [%5];" ::OPERANDS : "memory");
  else asm volatile(LOAD ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;" ::OPERANDS, "h"(MASK) : "memory");
#undef OPERANDS
#undef LOAD
}

// Starts to copy a box out of shared memory. What lies outside the tensor is left out.
KM_INLINE void store_box(u32 from, const km::TensorMap& map, int3 at) {
  asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%1, {%2, %3, %4}], [%0];\n"
               "cp.async.bulk.commit_group;" ::"r"(from), "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z) : "memory");
}

// Waits until this thread's stores, except the latest PENDING, have read their shared memory.
template <int PENDING> KM_INLINE void await_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}
