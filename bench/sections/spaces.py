"""The time and memory to list a large constrained space, beside Kernel Tuner, and the journal of a search in it."""

import json
import sys
from dataclasses import replace
from importlib.util import find_spec
from statistics import median

from harness.kernmark import KERNELS, Bench
from harness.peers import PEERS
from harness.process import measure_process
from harness.report import Report

FILE = KERNELS / "spaces.toml"
DEVICE = f"scripted:{KERNELS / 'host-script.toml'}"
REPEATS = 5
BUDGET = 200


def list_variants(bench: Bench, report: Report) -> None:
    runs = [measure_process([bench.binary, "variants", FILE, "--device", DEVICE, "--list"]) for _ in range(REPEATS)]
    # The first line names the problem.
    allowed = len(runs[0][0].splitlines()) - 1
    seconds = median(run[1] for run in runs)
    mib = max(run[2] for run in runs) / 2**20
    lines = [["`kernmark variants --list`", f"{allowed:,}", f"{seconds:.2f} s", f"{mib:.0f} MiB"]]
    report.figure("time to list the allowed variants", f"{seconds:.2f} s", "< 5 s", seconds < 5)
    report.figure("peak memory", f"{mib:.0f} MiB", "< 200 MiB", mib < 200)

    if bench.with_peers and find_spec("kernel_tuner"):
        peer = [measure_process([sys.executable, PEERS / "spaces.py"]) for _ in range(REPEATS)]
        found = [json.loads(output) for output, _, _ in peer]
        count = found[0]["allowed"]
        peer_s = median(one["seconds"] for one in found)
        peer_mib = max(run[2] for run in peer) / 2**20
        lines.append(["Kernel Tuner's `Searchspace`", f"{count:,}", f"{peer_s:.2f} s", f"{peer_mib:.0f} MiB"])
        report.figure("allowed variants", f"{allowed:,}", f"{count:,}, as in Kernel Tuner", allowed == count)
    caption = (
        f"4,440,000 combinations; the median of {REPEATS}. kernmark's time is the whole process, which prints every "
        "name. Kernel Tuner's is the one call, and its memory includes Python and its imports."
    )
    report.table(caption, ["program", "allowed", "time", "peak memory"], lines)


def search(bench: Bench, report: Report) -> None:
    run = replace(bench, device=DEVICE).run("spaces-search", FILE, "--budget", str(BUDGET), "--seed", "1")
    run.process.require_success()
    if len(run.rows) != BUDGET:
        raise RuntimeError(f"the search has {len(run.rows)} rows")
    megabytes = (run.folder / "run.jsonl").stat().st_size / 1e6
    report.figure(f"journal of a search of {BUDGET}", f"{megabytes:.2f} MB", "< 2 MB", megabytes < 2)


def measure(bench: Bench, report: Report) -> None:
    list_variants(bench, report)
    search(bench, report)
