// A convolution's forward pass or data gradient for Hopper, as an implicit GEMM in f16 and bf16.
//
// A block stays on its multiprocessor and takes one tile of TILE_M pixels and TILE_N channels after another. Its last
// four warps are the producer: they fill a ring of STAGES buffers, and run ahead into the next tile. They gather the
// image themselves, and have the copy engine fetch the filter. The others are consumers, in groups of four warps that
// multiply 64 channels each.
#include "gather.h"
#include "packing.h"

constexpr int CONSUMERS = TILE_N / SIDE, SLICE_K = 16;

struct Stage {
  char image[IMAGE_BOXES][BOX_BYTES], filter[CONSUMERS][BOX_BYTES];
};

struct Shared {
  Stage stages[STAGES];
  char outboxes[CONSUMERS][BOX_BYTES];
  Barrier filled[STAGES], emptied[STAGES];
};

KM_INLINE u32 steps(const Sizes& sizes) { return ceil_div(sizes.taps * sizes.chunks, SIDE / CHUNK); }

// Tiles that read the same pixels are neighbours, so that they find them in the cache.
template <class Action> KM_INLINE void for_each_tile(const Sizes& sizes, Action action) {
  const u32 across = ceil_div(sizes.channels, TILE_N), count = across * sizes.groups * ceil_div(sizes.pixels, TILE_M);
#pragma unroll 1
  for (u32 number = blockIdx.x; number < count; number += gridDim.x) {
    const u32 outer = number / across;
    action(Origin{outer / sizes.groups * TILE_M, number % across * TILE_N, outer % sizes.groups});
  }
}

template <class Gather> KM_INLINE void produce(Gather gather, const km::TensorMap& filter, Shared& shared) {
  Cursor cursor;
  for_each_tile(gather.sizes, [&](Origin origin) {
    gather.start(origin);
#pragma unroll 1
    for (u32 step = 0; step < steps(gather.sizes); ++step, cursor.advance()) {
      Stage& stage = shared.stages[cursor.stage];
      Barrier& filled = shared.filled[cursor.stage];
      shared.emptied[cursor.stage].wait(cursor.parity ^ 1);
      if (threadIdx.x % GROUP_THREADS == 0) {
        filled.arrive_and_expect(sizeof stage.filter);
        load_box<1>(shared_address(stage.filter), filter, make_int3(step * SIDE, origin.channel, origin.group), filled);
      }
      gather.copy(shared_address(stage.image), step);
      arrive_after_copies(filled);
    }
  });
  await_all_copies();
}

// So many elements, which are moved by one instruction.
template <int LENGTH> struct alignas(LENGTH * sizeof(u16)) Piece {
  u16 elements[LENGTH];
};

struct Consumer {
  const Conv& conv;
  const Sizes& sizes;
  Shared& shared;
  // The shuffle tells the compiler that the whole warp has one value.
  const int lane = threadIdx.x % 32, warp = __shfl_sync(~0u, threadIdx.x / 32, 0), group = warp / 4;
  Cursor cursor;
  Sums sums;

  KM_INLINE void release(u32 stage) {
    if (lane == 0) shared.emptied[stage].arrive_in_block(0);
  }

  // Each stage's products start while those of the one before are still running.
  KM_INLINE void multiply() {
    u32 previous = 0;
#pragma unroll 1
    for (u32 step = 0; step < steps(sizes); ++step, cursor.advance()) {
      const Stage& stage = shared.stages[cursor.stage];
      shared.filled[cursor.stage].wait(cursor.parity);
      // The tensor cores read shared memory as the copy engine does, so they need this to see the gathered image.
      fence_for_copies();
      open_products();
#pragma unroll
      for (int k = 0; k < SIDE; k += SLICE_K) {
        const u32 filter = shared_address(stage.filter[group]) + k * sizeof(u16);
        const u32 image = shared_address(stage.image) + k * (READS_PLANES ? ROW_BYTES : sizeof(u16));
        start_product(sums, describe(filter, BOX_BYTES), describe(image, BOX_BYTES), step + k > 0);
      }
      commit_products();
      await_products<1>();
      if (step > 0) release(previous);
      previous = cursor.stage;
    }
    await_products<0>();
    settle(sums);
    release(previous);
  }

  // Rounds the sums of 64 pixels into the outbox, whose rows run as the canvas does in memory.
  KM_INLINE void fill_outbox(int first) {
    const int matrix = lane / 8, channel = warp % 4 * 16 + matrix % 2 * 8;
#pragma unroll
    for (int done = 0; done < SIDE; done += 16) {
      const float* pairs = sums + (first + done) / 2;
      u32 words[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) words[i] = pack(pairs[2 * i], pairs[2 * i + 1]);
      const int pixel = done + matrix / 2 * 8;
      const u32 row = WRITES_PLANES ? in_box(channel + lane % 8, pixel) : in_box(pixel + lane % 8, channel);
      store_matrices<!WRITES_PLANES>(shared_address(shared.outboxes[group]) + row, words);
    }
  }

  // Writes the outbox to the canvas. A piece lies wholly inside the canvas or wholly outside.
  KM_INLINE void empty_outbox(Origin origin) {
    using Written = Piece<WRITE_LENGTH>;
    // So many pieces are read before any is written. They span whole periods of the outbox's permutation.
    constexpr int AHEAD = WRITE_LENGTH == 1 ? 8 : 4;
    const Pieces<WRITE_LENGTH> pieces;
    const auto& canvas = conv.canvas();
    const u32 pixel = origin.pixel + (WRITES_PLANES ? pieces.column : pieces.first_row);
    const u32 channel = origin.channel + (WRITES_PLANES ? pieces.first_row : pieces.column);
    if (pixel >= sizes.pixels || channel >= sizes.channels) return;

    const u32 rows = WRITES_PLANES ? sizes.channels - channel : sizes.pixels - pixel;
    const u32 row_stride = canvas.strides[WRITES_PLANES ? 1 : 4];
    const u32 of_channel = (origin.group * sizes.channels + channel) * u32(canvas.strides[1]);
    const u32 of_pixel =
        WRITES_PLANES ? pixel / sizes.plane * u32(canvas.strides[0]) + pixel % sizes.plane : pixel * row_stride;
#pragma unroll 1
    for (int done = 0; done < pieces.COUNT; done += AHEAD) {
      const char* from = shared.outboxes[group] + done * pieces.STEP * ROW_BYTES;
      Written read[AHEAD];
#pragma unroll
      for (int i = 0; i < AHEAD; ++i) read[i] = *reinterpret_cast<const Written*>(from + pieces.offset(i));
#pragma unroll
      for (int i = 0; i < AHEAD; ++i) {
        const u32 row = (done + i) * pieces.STEP;
        if (row < rows) *reinterpret_cast<Written*>(canvas.base + (of_pixel + of_channel + row * row_stride)) = read[i];
      }
    }
  }

  KM_INLINE void store(Origin origin) {
#pragma unroll
    for (int first = 0; first < TILE_M; first += SIDE) {
      sync_warp_group(group);
      fill_outbox(first);
      sync_warp_group(group);
      empty_outbox({origin.pixel + first, origin.channel + group * SIDE, origin.group});
    }
  }
};

__global__ void __launch_bounds__((CONSUMERS + 1) * GROUP_THREADS, RESIDENT)
    conv_wgmma(const __grid_constant__ km::TensorMap filter, const __grid_constant__ Conv conv,
               const __grid_constant__ Sizes sizes, const u16* workspace, u32 image_offset, int packs_image) {
  // The swizzle repeats every 1,024 bytes.
  extern __shared__ __align__(1024) char memory[];
  Shared& shared = *reinterpret_cast<Shared*>(memory);

  if (threadIdx.x == 0) {
    prefetch(filter);
    // One thread of the producer arrives a second time, for the filter.
    for (int i = 0; i < STAGES; ++i) shared.filled[i].start(GROUP_THREADS + 1), shared.emptied[i].start(4 * CONSUMERS);
    fence_for_copies();
  }
  __syncthreads();

  if (threadIdx.x < CONSUMERS * GROUP_THREADS) {
    Consumer consumer{conv, sizes, shared};
    for_each_tile(sizes, [&](Origin origin) {
      consumer.multiply();
      consumer.store(origin);
    });
  } else {
    const Image image =
        packs_image ? Image::packed(conv, sizes, workspace + image_offset) : Image::in_place(conv, sizes);
    if constexpr (READS_PLANES) produce(PlaneGather{conv, sizes, image}, filter, shared);
    else produce(WindowGather{conv, sizes, image}, filter, shared);
  }
}
