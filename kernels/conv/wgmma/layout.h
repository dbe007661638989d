// The sizes of a convolution's products, and how their boxes lie in shared memory.
#pragma once

#include "../conv.h"

using km::u16;

// A chunk is 16 bytes of neighbouring elements. A box has 64 rows of 64 elements.
constexpr int CHUNK = 8, SIDE = 64, GROUP_THREADS = 128;
constexpr u32 ROW_BYTES = 128, BOX_BYTES = SIDE * ROW_BYTES;

// Each group's product has a row for each pixel of the canvas, and a column for each of the group's channels there.
// Its terms run through the taps, and for each tap through the layers: the group's channels in the image.
struct Sizes {
  u32 pixels, groups, channels, taps, layers;
  // The layers of a tap, in whole chunks.
  u32 chunks;
  // The pixels of one sample of the batch.
  u32 plane;
};

// The first pixel and channel of a tile.
struct Origin {
  u32 pixel, channel, group;
};

// The offset of an element in a box, in bytes. The chunks of a row are permuted, so that a column lies in all banks.
KM_INLINE u32 in_box(u32 row, u32 column) { return row * ROW_BYTES + (column ^ row % 8 * CHUNK) * sizeof(u16); }

// A thread's share of a box that a group of warps moves in pieces of LENGTH elements: one piece of every STEP-th row.
template <int LENGTH> struct Pieces {
  static constexpr int PER_ROW = SIDE / LENGTH, STEP = GROUP_THREADS / PER_ROW, COUNT = SIDE / STEP;

  const u32 first_row = threadIdx.x % GROUP_THREADS / PER_ROW, column = threadIdx.x % PER_ROW * LENGTH;

  KM_INLINE u32 row(int i) const { return first_row + i * STEP; }

  // The permutation repeats after 8 rows, so most offsets are a constant away from an earlier one.
  KM_INLINE u32 offset(int i) const { return in_box(first_row + i * STEP % 8, column) + i * STEP / 8 * 8 * ROW_BYTES; }
};
