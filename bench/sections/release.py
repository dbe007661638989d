"""Whole runs beside those of an earlier release, taking turns."""

from dataclasses import replace
from pathlib import Path
from statistics import median

from harness import peers
from harness.kernmark import KERNELS, REPOSITORY, Bench
from harness.report import Report

# Each file, with its runs on an empty compile cache and on a full one.
FILES = [(REPOSITORY / "examples/softmax/softmax.toml", 3, 9), (KERNELS / "sgemm.toml", 2, 3)]
MAX_RATIO = 1.25


def wall_time(bench: Bench, file: Path, cache: Path) -> float:
    run = bench.run(f"release-{file.stem}", file, environment=peers.NO_DRIVER_CACHE | {"KERNMARK_CACHE": str(cache)})
    run.process.require_success()
    return run.process.wall_s


def measure(bench: Bench, report: Report) -> None:
    releases = [replace(bench, binary=bench.earlier), bench]
    rows = []
    for file, empty_runs, full_runs in FILES:
        empty = [[bench.folder("cache-release") for _ in releases] for _ in range(empty_runs)]
        for state, rounds in (("empty", empty), ("full", empty[:1] * full_runs)):
            times = [
                [wall_time(it, file, cache) for it, cache in zip(releases, caches, strict=True)] for caches in rounds
            ]
            earlier, today = map(median, zip(*times, strict=True))
            ratio = today / earlier
            rows.append([f"`{file.name}`", state, len(rounds), f"{earlier:.2f} s", f"{today:.2f} s", f"{ratio:.2f}×"])
            report.figure(f"`{file.name}`, {state} cache", f"{ratio:.2f}×", f"≤ {MAX_RATIO}×", ratio <= MAX_RATIO)
    header = ["file", "compile cache", "runs", "the earlier release", "this one", "ratio"]
    report.table(f"{report.device}. Each time is the median of whole processes.", header, rows)
