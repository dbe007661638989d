// A block-scaled GEMM for Hopper. The row-major D = A · Bᵀ has the same bytes as the column-major B · Aᵀ, so the plain
// GEMM's main loop computes it. A row of that loop's tiles is a row of B, and a column is a row of A.
#define TRANS_A 1
#define TRANS_B 0
#define C_TYPE D_TYPE
#define ALPHA_TYPE float
#include "../gemm/wgmma.h"

static_assert(SCALE_K == STEP_K && SCALE_B_ROWS % PART_M == 0, "a partial sum must lie in one block");

struct Arguments {
  km::Tensor<const A_TYPE, 2> a;
  km::Tensor<const B_TYPE, 2> b;
  km::Tensor<D_TYPE, 2> d;
  km::Tensor<const SCALE_A_TYPE, 2> scale_a;
  km::Tensor<const SCALE_B_TYPE, 2> scale_b;
};

// COUNT rows of a matrix of scales, and their values at one step along k.
template <class T, int COUNT> struct ScaleRows {
  const km::Tensor<const T, 2>& scales;
  u32 offsets[COUNT];
  T values[COUNT];

  // The input's rows are `first` and every `spacing`-th after it. Those beyond its end take the last scales.
  KM_INLINE ScaleRows(const km::Tensor<const T, 2>& scales, u32 first, u32 spacing, u32 rows_per_scale) : scales(scales) {
#pragma unroll
    for (int i = 0; i < COUNT; ++i) {
      offsets[i] = min((first + i * spacing) / rows_per_scale, u32(scales.sizes[0] - 1)) * u32(scales.strides[0]);
    }
    load(0);
  }

  KM_INLINE void load(u32 step) {
    const u32 column = min(step, u32(scales.sizes[1] - 1));
#pragma unroll
    for (int i = 0; i < COUNT; ++i) values[i] = scales.base[offsets[i] + column * u32(scales.strides[1])];
  }
};

// The scales are loaded one step ahead, so that the tensor cores don't wait for them.
struct BlockScales {
  static constexpr int PARTS = TILE_M / PART_M;

  ScaleRows<SCALE_A_TYPE, 2> a;
  ScaleRows<SCALE_B_TYPE, PARTS> b;
  float factors[2 * PARTS];

  KM_INLINE void move_to(u32 step) {
#pragma unroll
    for (int i = 0; i < 2 * PARTS; ++i) factors[i] = float(a.values[i % 2]) * float(b.values[i / 2]);
    settle(factors);
    a.load(step + 1);
    b.load(step + 1);
  }

  KM_INLINE float of(int part, int side) const { return factors[2 * part + side]; }
};

__global__ void __launch_bounds__(THREADS, RESIDENT)
    block_scaled_gemm_wgmma(const __grid_constant__ km::TensorMap a, const __grid_constant__ km::TensorMap b,
                            const __grid_constant__ km::TensorMap d, const __grid_constant__ Arguments arguments) {
  // The main loop reads its inputs through the maps, and needs only k of them.
  Gemm swapped = {};
  swapped.a.sizes[1] = arguments.a.sizes[1];
  swapped.d = {arguments.d.base, {arguments.d.sizes[1], arguments.d.sizes[0], 1}, {1, arguments.d.strides[0], 0}};
  swapped.alpha = 1;
  multiply_tiles(swapped, b, a, d, [&](u32 b_row, u32 a_row) {
    return BlockScales{{arguments.scale_a, a_row, 8, SCALE_A_ROWS}, {arguments.scale_b, b_row, PART_M, SCALE_B_ROWS}};
  });
}
