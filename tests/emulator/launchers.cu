// Launchers that use the stand-ins for CUDA's headers. Each sets y = 2x for 512 numbers, or throws at a wrong result.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cublasLt.h>
#include <cuda.h>
#include <hip/hip_runtime.h>
#include <math_constants.h>

#include <cuda/barrier>
#include <stdexcept>

namespace cg = cooperative_groups;

#define CASE(name) void name(float* y, const float* x)
#define EXPECT(...) ((__VA_ARGS__) ? void() : throw std::logic_error(#__VA_ARGS__))
#define OK(...) EXPECT((__VA_ARGS__) == 0)
#define REFUSED(error, ...) EXPECT((__VA_ARGS__) == error && cudaPeekAtLastError() == error && cudaGetLastError() == error)
// A kernel can't throw, so it leaves the line here.
#define HOLDS(...) ((__VA_ARGS__) ? void() : void(failed_line = __LINE__))

constexpr int N = 512, BYTES = N * sizeof(float);
__device__ int failed_line;
__constant__ float factors[2];

template <class T> __global__ void scale(T* y, const T* x, T factor) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = factor * x[i];
}

CASE(right_memory) {
  float *device, *pinned, *pitched;
  size_t pitch;
  OK(cudaMalloc(&device, BYTES));
  OK(cudaMallocHost((void**)&pinned, BYTES));
  OK(cudaMallocPitch(&pitched, &pitch, 128, 16));
  OK(cudaMemcpy2D(pitched, pitch, x, 128, 128, 16, cudaMemcpyDefault));
  OK(cudaMemcpy2DAsync(device, 128, pitched, pitch, 128, 16, cudaMemcpyDeviceToDevice));
  const float two = 2;
  OK(cudaMemcpyToSymbol(factors, &two, sizeof two, sizeof two));
  OK(cudaMemcpyFromSymbol(pinned, factors, sizeof factors));
  scale<<<4, 128>>>(y, device, pinned[1]);
  REFUSED(cudaErrorInvalidValue, cudaMemset(device + 1, 0, BYTES));
  REFUSED(cudaErrorInvalidValue, cudaMemcpyToSymbol(factors, x, 12));
  REFUSED(cudaErrorInvalidSymbol, cudaMemcpyToSymbol(&factors, x, 4));
  REFUSED(cudaErrorInvalidValue, cudaFree(y));
  REFUSED(cudaErrorInvalidValue, cudaFree(pinned));
  OK(cudaFree(device) | cudaFreeHost(pinned) | cudaFreeAsync(pitched, 0) | cudaFree(nullptr));
  REFUSED(cudaErrorInvalidValue, cudaFree(device));
}

CASE(right_streams) {
  cudaStream_t stream;
  cudaEvent_t start, end;
  float milliseconds = 0, factor = 0;
  OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) | cudaEventCreate(&start) | cudaEventCreate(&end));
  OK(cudaEventRecord(start, stream));
  REFUSED(cudaErrorInvalidResourceHandle, cudaEventElapsedTime(&milliseconds, start, end));
  OK(cudaLaunchHostFunc(stream, [](void* factor) { *static_cast<float*>(factor) = 2; }, &factor));
  OK(cudaStreamSynchronize(stream));
  hipLaunchKernelGGL(HIP_KERNEL_NAME(scale<float>), dim3(4), dim3(128), 0, stream, y, x, factor);
  OK(hipEventRecord(end, stream));
  OK(cudaEventElapsedTime(&milliseconds, start, end));
  EXPECT(milliseconds > 0 && strcmp(cudaGetErrorName(cudaErrorNotReady), "cudaErrorNotReady") == 0);
  OK(cudaStreamDestroy(stream) | cudaEventDestroy(start) | cudaEventDestroy(end));
}

CASE(right_launches) {
  float factor = 2;
  void* arguments[] = {(void*)&y, (void*)&x, &factor};
  const void* erased = reinterpret_cast<const void*>(&scale<float>);
  OK(cudaFuncSetAttribute(erased, cudaFuncAttributeMaxDynamicSharedMemorySize, 0));
  REFUSED(cudaErrorInvalidValue, cudaLaunchKernel(erased, 2, 128, arguments, 64 << 10));
  OK(cudaFuncSetAttribute(scale<float>, cudaFuncAttributeMaxDynamicSharedMemorySize, 64 << 10));
  OK(cudaLaunchKernel(erased, 2, 128, arguments, 64 << 10));
  REFUSED(cudaErrorCooperativeLaunchTooLarge, cudaLaunchCooperativeKernel(erased, 17, 1, arguments));
  const cudaLaunchConfig_t configuration = {2, 128};
  OK(cudaLaunchKernelEx(&configuration, scale<float>, y + 256, x + 256, 2));
}

CASE(right_cublas) {
  cublasHandle_t handle;
  cublasLtHandle_t lt;
  OK(cublasCreate(&handle) | cublasLtCreate(&lt));
  const float a[] = {1, 2, 3, 4, 5, 6}, b[] = {1, 0, -1, 2, 1, 0}, one = 1, zero = 0, bias[] = {1, -20};
  float c[4] = {NAN, NAN, NAN, NAN};
  OK(cublasSgemm(handle, CUBLAS_OP_T, CUBLAS_OP_N, 2, 2, 3, &one, a, 3, b, 3, &zero, c, 2));
  EXPECT(c[0] == -2 && c[1] == -2 && c[2] == 4 && c[3] == 13);
  OK(cublasSgemv(handle, CUBLAS_OP_N, 2, 3, &one, a, 2, b, -1, &one, c, 2));
  EXPECT(c[0] == 2 && c[2] == 8);
  EXPECT(cublasSgemm(handle, CUBLAS_OP_T, CUBLAS_OP_N, 2, 2, 3, &one, a, 2, b, 3, &zero, c, 2) == CUBLAS_STATUS_INVALID_VALUE);

  cublasLtMatmulDesc_t product;
  cublasLtMatrixLayout_t wide, tall, square;
  const float* bias_address = bias;
  const cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_RELU_BIAS;
  OK(cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F) | cublasLtMatrixLayoutCreate(&wide, CUDA_R_32F, 2, 3, 2));
  OK(cublasLtMatrixLayoutCreate(&tall, CUDA_R_32F, 3, 2, 3) | cublasLtMatrixLayoutCreate(&square, CUDA_R_32F, 2, 2, 2));
  OK(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue));
  OK(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias_address, sizeof bias_address));
  OK(cublasLtMatmul(lt, product, &one, a, wide, b, tall, &zero, c, square, c, square, nullptr, nullptr, 0, 0));
  EXPECT(c[0] == 0 && c[1] == 0 && c[2] == 6 && c[3] == 0);

  OK(cublasSgemmStridedBatched(handle, CUBLAS_OP_N, CUBLAS_OP_N, 64, 1, 1, &one, x, 64, 64, a + 1, 1, 0, &zero, y, 64, 64, 8));
}

CASE(right_numbers) {
  const half2 pair = __floats2half2_rn(1.5f, -3);
  EXPECT(__hbeq2(__hfma2(pair, pair, __hadd2(pair, pair)), make_half2(5.25f, 3)) && __low2float(__hmax2(-pair, pair)) == 1.5f);
  EXPECT(__bfloat1622float2(__hmul2(__float2bfloat162_rn(3), __floats2bfloat162_rn(1, 87))).y == 260);
  EXPECT(__hadd(half(2048), 1) == 2048 && __half_as_ushort(__hsub(1, half(3))) == 0xc000);
  // A float would round each of these to a tie first.
  EXPECT(__double2half(1 + 0x1p-11 + 0x1p-40) == 1 + 0x1p-10f && __int2bfloat16_rn(0x40400001) == 0x40800000);
  EXPECT(__float2half_rz(1e6) == 65504 && __float2half_rd(-1e-9f) == -0x1p-24f && __float2bfloat16_ru(257) == 258);
  EXPECT(__nv_bfloat16_raw(__nv_bfloat16(__nv_bfloat16_raw{0x3f80})).x == 0x3f80);
  half2 sum = pair;
  EXPECT(atomicAdd(&sum, pair) == pair && atomicAdd(&sum.y, half(1)) == -6 && sum == make_half2(3, -5));

  EXPECT(__brev(0x12) == 0x48000000 && __byte_perm(0x33221100, 0x77665544, 0x7410) == 0x77441100);
  EXPECT(__dp4a(0x01ff0203, 0x0105ff02, 10) == 10 && __dp4a(0xffu, 2u, 1u) == 511 && __funnelshift_l(1u << 31, 1, 33) == 3);
  EXPECT(__float2int_rn(2.5f) == 2 && __float2int_rd(-0.5f) == -1 && __float2int_rz(1e20f) == INT_MAX && __float2uint_rn(-4) == 0);
  EXPECT(__fadd_ru(1, 1e-30f) == 1 + FLT_EPSILON && __fadd_rz(-1, 1e-30f) > -1 && __fmul_rd(FLT_MAX, 2) == FLT_MAX);
  const float near_one = 1 + (x != y) * 0x1p-12f;
  EXPECT(__fmul_rn(near_one, near_one) - 1 == 0x1p-11f);
  EXPECT(sinpif(-3) == 0 && sinpi(1.5) == -1 && cospif(0.5f) == 0 && cospi(3) == -1 && erfinvf(-1) == -CUDART_INF_F);
  for (double value : {1e-20, -0.3, 0.7, 2.5}) EXPECT(fabs(erfinv(erf(value)) / value - 1) < 1e-13);
  EXPECT(fabs(normcdfinv(normcdf(-20)) + 20) < 1e-12 && isnan(erfinv(2)));
  scale<<<4, 128>>>(y, x, 2.f);
}

enum Fault { none, unlike_barriers, other_tile, no_wait, race_before_grid_barrier };

__global__ void groups(float* y, const float* x, Fault fault) {
  __shared__ float staged[128], swapped[128];
  const cg::thread_block block = cg::this_thread_block();
  const cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
  const auto tile = cg::tiled_partition<8>(warp);
  const int t = block.thread_rank(), lane = warp.thread_rank();
  cg::memcpy_async(block, staged, x + blockIdx.x * 128, sizeof staged);
  if (fault != no_wait) cg::wait(block);
  swapped[t] = staged[t];
  tile.sync();
  const int by = fault == other_tile ? 8 : 7;
  y[blockIdx.x * 128 + (t ^ by)] = 2 * swapped[t ^ by];

  HOLDS(warp.meta_group_rank() == t / 32 && tile.meta_group_rank() == lane / 8 && tile.meta_group_size() == 4);
  HOLDS(cg::reduce(tile, lane, cg::greater<int>()) == (lane | 7) && cg::exclusive_scan(warp, 2) == 2 * lane);
  HOLDS(tile.shfl_down(make_double4(t, 0, 0, t), 6).w == (t % 8 < 2 ? t + 6 : t));
  HOLDS(tile.ballot(t % 4 == 1) == 0x22 && __reduce_add_sync(~0u, lane) == 496 && __match_any_sync(~0u, lane / 16) >> lane / 16 * 16 == 0xffff);
  // The tiles and the branches meet unequally often, and the whole warp then has to wait for them.
  for (int round = 0; round < lane / 8; ++round) HOLDS(tile.shfl(t + round, 1) == t / 8 * 8 + 1 + round);
  HOLDS(warp.shfl_xor(t, 31) == (t ^ 31));
  if (lane % 3 == 0) {
    const auto active = cg::coalesced_threads();
    HOLDS(active.size() == 11 && cg::inclusive_scan(active, 1) == lane / 3 + 1 && active.shfl(lane, 2) == 6);
  } else if (lane > 27) {
    HOLDS(cg::coalesced_threads().size() == 3);
  }
  HOLDS(cg::reduce(warp, lane, cg::plus<int>()) == 496 && cg::labeled_partition(warp, lane % 4).thread_rank() == lane / 4);
  const cg::thread_group pair = cg::tiled_partition(block, 2);
  HOLDS(pair.size() == 2 && pair.thread_rank() == t % 2);

  if (fault == unlike_barriers && t >= 64) block.sync();
  else cg::sync(block);
}

void launch_groups(float* y, const float* x, Fault fault) {
  groups<<<4, 128>>>(y, x, fault);
  if (failed_line) throw std::logic_error("line " + std::to_string(failed_line));
}

CASE(right_groups) { launch_groups(y, x, none); }
CASE(wrong_unlike_barriers) { launch_groups(y, x, unlike_barriers); }
CASE(wrong_other_tile) { launch_groups(y, x, other_tile); }
CASE(wrong_no_wait) { launch_groups(y, x, no_wait); }

// Each block needs what another has written.
__global__ void mirror(float* y, const float* x, float* scratch, Fault fault) {
  __shared__ int owner;
  const cg::grid_group grid = cg::this_grid();
  if (fault != none && blockIdx.x == 1) owner = threadIdx.x;
  for (int i = grid.thread_rank(); i < N; i += grid.size()) scratch[N - 1 - i] = x[i];
  grid.sync();
  for (int i = grid.thread_rank(); i < N; i += grid.size()) y[N - 1 - i] = 2 * scratch[i];
}

void launch_mirror(float* y, const float* x, Fault fault) {
  int per_core, cores;
  float* scratch;
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_core, mirror, 32, 0));
  OK(cudaDeviceGetAttribute(&cores, cudaDevAttrMultiProcessorCount, 0) | cudaMalloc(&scratch, BYTES));
  void* arguments[] = {&y, &x, &scratch, &fault};
  OK(cudaLaunchCooperativeKernel((void*)mirror, per_core * cores, 32, arguments));
  OK(cudaFree(scratch));
}

CASE(right_grid) { launch_mirror(y, x, none); }
CASE(wrong_race_before_grid_barrier) { launch_mirror(y, x, race_before_grid_barrier); }

__global__ void split_barrier(float* y, const float* x, Fault fault) {
  __shared__ float staged[128];
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  const int t = threadIdx.x;
  if (t == 0) init(&barrier, blockDim.x);
  __syncthreads();
  for (int start = 0; start < N; start += 128) {
    cuda::memcpy_async(staged + t, x + start + t, sizeof(float), barrier);
    auto token = barrier.arrive();
    if (fault != no_wait) barrier.wait(std::move(token));
    y[start + 127 - t] = 2 * staged[127 - t];
    if (fault == no_wait) barrier.wait(std::move(token));
    barrier.arrive_and_wait();
  }
}

CASE(right_split_barrier) { split_barrier<<<1, 128>>>(y, x, none); }
CASE(wrong_split_barrier) { split_barrier<<<1, 128>>>(y, x, no_wait); }

CASE(wrong_fresh_memory) {
  float* sums;
  OK(cudaMalloc(&sums, BYTES));
  for (int i = 0; i < N; ++i) y[i] = sums[i] + 2 * x[i];
  OK(cudaFree(sums));
}

// The others compile all the same.
void with_graph(float*, const float*, int) { cudaGraphLaunch(nullptr, 0); }
