// D = alpha · Aᵀ · B + beta · C in half precision, with CUTLASS. The matrices are column-major.

#include <cutlass/gemm/device/gemm.h>

#include <stdexcept>

using Half = cutlass::half_t;
using cutlass::gemm::GemmShape;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;

template <int TileM, int TileN, int TileK, int Stages>
void gemm_tn(Half* d, const Half* a, const Half* b, const Half* c, int m, int n, int k, float alpha, float beta,
             cudaStream_t stream) {
  using Tile = GemmShape<TileM, TileN, TileK>;
  using WarpTile = GemmShape<64, 64, TileK>;
  using Epilogue = cutlass::epilogue::thread::LinearCombination<Half, 8, float, float>;
  using Gemm = cutlass::gemm::device::Gemm<Half, RowMajor, Half, ColumnMajor, Half, ColumnMajor, float,
                                           cutlass::arch::OpClassTensorOp, cutlass::arch::Sm80, Tile, WarpTile,
                                           GemmShape<16, 8, 16>, Epilogue,
                                           cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<8>, Stages>;
  const cutlass::Status status = Gemm()({{m, n, k}, {a, k}, {b, k}, {c, m}, {d, m}, {alpha, beta}}, nullptr, stream);
  if (status != cutlass::Status::kSuccess) throw std::runtime_error(cutlassGetStatusString(status));
}
