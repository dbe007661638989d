// The two ways in which a group of warps gathers a tile's part of the image, 64 terms in each step.
#pragma once

#include "instructions.h"
#include "layout.h"

constexpr int IMAGE_BOXES = TILE_M / SIDE;

#if LARGE_FILTER
using Mask = km::u64;
#else
using Mask = u32;
#endif

// The image where the gather reads it. The strides are in elements.
struct Image {
  const u16* base;
  u32 sample_stride, group_stride, layer_stride, strides[3];

  static KM_INLINE Image in_place(const Conv& conv, const Sizes& sizes) {
    const i64* strides = conv.image().strides;
    return {reinterpret_cast<const u16*>(conv.image().base),
            u32(strides[0]),
            sizes.layers * u32(strides[1]),
            u32(strides[1]),
            {u32(strides[2]), u32(strides[3]), u32(strides[4])}};
  }

  static KM_INLINE Image packed(const Conv& conv, const Sizes& sizes, const u16* base) {
    const u32 pixel = sizes.chunks * CHUNK;
    const u32 row = pixel * conv.image().sizes[4];
    const u32 slice = row * conv.image().sizes[3];
    const u32 group = slice * conv.image().sizes[2];
    return {base, group * sizes.groups, group, 1, {slice, row, pixel}};
  }
};

// For an image whose layers come last. A row of a box has one pixel's terms.
struct WindowGather {
  static constexpr int ROWS = IMAGE_BOXES * Pieces<CHUNK>::COUNT;
  // The bit of the taps that lie past the filter's end.
  static constexpr Mask PAST_THE_END = ~(~Mask(0) >> 1);

  // A pixel's or a tap's share of an offset in the image, which may wrap. The mask has a bit for each index along each
  // of the filter's axes. A tap sets its own, and a pixel those at which it finds no element.
  struct Part {
    u32 offset;
    Mask mask;

    KM_INLINE Part of_lane(int lane) const { return {__shfl_sync(~0u, offset, lane), __shfl_sync(~0u, mask, lane)}; }
  };

  const Conv& conv;
  const Sizes& sizes;
  const Image image;
  const Pieces<CHUNK> pieces;
  Part pixels[ROWS], taps;

  // In a data gradient, tap t takes x[i] to y[(i + pad - t · dilation) / stride], where that is a whole number. The two
  // shares then have the same remainder, so each can be divided alone.
  KM_INLINE Part pixel_at(u32 pixel) const {
    Part part = {0, pixel < sizes.pixels ? PAST_THE_END : ~Mask(0)};
    Mask bit = 1;
#pragma unroll
    for (int axis = 2; axis >= FIRST_AXIS; --axis) {
      const u32 pad = conv.pad[axis], stride = conv.stride[axis], dilation = conv.dilation[axis];
      const u32 size = conv.canvas().sizes[2 + axis], image_size = conv.image().sizes[2 + axis];
      const u32 start = BACKWARD_DATA ? pixel % size + pad : pixel % size * stride - pad;
      pixel /= size;
      part.offset += (BACKWARD_DATA ? start / stride : start) * image.strides[axis];
#pragma unroll 1
      for (u32 tap = 0; tap < u32(conv.w.sizes[2 + axis]); ++tap, bit *= 2) {
        const u32 at = BACKWARD_DATA ? start - tap * dilation : start + tap * dilation;
        const bool is_inside = BACKWARD_DATA ? at < image_size * stride && at % stride == 0 : at < image_size;
        if (!is_inside) part.mask |= bit;
      }
    }
    part.offset += pixel * image.sample_stride;
    return part;
  }

  // The tap that has this chunk of the terms.
  KM_INLINE Part tap_at(u32 chunk) const {
    u32 tap = chunk / sizes.chunks;
    Part part = {chunk % sizes.chunks * CHUNK, tap < sizes.taps ? 0 : PAST_THE_END};
    Mask bit = 1;
#pragma unroll
    for (int axis = 2; axis >= FIRST_AXIS; --axis) {
      const u32 size = conv.w.sizes[2 + axis], reach = tap % size * u32(conv.dilation[axis]);
      part.offset += (BACKWARD_DATA ? -(reach / u32(conv.stride[axis])) : reach) * image.strides[axis];
      part.mask |= bit << tap % size;
      bit <<= size;
      tap /= size;
    }
    return part;
  }

  // The eight lanes that copy the same rows share the divisions.
  KM_INLINE void start(Origin origin) {
#pragma unroll
    for (int first = 0; first < ROWS; first += 8) {
      Part own = pixel_at(origin.pixel + pieces.row(first + threadIdx.x % 8));
      own.offset += origin.group * image.group_stride;
#pragma unroll
      for (int i = 0; i < 8 && first + i < ROWS; ++i) pixels[first + i] = own.of_lane(threadIdx.x % 32 / 8 * 8 + i);
    }
  }

  // A warp finds the taps of four steps at once.
  KM_INLINE void copy(u32 boxes, u32 step) {
    if (step % 4 == 0) taps = tap_at(step * 8 + threadIdx.x % 32);
    const Part tap = taps.of_lane(step % 4 * 8 + threadIdx.x % 8);
#pragma unroll
    for (int i = 0; i < ROWS; ++i) {
      const u16* from = image.base + (pixels[i].offset + tap.offset);
      copy_or_clear<16>(boxes + pieces.offset(i), from, pixels[i].mask & tap.mask);
    }
  }
};

// For an image whose layers come first, and which has the canvas's pixels. A row of a box has 64 pixels of one layer.
struct PlaneGather {
  const Conv& conv;
  const Sizes& sizes;
  const Image image;
  const Pieces<READ_LENGTH> pieces;
  u32 offsets[IMAGE_BOXES];

  // Pixels past the end are never stored, so they may repeat the last ones.
  KM_INLINE void start(Origin origin) {
#pragma unroll
    for (int box = 0; box < IMAGE_BOXES; ++box) {
      const u32 pixel = min(origin.pixel + box * SIDE + pieces.column, sizes.pixels - READ_LENGTH);
      const u32 plane = pixel / sizes.plane * image.sample_stride + origin.group * image.group_stride;
      offsets[box] = plane + pixel % sizes.plane;
    }
  }

  KM_INLINE void copy(u32 boxes, u32 step) const {
#pragma unroll
    for (int i = 0; i < pieces.COUNT; ++i) {
      const u32 layer = step * SIDE + pieces.row(i);
#pragma unroll
      for (int box = 0; box < IMAGE_BOXES; ++box) {
        const u16* from = image.base + (offsets[box] + layer * image.layer_stride);
        const u32 to = boxes + box * BOX_BYTES + pieces.offset(i);
        copy_or_clear<READ_LENGTH * sizeof(u16)>(to, from, layer >= sizes.layers);
      }
    }
  }
};
