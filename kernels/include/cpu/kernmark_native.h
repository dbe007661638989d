// Launches a native kernel outside kernmark: km::cpu::launch({blocks, 1, 1}, kernel, arguments...).
#pragma once

namespace km::cpu {

// With -fopenmp, the blocks are shared among the cores.
template <class Function, class... Arguments> void launch(dim3 grid, Function kernel, const Arguments&... arguments) {
  const i64 per_layer = i64(grid.x) * grid.y;
#pragma omp parallel for schedule(dynamic)
  for (i64 block = 0; block < per_layer * grid.z; ++block) {
    const uint3 index = {u32(block % grid.x), u32(block / grid.x % grid.y), u32(block / per_layer)};
    const Thread thread = {{0, 0, 0}, index, {1, 1, 1}, grid, 0, [](const Thread*, Barrier, unsigned) {}, nullptr};
    enter(&thread);
    kernel(arguments...);
  }
}

}  // namespace km::cpu
