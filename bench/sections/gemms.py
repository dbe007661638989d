"""The stock GEMM kernels against cuBLASLt's default, each pair from one race."""

from pathlib import Path
from statistics import geometric_mean

from harness.kernmark import Bench, Row, Run, count_statuses, print_reasons
from harness.report import Report

ONLY_THE_BASELINE = ["-p", "cublaslt:algorithms=0"]
SWEEP_S = 180


def fastest(rows: list[Row], is_wanted: bool) -> Row:
    """The baseline, or else the fastest of the others."""
    passed = [row for row in rows if row["status"] == "passed" and row["baseline"] == is_wanted]
    return min(passed, key=lambda row: row["time_us"])


def run_checked(bench: Bench, name: str, *arguments: str | Path) -> Run:
    run = bench.run(name, *arguments)
    print_reasons(row for row in run.rows if row["status"] not in ("passed", "skipped"))
    run.process.require_success()
    return run


def compare(report: Report, problems: list[list[Row]], rate: str, unit: str, scale: float) -> list[float]:
    """Each problem's speed-up of the stock kernel."""
    pairs = [(fastest(rows, is_wanted=False), fastest(rows, is_wanted=True)) for rows in problems]
    speedups = [theirs["time_us"] / ours["time_us"] for ours, theirs in pairs]
    report.table(
        f"{report.device}.",
        ["problem", "stock kernel", "µs", unit, "cuBLASLt's µs", "share of its speed"],
        [
            [
                f"`{ours['problem']}`",
                f"`{ours['solution']}`",
                f"{ours['time_us']:.1f}",
                f"{ours[rate] / ours['time_us'] / scale:.0f}",
                f"{theirs['time_us']:.1f}",
                f"{speedup:.0%}",
            ]
            for (ours, theirs), speedup in zip(pairs, speedups, strict=True)
        ],
    )
    return speedups


def large(bench: Bench, report: Report) -> None:
    cubes = [f"gemm:m={size},n={size},k={size},type=bf16" for size in (4096, 8192)]
    llama = bench.corpus / "gemm-logs/hipblaslt_profile_llama31_8b.yaml"
    run = run_checked(bench, "hopper", *cubes, llama, "-k", "gemm-wgmma", *ONLY_THE_BASELINE)
    speedups = compare(report, run.problems(), "flops", "TFLOP/s", 1e6)
    least, mean = min(speedups), geometric_mean(speedups)
    report.figure("`gemm-wgmma` over the default: the least", f"{least:.1%}", "≥ 90%", least >= 0.9)
    report.figure("the geometric mean", f"{mean:.1%}", "≥ 95%", mean >= 0.95)


def float8(bench: Bench, report: Report) -> None:
    cubes = [f"m={size},n={size},k={size}" for size in (4096, 8192)]
    # On Hopper, cuBLASLt multiplies 8-bit floats only if both inputs run along k.
    plain = [f"gemm:{cube},type=e4m3,trans_a=T{scales}" for cube in cubes for scales in ("", ",scale_a=1,scale_b=1")]
    run = run_checked(bench, "fp8", *plain, "-k", "gemm-wgmma-fp8", *ONLY_THE_BASELINE)
    least = min(compare(report, run.problems(), "flops", "TFLOP/s", 1e6))
    report.figure("`gemm-wgmma-fp8` over the default: the least", f"{least:.1%}", "≥ 90%", least >= 0.9)

    scaled = [f"block_scaled_gemm:{cube}" for cube in cubes]
    run = run_checked(bench, "fp8-blocks", *scaled, "-k", "block-scaled-gemm-wgmma", *ONLY_THE_BASELINE)
    least = min(compare(report, run.problems(), "flops", "TFLOP/s", 1e6))
    report.figure("`block-scaled-gemm-wgmma` over the default: the least", f"{least:.1%}")


def skinny(bench: Bench, report: Report) -> None:
    log = bench.corpus / "gemm-logs/hipblaslt_qwen3_32b_head13.log"
    run = run_checked(bench, "skinny", log, "-k", "gemm-skinny", *ONLY_THE_BASELINE)
    problems = [rows for rows in run.problems() if rows[0]["dims"]["n"] <= 16]
    speedups = compare(report, problems, "bytes", "GB/s", 1e3)
    mean = geometric_mean(
        speedup for rows, speedup in zip(problems, speedups, strict=True) if rows[0]["dims"]["n"] == 1
    )
    report.figure("`gemm-skinny` over the default at n = 1, geometric mean", f"{mean:.2f}×", "≥ 1×", mean >= 1)


def deepbench(bench: Bench, report: Report) -> None:
    run = run_checked(bench, "deepbench", bench.corpus / "deepbench/gemm.csv", "-p", "table:type=f16")
    # The winner's and the baseline's times come from fresh samples, taken after the race.
    winners = [row for row in run.rows if row["winner"] and row["status"] == "passed"]
    groups: dict[str, list[float]] = {}
    for row in winners:
        groups.setdefault("cublaslt.default" if row["baseline"] else row["family"], []).append(row["speedup"])
    report.table(
        f"{report.device}: {count_statuses(run.rows)}.",
        ["winner", "problems", "gain, geometric mean", "largest gain"],
        [
            [f"`{name}`", len(gains), f"{geometric_mean(gains):.2f}×", f"{max(gains):.2f}×"]
            for name, gains in sorted(groups.items())
        ],
    )
    mean, is_whole = geometric_mean(row["speedup"] for row in winners), len(winners) == len(run.problems())
    name = f"the winners over the default on {len(winners)} problems, geometric mean"
    report.figure(name, f"{mean:.3f}×", "≥ 1.10×", is_whole and mean >= 1.1)
    report.figure("the whole sweep", f"{run.process.wall_s:.0f} s", f"< {SWEEP_S} s", run.process.wall_s < SWEEP_S)
