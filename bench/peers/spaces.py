"""Prints how many variants Kernel Tuner finds in the space of kernels/spaces.toml, and the seconds that it takes."""

import json
import time

from kernel_tuner.searchspace import Searchspace

ONE_TO_TEN = list(range(1, 11))
TUNABLES = {
    "BLOCK_X": [1, 2, 4, 8, 16, *range(32, 1025, 32)],
    "BLOCK_Y": [1, 2, 4, 8, 16, 32],
    "TILE_X": ONE_TO_TEN,
    "TILE_Y": ONE_TO_TEN,
    "STEPS": ONE_TO_TEN,
    "UNROLL": ONE_TO_TEN,
    "COPIES": [2, 3],
}
RULES = [
    "32 <= BLOCK_X * BLOCK_Y <= 1024",
    "STEPS % UNROLL == 0",
    "4 * COPIES * (BLOCK_X * TILE_X + 2 * STEPS) * (BLOCK_Y * TILE_Y + 2 * STEPS) <= 49152",
]

if __name__ == "__main__":
    start = time.perf_counter()
    space = Searchspace(TUNABLES, RULES, max_threads=1024)
    print(json.dumps({"allowed": space.size, "seconds": time.perf_counter() - start}))
