"""Times launchers with PyTorch's profiler: launchers.py FOUND.jsonl LIBRARY SUM_LENGTH GEMM_SIZE CYCLES..."""

import ctypes
import json
import statistics
import sys
from pathlib import Path

import torch
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile

CALLS = 60
# The wait lets the host queue a whole call before the device begins it.
WAIT_CYCLES = 1_000_000
WAIT_KERNEL = "spin_kernel"
EVICTION_KERNEL = "read_lines"


def profiled_us(library: ctypes.CDLL, name: str, *arguments: torch.Tensor | int, cold: bool = False) -> float:
    """The median time from a call's first start to its last end on the device."""
    values = [ctypes.c_longlong(it.data_ptr() if isinstance(it, torch.Tensor) else it) for it in arguments]
    larger_than_cache = torch.zeros(
        2 * torch.cuda.get_device_properties().L2_cache_size, dtype=torch.uint8, device="cuda"
    )
    eviction = [ctypes.c_longlong(number) for number in (larger_than_cache.data_ptr(), len(larger_than_cache))]
    with profile(activities=[ProfilerActivity.CUDA]) as session:
        for _ in range(CALLS):
            torch.cuda._sleep(WAIT_CYCLES)
            # As in kernmark, the caches are evicted right before the call begins, when it is already queued.
            if cold:
                library.evict(*eviction)
            if name == "hidden_stream":
                torch.cuda.synchronize()
            library[name](*values)
            torch.cuda.synchronize()
            torch.cuda._sleep(0)
    on_device = (event for event in session.profiler.kineto_results.events() if event.device_type() == DeviceType.CUDA)
    timed = (event for event in on_device if EVICTION_KERNEL not in event.name())
    events = sorted(timed, key=lambda event: event.start_ns())
    waits = [index for index, event in enumerate(events) if WAIT_KERNEL in event.name()]
    calls = [events[before + 1 : after] for before, after in zip(waits[::2], waits[1::2], strict=True)]
    return float(statistics.median(call[-1].end_ns() - call[0].start_ns() for call in calls) / 1e3)


def uniform(*shape: int) -> torch.Tensor:
    return 2 * torch.rand(shape, device="cuda") - 1


def main() -> None:
    found, path, *numbers = sys.argv[1:]
    length, size, *cycles = map(int, numbers)
    library = ctypes.CDLL(path)

    def record(**values: object) -> None:
        with Path(found).open("a") as file:
            print(json.dumps(values), file=file)

    done = torch.zeros(1, dtype=torch.int32, device="cuda")
    for name in ("default_stream", "given_stream", "three_kernels", "hidden_stream", "synchronizes"):
        for count in cycles:
            record(
                launcher=name, size=count, cache="cold", time_us=profiled_us(library, name, done, count, 0, cold=True)
            )
    workspace = torch.empty(1 << 20, dtype=torch.uint8, device="cuda")
    of_sum = (uniform(1), uniform(length), length, workspace, len(workspace))
    matrices = [uniform(size, size).half() for _ in range(3)]
    for cache in ("cold", "warm"):
        cold = cache == "cold"
        record(
            launcher="sum_cub", size=length, cache=cache, time_us=profiled_us(library, "call_cub", *of_sum, cold=cold)
        )
        time_us = profiled_us(library, "call_cutlass", *matrices, size, cold=cold)
        record(launcher="cutlass", size=size, cache=cache, time_us=time_us)


if __name__ == "__main__":
    main()
