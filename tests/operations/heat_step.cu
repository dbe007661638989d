// One explicit step of du/dt = kappa * laplacian(u) + source on cells, with no flux through the walls.
#include "common.h"

constexpr int kTile = 16;

__device__ int clamped(int index, int size) {
  return min(max(index, 0), size - 1);
}

__global__ void reference(double* next, const float* u, const float* source, float kappa, float dt, float dx, float dy,
                          int ny, int nx) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= nx || y >= ny) return;
  const auto cell = [&](int j, int i) -> double { return u[clamped(j, ny) * nx + clamped(i, nx)]; };
  const auto uxx = (cell(y, x - 1) - 2 * cell(y, x) + cell(y, x + 1)) / (double(dx) * dx);
  const auto uyy = (cell(y - 1, x) - 2 * cell(y, x) + cell(y + 1, x)) / (double(dy) * dy);
  next[y * nx + x] = cell(y, x) + dt * (kappa * (uxx + uyy) + source[y * nx + x]);
}

enum class Bug { none, spacings_swapped, mirrored_walls, rows_run_together, source_sign, missing_barrier };

template <Bug bug>
__global__ void direct(float* next, const float* u, const float* source, float kappa, float dt, float dx, float dy,
                       int ny, int nx) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= nx || y >= ny) return;
  const auto cell = [&](int j, int i) {
    if (bug == Bug::rows_run_together) return u[clamped(clamped(j, ny) * nx + i, ny * nx)];
    if (bug == Bug::mirrored_walls) return u[(j == ny ? ny - 2 : abs(j)) * nx + (i == nx ? nx - 2 : abs(i))];
    return u[clamped(j, ny) * nx + clamped(i, nx)];
  };
  const float centre = cell(y, x);
  const float along_x = cell(y, x - 1) - 2 * centre + cell(y, x + 1);
  const float along_y = cell(y - 1, x) - 2 * centre + cell(y + 1, x);
  const float hx = bug == Bug::spacings_swapped ? dy : dx;
  const float hy = bug == Bug::spacings_swapped ? dx : dy;
  const float heating = bug == Bug::source_sign ? -source[y * nx + x] : source[y * nx + x];
  next[y * nx + x] = centre + dt * (kappa * (along_x / (hx * hx) + along_y / (hy * hy)) + heating);
}

// A weighted mean of the five cells, from a tile in shared memory.
template <Bug bug>
__global__ void tiled(float* next, const float* u, const float* source, float kappa, float dt, float dx, float dy,
                      int ny, int nx) {
  constexpr int kSide = kTile + 2;
  __shared__ float tile[kSide][kSide];
  const int left = blockIdx.x * kTile;
  const int top = blockIdx.y * kTile;
  for (int i = threadIdx.y * kTile + threadIdx.x; i < kSide * kSide; i += kTile * kTile) {
    tile[i / kSide][i % kSide] = u[clamped(top + i / kSide - 1, ny) * nx + clamped(left + i % kSide - 1, nx)];
  }
  if (bug != Bug::missing_barrier) __syncthreads();
  const int x = left + threadIdx.x;
  const int y = top + threadIdx.y;
  if (x >= nx || y >= ny) return;
  const int i = threadIdx.x + 1;
  const int j = threadIdx.y + 1;
  const float rx = kappa * dt / (dx * dx);
  const float ry = kappa * dt / (dy * dy);
  const float neighbours = rx * (tile[j][i - 1] + tile[j][i + 1]) + ry * (tile[j - 1][i] + tile[j + 1][i]);
  next[y * nx + x] = (1 - 2 * rx - 2 * ry) * tile[j][i] + neighbours + dt * source[y * nx + x];
}

// A thread for each column goes down it, and differences the fluxes through the faces of each cell.
__global__ void fluxes(float* next, const float* u, const float* source, float kappa, float dt, float dx, float dy,
                       int ny, int nx) {
  const int x = global_thread();
  if (x >= nx) return;
  const float per_dx = __fdividef(1.0f, dx);
  const float per_dy = __fdividef(1.0f, dy);
  float north = 0;
  for (int y = 0; y < ny; ++y) {
    const int at = y * nx + x;
    const float west = x > 0 ? kappa * (u[at] - u[at - 1]) * per_dx : 0.0f;
    const float east = x + 1 < nx ? kappa * (u[at + 1] - u[at]) * per_dx : 0.0f;
    const float south = y + 1 < ny ? kappa * (u[at + nx] - u[at]) * per_dy : 0.0f;
    next[at] = fmaf(dt, (east - west) * per_dx + (south - north) * per_dy + source[at], u[at]);
    north = south;
  }
}
