// The multiplication behind wgmma.h, which the four warps of a group start together and which runs in the background.
#pragma once

#include "hopper_ptx.h"

// Tells the instruction of a matrix in shared memory: rows of 128 swizzled bytes, in groups of 8 rows. Where the rows
// run across the lines, each further 64 lines begin `box_bytes` later.
KM_INLINE km::u64 describe(u32 address, u32 box_bytes) {
  constexpr km::u64 GROUP_BYTES = 8 * 128, SWIZZLE_128 = 1;
  return (address & 0x3ffff) >> 4 | box_bytes >> 4 << 16 | GROUP_BYTES >> 4 << 32 | SWIZZLE_128 << 62;
}

// The description of the same matrix, a multiple of 16 bytes further on in shared memory.
KM_INLINE km::u64 moved(km::u64 description, u32 bytes) { return description >> 32 << 32 | u32(description) + bytes / 16; }

// The instruction names each of its sums' registers.
#define REGISTERS_64 \
  "%3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, " \
  "%19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34"
#define REGISTERS_128 REGISTERS_64 ", " \
  "%35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, " \
  "%51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, %64, %65, %66"
#define REGISTERS_192 REGISTERS_128 ", " \
  "%67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, %82, " \
  "%83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, %98"
#define REGISTERS_256 REGISTERS_192 ", " \
  "%99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, %113, %114, " \
  "%115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127, %128, %129, %130"
#define FOUR(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define SIXTEEN(i) FOUR(i), FOUR(i + 4), FOUR(i + 8), FOUR(i + 12)
#define SUMS_64 SIXTEEN(0), SIXTEEN(16)
#define SUMS_128 SUMS_64, SIXTEEN(32), SIXTEEN(48)
#define SUMS_192 SUMS_128, SIXTEEN(64), SIXTEEN(80)
#define SUMS_256 SUMS_192, SIXTEEN(96), SIXTEEN(112)

// The descriptions pass as outputs only so that they come first, and have the same numbers at every width.
#define WGMMA_OF(WIDTH, DEPTH_AND_TYPES, LAST_OPERANDS)                                                           \
  asm volatile("{ .reg .pred adds; setp.ne.b32 adds, %2, 0;\n"                                                    \
               "wgmma.mma_async.sync.aligned.m64n" #WIDTH DEPTH_AND_TYPES " {" REGISTERS_##WIDTH                  \
               "}, %0, %1, adds, 1, 1" LAST_OPERANDS "; }"                                                        \
               : "+l"(left), "+l"(right), "+r"(adds), SUMS_##WIDTH)
// The last two numbers say of each operand whether its rows run across the lines.
#define WGMMA_SPELT(WIDTH, TYPE, LEFT_ACROSS, RIGHT_ALONG) \
  WGMMA_OF(WIDTH, "k16.f32." TYPE "." TYPE, ", " #LEFT_ACROSS ", 1 - " #RIGHT_ALONG)
#define WGMMA(...) WGMMA_SPELT(__VA_ARGS__)
#define FLOAT8_WGMMA_SPELT(WIDTH, LEFT, RIGHT) WGMMA_OF(WIDTH, "k32.f32." #LEFT "." #RIGHT, "")
#define FLOAT8_WGMMA(...) FLOAT8_WGMMA_SPELT(__VA_ARGS__)

// A group's 64 × TILE_M sums. Lane i of warp w holds, of each 8 right lines, those of line i % 4 * 2 and the next with
// left line 16 w + i / 4, and then with the left line 8 further on.
using Sums = float[TILE_M / 2];

// Starts the product of 64 left lines and TILE_M right lines, each 16 long. Unless it `adds`, it replaces the sums.
KM_INLINE void start_product(Sums& sums, km::u64 left, km::u64 right, int adds) {
  if constexpr (km::same<A_TYPE, km::f16>) WGMMA(TILE_M, "f16", TRANS_B, TRANS_A);
  else WGMMA(TILE_M, "bf16", TRANS_B, TRANS_A);
}

#if PART_M
using PartialSums = float[PART_M / 2];

// The same for 8-bit floats, with PART_M right lines. The lines are 32 long, and the rows run along them.
KM_INLINE void start_float8_product(PartialSums& sums, km::u64 left, km::u64 right, int adds) {
  FLOAT8_WGMMA(PART_M, LEFT_FORMAT, RIGHT_FORMAT);
}
#endif

// These two enclose a group of products.
KM_INLINE void open_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
KM_INLINE void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Waits for this warp's groups of products, except the latest PENDING.
template <int PENDING> KM_INLINE void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// Keeps the compiler from reading the sums before this point.
template <int COUNT> KM_INLINE void settle(float (&sums)[COUNT]) {
#pragma unroll
  for (float& sum : sums) asm volatile("" : "+f"(sum)::"memory");
}

// Two numbers in 16 bits each, the first in the lower half.
KM_INLINE u32 pack(float first, float second) {
  u32 word;
  if constexpr (km::same<D_TYPE, km::f16>) asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(first), "f"(second));
  else asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(first), "f"(second));
  return word;
}

// A place in a ring of STAGES buffers, and whether this is an even or an odd time round.
struct Cursor {
  u32 stage = 0, parity = 0;

  KM_INLINE void advance() {
    if (++stage == STAGES) stage = 0, parity ^= 1;
  }
};
