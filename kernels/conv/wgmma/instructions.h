// The instructions behind the convolution for Hopper. Most are the GEMM's, whose A is the image and whose B the filter.
#pragma once

#define A_TYPE X_TYPE
#define B_TYPE X_TYPE
#define C_TYPE X_TYPE
#define D_TYPE X_TYPE
#define ALPHA_TYPE float
#define TRANS_A (1 - READS_PLANES)
#define TRANS_B 0

#include "../../gemm/wgmma_ptx.h"

// Starts to copy 8 or 16 aligned bytes, or to write as many zeros without reading.
template <int BYTES> KM_INLINE void copy_or_clear(u32 to, const void* from, bool clears) {
#define COPY(CACHE)                                                                        \
  asm volatile("{ .reg .pred clears; setp.ne.b32 clears, %2, 0;\n"                         \
               "cp.async." CACHE ".shared.global.L2::128B [%0], [%1], %3, clears; }"       \
               ::"r"(to), "l"(from), "r"(int(clears)), "n"(BYTES) : "memory")
  if constexpr (BYTES == 16) COPY("cg");
  else COPY("ca");
#undef COPY
}

// This thread arrives once the copies that it has started are complete.
KM_INLINE void arrive_after_copies(Barrier& barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(shared_address(&barrier)) : "memory");
}

KM_INLINE void await_all_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// Waits for the four warps of a group. Barrier 0 is that of the whole block.
KM_INLINE void sync_warp_group(int group) { asm volatile("bar.sync %0, 128;" ::"r"(1 + group) : "memory"); }

// Stores four matrices of 8 rows of 16 bytes. Lane i holds word i % 4 of row i / 4 of each, before they are transposed
// as 16-bit elements if TRANSPOSE is set. It gives the address of row i % 8 of matrix i / 8.
template <bool TRANSPOSE> KM_INLINE void store_matrices(u32 row, const u32 (&words)[4]) {
#define STORE(FORM)                                                                        \
  asm volatile("stmatrix.sync.aligned.m8n8.x4" FORM ".shared.b16 [%0], {%1, %2, %3, %4};"  \
               ::"r"(row), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]) : "memory")
  if constexpr (TRANSPOSE) STORE(".trans");
  else STORE("");
#undef STORE
}
