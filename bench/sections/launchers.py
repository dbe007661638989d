"""Launchers: kernmark's times beside those of PyTorch's profiler, and the examples with CUB and CUTLASS."""

import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import peers
from harness.kernmark import KERNELS, REPOSITORY, Bench, Row, count_statuses, print_reasons
from harness.process import execute
from harness.report import Report, number
from sections.timers import judge

EXAMPLES = REPOSITORY / "examples/launchers"
CYCLES: list[int] = tomllib.loads((KERNELS / "launchers.toml").read_text())["problem"]["dims"]["cycles"]
SUM_LENGTH: int = tomllib.loads((EXAMPLES / "reduce.toml").read_text())["problem"]["dims"]["n"]
GEMM_SIZE = 2048
GEMM = [f"gemm:m={GEMM_SIZE},n={GEMM_SIZE},k={GEMM_SIZE},type=f16,trans_a=T", "-k", str(EXAMPLES / "cutlass_gemm.toml")]
# The variant in peers/launchers.cu.
PROFILED_GEMM = "cutlass.TILE_M-128.TILE_N-128.TILE_K-32.STAGES-3"
LIBRARIES = {"cub": [str(EXAMPLES / "reduce.toml"), "--only", "sum_cub"], "cutlass": [*GEMM, "--only", PROFILED_GEMM]}
ALLOWED_US = 0.2

# By launcher, size and the state of the caches.
Rows = dict[tuple[str, int, str], Row]


def build_library(bench: Bench) -> Path:
    folder = bench.folder("launchers-library")
    options = ["-std=c++17", "-O3", "-arch=native", "--expt-relaxed-constexpr", "-shared", "-Xcompiler=-fPIC"]
    command = ["nvcc", *options, str(peers.PEERS / "launchers.cu"), "-o", str(folder / "launchers.so")]
    execute(command, folder / "nvcc.txt", bench.limit).require_success()
    return folder / "launchers.so"


def ask_kernmark(bench: Bench, *options: str) -> Rows:
    """A fixed number of samples, since the race would take only two of a slow launcher."""
    options = ("--syncs", "30", *options)
    rows = bench.run("launchers-spins", KERNELS / "launchers.toml", *options).rows
    for cache in ("cold", "warm"):
        for name, arguments in LIBRARIES.items():
            rows += bench.run(f"launchers-{name}", *arguments, "--cache", cache, *options).rows
    print_reasons(row for row in rows if row["status"] != "passed")
    return {(row["solution"].partition(".")[0], next(iter(row["dims"].values())), row["cache"]): row for row in rows}


def tune_gemm(bench: Bench, report: Report) -> None:
    run = bench.run("launchers-tuning", *GEMM)
    variants = [row for row in run.rows if row["solution"].startswith("cutlass.")]
    best = variants[0]
    baseline = next(row for row in run.rows if row["baseline"])
    report.figure("CUTLASS's tile shapes", f"{count_statuses(variants)}, in {run.process.wall_s:.0f} s")
    times = f"{best['time_us']:.1f} µs; cuBLASLt's default {baseline['time_us']:.1f} µs"
    report.figure(f"the best, `{best['solution']}`", times)


def measure(bench: Bench, report: Report) -> None:
    with ThreadPoolExecutor() as pool:
        library = pool.submit(build_library, bench)
        tune_gemm(bench, report)
    default = ask_kernmark(bench)
    events = ask_kernmark(bench, "--timer", "events")
    sizes = map(str, [SUM_LENGTH, GEMM_SIZE, *CYCLES])
    found = peers.run_script(bench, "launchers", str(library.result()), *sizes)
    profiled = {(answer["launcher"], answer["size"], answer["cache"]): answer["time_us"] for answer in found}

    table = []
    for key, truth in profiled.items():
        times = (truth, default[key]["time_us"], events[key]["time_us"], default[key]["host_us"])
        table.append([f"`{key[0]}`", f"{key[1]:,}", key[2], *(number(time, ".2f") for time in times)])
    header = ["launcher", "cycles or size", "caches", "profiler", "kernmark", "with events", "`host_us`"]
    report.table(f"{report.device}. Times in µs.", header, table)
    judge(
        report, "kernmark − profiler", [(default[key]["time_us"], truth) for key, truth in profiled.items()], ALLOWED_US
    )
