"""The time and memory that a large Matrix Market file takes to load, beside SciPy."""

import json
import os
import sys
import tempfile
from pathlib import Path
from statistics import median

from harness.kernmark import Bench
from harness.peers import PEERS
from harness.process import measure_process
from harness.report import Report

ROWS = 10**6
ENTRIES = 10**7
REPEATS = 5
# The bytes of a value.
TYPES = {"f32": 4, "f64": 8}


def scipy(*arguments: object) -> tuple[str, float, int]:
    return measure_process([sys.executable, PEERS / "matrix_market.py", *map(str, arguments)])


def compare(bench: Bench, report: Report, file: Path, order: str) -> list[list[object]]:
    scipy("write", file, ROWS, ENTRIES, order)
    peer, ours = [], {name: list[tuple[str, float, int]]() for name in TYPES}
    for _ in range(REPEATS):
        peer.append(scipy("read", file))
        for name, runs in ours.items():
            runs.append(measure_process([bench.binary, "problems", "--json", file, "-p", f"matrix-market:type={name}"]))
    peer_s = median(float(output) for output, _, _ in peer)
    lines: list[list[object]] = [[order, "`scipy.io.mmread`", f"{peer_s:.3f} s", f"{peer[0][2] / 2**20:.0f} MiB"]]
    for name, runs in ours.items():
        if (nnz := json.loads(runs[0][0])["dims"]["nnz"]) != ENTRIES:
            raise RuntimeError(f"kernmark read {nnz} entries")
        seconds, peak = median(run[1] for run in runs), max(run[2] for run in runs)
        lines.append([order, f"kernmark, `{name}`", f"{seconds:.3f} s", f"{peak / 2**20:.0f} MiB"])
        faster, larger = peer_s / seconds, peak / (4 * (ROWS + 1) + (4 + TYPES[name]) * ENTRIES)
        report.figure(f"{order}, `{name}`: speed over SciPy's", f"{faster:.2f}×", "≥ 1", faster >= 1)
        report.figure(f"{order}, `{name}`: peak memory over the CSR form", f"{larger:.2f}×", "< 3", larger < 3)
    return lines


def measure(bench: Bench, report: Report) -> None:
    with tempfile.TemporaryDirectory() as folder:
        orders = ("by-column", "shuffled")
        lines = [line for order in orders for line in compare(bench, report, Path(folder, "large.mtx"), order)]
    caption = (
        f"{ENTRIES:,} entries on {len(os.sched_getaffinity(0))} cores; the median of {REPEATS}. kernmark's time is the "
        "whole process, with the conversion to CSR and the key's hash. SciPy's is the one call, which gives COO."
    )
    report.table(caption, ["entries", "reader", "time", "peak memory"], lines)
