"""Whether each kernel named `right-…` passes and each named `wrong-…` fails, on every size and seed."""

from collections import Counter

from harness.kernmark import Bench, Row
from harness.report import Report

KINDS = {"right": {"passed"}, "wrong": {"failed", "crashed"}}


def is_judged_rightly(row: Row) -> bool:
    return row["status"] in KINDS[row["solution"].partition("-")[0]]


def measure(bench: Bench, report: Report) -> None:
    rows = []
    for file in sorted(bench.operations.glob("*.toml")):
        for seed in range(1, bench.seeds + 1):
            with report.attempt(f"{file.stem}, seed {seed}"):
                run = bench.run(f"verdicts-{file.stem}", file, "--syncs", "1", "--seed", str(seed))
                rows += [row | {"file": file.stem} for row in run.rows]
    for kind in KINDS:
        of_kind = [row for row in rows if row["solution"].startswith(f"{kind}-")]
        kernels = {(row["file"], row["solution"]) for row in of_kind}
        misjudged = {(row["file"], row["solution"]) for row in of_kind if not is_judged_rightly(row)}
        measured = f"{len(kernels - misjudged)} of {len(kernels)}"
        report.figure(f"{kind} kernels judged so on every size and seed", measured, "all", not misjudged)
    misses = Counter((row["problem"], row["solution"], row["status"]) for row in rows if not is_judged_rightly(row))
    table = [[*miss, f"{count} of {bench.seeds}"] for miss, count in misses.items()]
    report.table(f"{report.device}. The rows that were misjudged.", ["problem", "kernel", "status", "seeds"], table)
