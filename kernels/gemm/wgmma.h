// The main loop of the GEMMs for Hopper, in 16-bit and 8-bit floats.
//
// A block stays on its multiprocessor and takes one tile of D after another. One thread is the producer: it has the
// copy engine fill a ring of STAGES buffers with boxes of A and B, and runs ahead into the next tile. The warps before
// it are consumers, in groups of four that multiply 64 columns each. The blocks of a cluster take tiles side by side,
// and share the loads of A.
// B is the instruction's left operand and A its right one, which leaves each lane with neighbours in a column of D.
#pragma once

#include "wgmma_ptx.h"

// A box has 64 lines of a panel, by one step along k, and lies in shared memory as it does in global memory.
constexpr int SIDE = 64;
constexpr u32 ROW_BYTES = 128, BOX_BYTES = SIDE * ROW_BYTES;
constexpr int STEP_K = ROW_BYTES / sizeof(A_TYPE), SLICE_K = STEP_K / 4;
constexpr int A_BOXES = TILE_M / SIDE, B_BOXES = TILE_N / SIDE, CONSUMER_WARPS = 4 * B_BOXES;
constexpr int WARP_COLUMNS = 16;
// If the producer has a whole group of warps, they give most of their registers to the consumers.
constexpr bool MOVES_REGISTERS = THREADS % 128 == 0;
constexpr bool IS_FLOAT8 = sizeof(A_TYPE) == 1;

// The instruction can't transpose 8-bit floats, so their maps always have k as the first axis.
template <class Source> constexpr bool RUNS_ALONG_K = IS_FLOAT8 || Source::k_is_contiguous;

using BlockTile = Tile<TILE_M, TILE_N>;
using ClusterTile = Tile<TILE_M, TILE_N * CLUSTER>;

struct Stage {
  char a[A_BOXES][BOX_BYTES], b[B_BOXES][BOX_BYTES];
};

// Two neighbours in a column of D.
struct alignas(2 * sizeof(D_TYPE)) Pair {
  D_TYPE upper, lower;
};

// One instruction rounds two numbers to 16 bits. This is a template so that only one branch is compiled.
template <class Result = Pair> KM_INLINE Result pair_of(float upper, float lower) {
  if constexpr (sizeof(Result) == sizeof(u32)) return km::bit_cast<Result>(pack(upper, lower));
  else return {upper, lower};
}

// A warp's columns of D, 128 bytes of each, on their way out.
union Outbox {
  Pair pairs[WARP_COLUMNS][ROW_BYTES / sizeof(Pair)];
  float sums[WARP_COLUMNS][32];
};

struct Shared {
  Stage stages[STAGES];
  Outbox outboxes[CONSUMER_WARPS][OUTBOXES];
  Barrier filled[STAGES], emptied[STAGES];
};

KM_INLINE int rank() { return blockIdx.x % CLUSTER; }

template <class Action> KM_INLINE void for_each_tile(const Gemm& gemm, Action action) {
  for (u32 number = blockIdx.x / CLUSTER; number < ClusterTile::count(gemm); number += gridDim.x / CLUSTER) {
    const Corner corner = ClusterTile::corner(gemm, number);
    action(Corner{corner.top, corner.left + rank() * TILE_N, corner.matrix});
  }
}

template <class Source> KM_INLINE int3 box_at(int line, int k, int matrix) {
  return RUNS_ALONG_K<Source> ? int3{k, line, matrix} : int3{line, k, matrix};
}

KM_INLINE void produce(const Gemm& gemm, const km::TensorMap& a, const km::TensorMap& b, Shared& shared) {
  Cursor cursor;
  for_each_tile(gemm, [&](Corner corner) {
    // A matrix that the batch shares is the only one in its map.
    const int a_matrix = gemm.a.strides[2] ? corner.matrix : 0, b_matrix = gemm.b.strides[2] ? corner.matrix : 0;
    for (int k = 0; k < gemm.k(); k += STEP_K, cursor.advance()) {
      Stage& stage = shared.stages[cursor.stage];
      Barrier& filled = shared.filled[cursor.stage];
      shared.emptied[cursor.stage].wait(cursor.parity ^ 1);
      filled.arrive_and_expect(sizeof stage);
      for (int i = rank(); i < A_BOXES; i += CLUSTER) {
        load_box<CLUSTER>(shared_address(stage.a[i]), a, box_at<PanelA>(corner.top + i * SIDE, k, a_matrix), filled);
      }
      for (int i = 0; i < B_BOXES; ++i) {
        load_box<1>(shared_address(stage.b[i]), b, box_at<PanelB>(corner.left + i * SIDE, k, b_matrix), filled);
      }
    }
  });
  // The block has to stay until the other blocks have released its stages for the last time.
  for (int i = 0; CLUSTER > 1 && i < STAGES; ++i, cursor.advance()) shared.emptied[cursor.stage].wait(cursor.parity ^ 1);
}

// The slice that begins at `k` in one of the boxes. An offset from the first box costs the compiler only one addition.
template <class Source> KM_INLINE km::u64 slice_of(const char* first_box, int box, int k) {
  const u32 offset = box * BOX_BYTES + k * (RUNS_ALONG_K<Source> ? sizeof(A_TYPE) : ROW_BYTES);
  return moved(describe(shared_address(first_box), BOX_BYTES), offset);
}

// Gives the factors of a lane's partial sums. A block-scaled GEMM has a type of its own with these members.
struct Unscaled {
  // It is called for each step along k, in order.
  KM_INLINE void move_to(u32 step) {}
  // The factor for a part of the tile's rows, in the lane's first or second column.
  KM_INLINE float of(int part, int side) const { return 1; }
};

struct Consumer {
  const Gemm& gemm;
  Shared& shared;
  // The shuffle tells the compiler that the whole warp has one value.
  const int lane = threadIdx.x % 32, warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  Cursor cursor;
  int outbox = 0;
  Sums sums;

  // Every producer of the cluster writes to this block's stages.
  KM_INLINE void release(u32 stage) {
    if (lane < CLUSTER) shared.emptied[stage].arrive_in_block(lane);
  }

#if PART_M
  // Tensor cores keep only about 14 bits of a sum of 8-bit products. So each step has partial sums of its own, which are
  // then added in f32. They cover PART_M rows at a time, to fit the registers. While one group of warps adds, the other
  // group has the tensor cores.
  template <class Scales> KM_INLINE void multiply(Scales scales) {
#pragma unroll
    for (float& sum : sums) sum = 0;
#pragma unroll 1
    for (int k = 0; k < int(gemm.k()); k += STEP_K, cursor.advance()) {
      const Stage& stage = shared.stages[cursor.stage];
      shared.filled[cursor.stage].wait(cursor.parity);
#pragma unroll
      for (int first = 0; first < TILE_M; first += PART_M) {
        PartialSums partial;
        open_products();
#pragma unroll
        for (int i = 0; i < STEP_K; i += SLICE_K) {
          const km::u64 left = slice_of<PanelB>(stage.b[0], warp / 4, i);
          start_float8_product(partial, left, slice_of<PanelA>(stage.a[0], first / SIDE, i), i > 0);
        }
        commit_products();
        if (first == 0) scales.move_to(k / STEP_K);
        await_products<0>();
        settle(partial);
        if (first + PART_M == TILE_M) release(cursor.stage);
#pragma unroll
        for (int i = 0; i < PART_M / 2; ++i) sums[first / 2 + i] += scales.of(first / PART_M, i / 2 % 2) * partial[i];
        // Otherwise the additions might follow the next products, and need a copy of the partial sums.
        settle(sums);
      }
    }
  }
#else
  // Each stage's products start while those of the one before are still running.
  KM_INLINE void multiply(Unscaled) {
    u32 previous = 0;
#pragma unroll 1
    for (int k = 0; k < int(gemm.k()); k += STEP_K, cursor.advance()) {
      const Stage& stage = shared.stages[cursor.stage];
      shared.filled[cursor.stage].wait(cursor.parity);
      open_products();
#pragma unroll
      for (int i = 0; i < STEP_K; i += SLICE_K) {
        start_product(sums, slice_of<PanelB>(stage.b[0], warp / 4, i), slice_of<PanelA>(stage.a[0], 0, i), k + i > 0);
      }
      commit_products();
      await_products<1>();
      if (k > 0) release(previous);
      previous = cursor.stage;
    }
    await_products<0>();
    settle(sums);
    release(previous);
  }
#endif

  // Calls `action` with each of this lane's pairs among ROWS rows from `first`, and its column and its row among those.
  template <int ROWS, class Action> KM_INLINE void for_each_pair(int first, Action action) {
#pragma unroll
    for (int i = 0; i < ROWS / 4; ++i) {
      const float* pair = sums + first / 2 + 2 * i;
      action(pair[0], pair[1], lane / 4 + i % 2 * 8, i / 2 * 8 + lane % 4 * 2);
    }
  }

  // The copy engine writes D while the next tile is being multiplied.
  KM_INLINE void store_boxes(const BlockTile& tile, const km::TensorMap& d) {
    constexpr int ROWS = ROW_BYTES / sizeof(D_TYPE), PAIRS_IN_16_BYTES = 16 / sizeof(Pair);
    // Elements outside D take the scales and the bias of its edge. The compiler loads only once what doesn't vary.
    const auto finish = [&](int row, int column, float sum) {
      const int nearest_row = VARIES_BY_ROW ? min(row, tile.rows() - 1) : 0;
      const int nearest_column = VARIES_BY_COLUMN ? min(warp * WARP_COLUMNS + column, tile.columns() - 1) : 0;
      return tile.finish(nearest_row, nearest_column, tile.alpha * sum, -0.f);
    };
#pragma unroll
    for (int first = 0; first < TILE_M; first += ROWS, outbox = (outbox + 1) % OUTBOXES) {
      Outbox& out = shared.outboxes[warp][outbox];
      await_stores<OUTBOXES - 1>();
      __syncwarp();
      for_each_pair<ROWS>(first, [&](float upper, float lower, int column, int row) {
        const Pair pair = pair_of(finish(first + row, column, upper), finish(first + row + 1, column, lower));
        out.pairs[column][row / 2 ^ column % 8 * PAIRS_IN_16_BYTES] = pair;
      });
      fence_for_copies();
      __syncwarp();
      const int3 at = {int(tile.top) + first, int(tile.left) + warp * WARP_COLUMNS, int(tile.matrix)};
      if (lane == 0) store_box(shared_address(&out), d, at);
    }
  }

  // For whatever the copy engine can't do. Through shared memory, each lane gets a row of its own.
  KM_INLINE void store_elements(const BlockTile& tile) {
    Outbox& out = shared.outboxes[warp][0];
    const int left = warp * WARP_COLUMNS;
#pragma unroll
    for (int first = 0; first < TILE_M; first += 32) {
      for_each_pair<32>(first, [&](float upper, float lower, int column, int row) {
        *reinterpret_cast<float2*>(&out.sums[column][row ^ column % 4 * 8]) = {upper, lower};
      });
      __syncwarp();
      const int row = first + lane, columns = row < tile.rows() ? min(tile.columns() - left, WARP_COLUMNS) : 0;
      tile.store_row<8>(row, left, columns, [&](int column) { return out.sums[column][lane ^ column % 4 * 8]; });
      __syncwarp();
    }
  }
};

// A kernel's whole body. `scales_at` gives a lane's scales, from the tile's first row and the lane's first column of D.
template <class ScalesAt>
KM_INLINE void multiply_tiles(const Gemm& gemm, const km::TensorMap& a, const km::TensorMap& b, const km::TensorMap& d,
                              ScalesAt scales_at) {
  // The swizzle repeats every 1,024 bytes.
  extern __shared__ __align__(1024) char memory[];
  Shared& shared = *reinterpret_cast<Shared*>(memory);
  const bool is_producer = threadIdx.x == 32 * CONSUMER_WARPS;

  if (is_producer) {
    prefetch(a), prefetch(b);
    for (int i = 0; i < STAGES; ++i) shared.filled[i].start(1), shared.emptied[i].start(CONSUMER_WARPS * CLUSTER);
    fence_for_copies();
  }
  __syncthreads();
  if (CLUSTER > 1) arrive_in_cluster(), await_cluster();

  if (threadIdx.x < 32 * CONSUMER_WARPS) {
    if constexpr (MOVES_REGISTERS) take_registers<232>();
    Consumer consumer{gemm, shared};
    for_each_tile(gemm, [&](Corner corner) {
      consumer.multiply(scales_at(corner.top, corner.left + consumer.warp * WARP_COLUMNS + consumer.lane / 4));
      const BlockTile tile(gemm, corner);
      if constexpr (STORES_BOXES) consumer.store_boxes(tile, d);
      else consumer.store_elements(tile);
    });
    await_stores<0>();
  } else {
    if constexpr (MOVES_REGISTERS) give_up_registers<40>();
    if (is_producer) produce(gemm, a, b, shared);
  }
}
