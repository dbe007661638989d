"""The T1 jobs of AutoTuningAssociation/benchmark_hub: their allowed variants beside Kernel Tuner's, and a search."""

import json
import re
from dataclasses import replace
from pathlib import Path

from harness.kernmark import Bench, count_statuses, print_reasons
from harness.peers import run_script
from harness.process import execute
from harness.report import Report

BUDGET = 20
# A launch of some variants takes a second, so a job's search is cut short after this long.
LIMIT_S = 60
REFUSAL = re.compile(r"none of its (\d+) allowed variants can run: (.*)")


def count(bench: Bench, job: Path) -> tuple[int, str | None]:
    """The job's allowed variants, and the reason if it can't run."""
    log = bench.folder(f"t1-count-{job.stem}") / "output.txt"
    process = execute([bench.binary, "variants", job, "--arch", "sm_90", "--json"], log, bench.limit)
    if refusal := REFUSAL.search(log.read_text()):
        return int(refusal[1]), refusal[2]
    process.require_success()
    return json.loads(log.read_text().splitlines()[-1])["allowed"], None


def search(bench: Bench, report: Report, name: str, job: Path) -> str:
    limited = replace(bench, limit=min(bench.limit, LIMIT_S))
    run = limited.run(f"t1-{job.stem}", job, "--budget", str(BUDGET), "--seed", "1")
    wrong = [row for row in run.rows if row["status"] not in ("passed", "skipped")]
    print_reasons(wrong)
    statuses = count_statuses(run.rows)
    winner = run.rows[0]
    report.figure(
        f"{name}: search", statuses, "a winner that passed", run.is_complete() and winner["status"] == "passed"
    )
    if not winner["winner"]:
        return statuses
    speedup = f", {winner['speedup']:.2f}× the default" if winner["speedup"] else ""
    return f"{statuses} in {run.process.wall_s:.0f} s; the best takes {winner['time_us']:,.1f} µs{speedup}"


def measure(bench: Bench, report: Report) -> None:
    hub = bench.corpus / "benchmark_hub"
    jobs = [job for job in sorted(hub.rglob("*.json")) if job.parent.name in ("kernels", "algorithms")]
    if not jobs:
        raise RuntimeError(f"{hub} has no jobs")
    found = run_script(bench, "t1", *map(str, jobs)) if bench.with_peers else []
    peer = {row["job"]: row["allowed"] for row in found}
    table = []
    agreements = 0
    for job in jobs:
        name = f"`{job.relative_to(hub)}`"
        with report.attempt(name):
            allowed, refusal = count(bench, job)
            theirs = peer.get(str(job))
            agreements += allowed == theirs
            outcome = f"can't run: {refusal}" if refusal else search(bench, report, name, job)
            table.append([name, f"{allowed:,}", "" if theirs is None else f"{theirs:,}", outcome])
    if bench.with_peers:
        report.figure("jobs with Kernel Tuner's count", str(agreements), str(len(jobs)), agreements == len(jobs))
    caption = f"{report.device}. Each search tries {BUDGET} variants."
    report.table(caption, ["job", "allowed", "in Kernel Tuner", "search"], table)
