"""`run --against` as a gate: how often it finds a slowdown of 2%, and how often it fails an unchanged file.

Each run has three spins of different lengths, and a kernel with two variants that memory limits.
"""

from collections import defaultdict
from pathlib import Path
from statistics import median

from harness.kernmark import KERNELS, Bench, Row, Run
from harness.report import Report

SLOWER = 1.02
FILES = ["compare-spins.toml", "against-memory.toml"]
SOURCES = ["spin.cu", "against-memory.cu"]
# It changes the binary, and the place of the timed kernel in it.
UNRELATED = '// A comment.\nextern "C" __global__ void unrelated(float* y) { y[threadIdx.x] *= 3; }\n'


def write_version(bench: Bench, name: str, factor: float = 1.0, preamble: str = "") -> Path:
    folder = bench.folder(f"against-{name}-files")
    for source in SOURCES:
        (folder / source).write_text(preamble + (KERNELS / source).read_text())
    for file in FILES:
        text = (KERNELS / file).read_text().replace("* 1.0", f"* {factor}")
        # The emulator would take hours for the GPU's size.
        (folder / file).write_text(text.replace("33554432", "65536") if bench.device == "cpu" else text)
    return folder


def run_series(bench: Bench, name: str, count: int, today: Path, earlier: Path) -> list[Run]:
    files = [today / file for file in FILES]
    runs = [bench.run(f"against-{name}", *files, "--against", earlier) for _ in range(count)]
    if not all(run.is_complete() for run in runs):
        raise RuntimeError(f"a run of the series `{name}` is incomplete")
    return runs


def comparisons(runs: list[Run]) -> dict[str, list[Row]]:
    """For each problem, the row with its comparison in each run."""
    by_problem = defaultdict(list)
    for row in (row for run in runs for row in run.rows if "against" in row):
        by_problem[row["problem"].rpartition("-")[0]].append(row)
    return by_problem


def summarise(series: str, problem: str, rows: list[Row]) -> list[str]:
    changes = [row["against_change"] for row in rows]
    return [
        series,
        problem,
        f"{median(row['against_earlier_us'] for row in rows):.1f}",
        f"{median(changes):+.2%}",
        f"{min(changes):+.2%} to {max(changes):+.2%}",
        f"{median(row['against_pairs'] for row in rows):.0f}",
        f"{sum(row['against'] == 'slower' for row in rows)} of {len(rows)}",
    ]


def measure(bench: Bench, report: Report) -> None:
    earlier = write_version(bench, "earlier")
    series = {
        "slower": run_series(bench, "slower", 10, write_version(bench, "slower", factor=SLOWER), earlier),
        "unchanged": run_series(bench, "unchanged", 20, write_version(bench, "unchanged"), earlier),
        "unrelated": run_series(bench, "unrelated", 10, write_version(bench, "unrelated", preamble=UNRELATED), earlier),
    }
    header = ["series", "problem", "earlier (µs)", "median change", "range", "pairs", "`slower`"]
    lines = [summarise(name, *item) for name, runs in series.items() for item in comparisons(runs).items()]
    report.table("Each problem's comparisons.", header, lines)

    for problem, rows in comparisons(series["slower"]).items():
        found = sum(row["against"] == "slower" for row in rows)
        report.figure(f"2% slower, found: {problem}", f"{found} of {len(rows)}", "≥ 9", found >= 9)
    for name, title in [("unchanged", "unchanged files"), ("unrelated", "files with an unrelated edit")]:
        alarms = sum(run.process.status != 0 for run in series[name])
        report.figure(f"runs of {title} that fail", f"{alarms} of {len(series[name])}", "≤ 1", alarms <= 1)
