// Copies the filter and the image to the workspace, with their layers last and padded with zeros to whole chunks.
#pragma once

#include "layout.h"

constexpr int PACKED_ROWS = 128, PACKED_CHUNKS = 8;

// A tensor as rows of layers. The rows run along three axes, of which the first is the fastest.
struct Rows {
  const u16* base;
  u32 sizes[3], strides[3], layer_stride;

  KM_INLINE u32 count() const { return sizes[0] * sizes[1] * sizes[2]; }

  KM_INLINE u32 offset(u32 row) const {
    const u32 outer = row / sizes[0];
    return row % sizes[0] * strides[0] + outer % sizes[1] * strides[1] + outer / sizes[1] * strides[2];
  }
};

// The packed filter is [group, channel, tap, layer].
KM_INLINE Rows filter_rows(const Conv& conv, const Sizes& sizes) {
  const auto& w = conv.w;
  const u32 channel_stride = w.strides[BACKWARD_DATA ? 1 : 0];
  const u32 group_stride = (BACKWARD_DATA ? sizes.layers : sizes.channels) * w.strides[0];
  return {reinterpret_cast<const u16*>(w.base),
          {sizes.taps, sizes.channels, sizes.groups},
          {u32(w.strides[4]), channel_stride, group_stride},
          u32(w.strides[BACKWARD_DATA ? 0 : 1])};
}

// The packed image is [sample, group, depth, height, width, layer].
KM_INLINE Rows image_rows(const Conv& conv, const Sizes& sizes) {
  const auto& image = conv.image();
  const u32 plane = image.sizes[2] * image.sizes[3] * image.sizes[4];
  return {reinterpret_cast<const u16*>(image.base),
          {plane, sizes.groups, u32(image.sizes[0])},
          {u32(image.strides[4]), sizes.layers * u32(image.strides[1]), u32(image.strides[0])},
          u32(image.strides[1])};
}

// A block transposes one tile. Neighbouring threads read neighbouring rows, and write neighbouring chunks.
KM_INLINE void pack_tile(uint4* to, const Rows& rows, const Sizes& sizes, u32 number) {
  // The padding spreads a row's chunks over all banks.
  __shared__ uint4 tile[PACKED_CHUNKS][PACKED_ROWS + 1];
  const u32 across = ceil_div(sizes.chunks, PACKED_CHUNKS);
  const u32 top = number / across * PACKED_ROWS, left = number % across * PACKED_CHUNKS;
  const u32 height = min(rows.count() - top, PACKED_ROWS), width = min(sizes.chunks - left, PACKED_CHUNKS);

  const u32 start = rows.offset(top + threadIdx.x);
#pragma unroll 2
  for (u32 chunk = 0; chunk < width && threadIdx.x < height; ++chunk) {
    struct { u16 items[CHUNK]; } elements;
#pragma unroll
    for (int i = 0; i < CHUNK; ++i) {
      const u32 layer = (left + chunk) * CHUNK + i;
      elements.items[i] = layer < sizes.layers ? __ldg(rows.base + (start + layer * rows.layer_stride)) : 0;
    }
    tile[chunk][threadIdx.x] = km::bit_cast<uint4>(elements);
  }
  __syncthreads();
  for (u32 i = threadIdx.x; i < height * width; i += PACKED_ROWS) {
    const u32 row = i / width, chunk = i % width;
    to[(top + row) * sizes.chunks + left + chunk] = tile[chunk][row];
  }
}

// The first blocks pack the filter, and the others the image, which begins `image_offset` elements into the workspace.
__global__ void __launch_bounds__(PACKED_ROWS)
    conv_pack(const Conv conv, const Sizes sizes, uint4* workspace, u32 image_offset, u32 filter_tiles) {
  if (blockIdx.x < filter_tiles) pack_tile(workspace, filter_rows(conv, sizes), sizes, blockIdx.x);
  else pack_tile(workspace + image_offset / CHUNK, image_rows(conv, sizes), sizes, blockIdx.x - filter_tiles);
}
