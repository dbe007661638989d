"""`kernmark.autotune` beside `triton.autotune`, on a matrix product and an attention kernel."""

import math
import statistics

from harness import peers
from harness.kernmark import Bench, Row
from harness.report import Report

KERNELS = ("matmul", "attention")
RUNS = 10
# Triton needs over ten seconds for each run, even once the configs are compiled.
PEER_RUNS = 5
TARGET = 8
MARGIN = 1.01


def measure(bench: Bench, report: Report) -> None:
    lines = []
    for kernel in KERNELS:
        *ours, yardstick = peers.run_script(bench, "autotune", kernel, "kernmark", str(RUNS))
        theirs = peers.run_script(bench, "autotune", kernel, "triton", str(PEER_RUNS)) if bench.with_peers else []
        long_us = yardstick["long_us"]
        for tuner, runs in (("`kernmark.autotune`", ours), ("`triton.autotune`", theirs)):
            if runs:
                lines.append([f"{kernel}, {yardstick['configs']} configs", tuner, *cells(runs, long_us)])
        hits = count_hits(ours, long_us)
        report.figure(f"{kernel}: winners within 1% of the best", f"{hits} of {RUNS}", f"{RUNS}", hits == RUNS)
        if theirs:
            factor = theirs[0]["wall_s"] / ours[0]["wall_s"]
            report.figure(
                f"{kernel}: as fast as Triton, empty caches", f"{factor:.1f}×", f"{TARGET}×", factor >= TARGET
            )
    header = ["kernel", "tuner", "empty caches", "once compiled", "winners within 1%", "a tuned call on the host"]
    report.table(f"{report.device}.", header, lines)


def cells(runs: list[Row], long_us: dict[str, float]) -> list[str]:
    return [
        f"{runs[0]['wall_s']:.1f} s",
        f"{statistics.median(run['wall_s'] for run in runs[1:] or runs):.1f} s",
        f"{count_hits(runs, long_us)} of {len(runs)}",
        f"{min(run['call_us'] for run in runs):.1f} µs",
    ]


def count_hits(runs: list[Row], long_us: dict[str, float]) -> int:
    return sum(long_us.get(str(run["winner"]), math.inf) <= MARGIN * min(long_us.values()) for run in runs)
