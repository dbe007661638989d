#!/usr/bin/env python3
"""Measures kernmark against its targets and its peers, and prints the tables of docs/reference/performance.md."""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path

from harness.kernmark import KERNELS, REPOSITORY, Bench
from harness.report import Report
from sections import (
    against,
    attention,
    autotune,
    capture,
    checking,
    compare,
    cpu_gemm,
    database,
    energy,
    false_alarms,
    faults,
    gemms,
    host,
    kernelbench,
    launchers,
    learning,
    limits,
    loading,
    models,
    published,
    python_timer,
    races,
    release,
    resnet,
    search,
    small,
    spaces,
    sparse,
    sweep,
    t1,
    timers,
    tools,
    verdicts,
    ways,
)

SECTIONS: dict[str, Callable[[Bench, Report], None]] = {
    "models": models.measure,
    "capture": capture.measure,
    "resnet": resnet.measure,
    "resnet-forward": resnet.forward,
    "false-alarms": false_alarms.measure,
    "hopper": gemms.large,
    "fp8": gemms.float8,
    "skinny": gemms.skinny,
    "deepbench": gemms.deepbench,
    "faults": faults.measure,
    "verdicts": verdicts.measure,
    "checking": checking.measure,
    "timers": timers.measure,
    "launchers": launchers.measure,
    "sweep": sweep.measure,
    "learning": learning.measure,
    "release": release.measure,
    "races": races.measure,
    "compare": compare.measure,
    "against": against.measure,
    "t1": t1.measure,
    "tools": tools.measure,
    "limits": limits.measure,
    "energy": energy.measure,
    "python-timer": python_timer.measure,
    "autotune": autotune.measure,
    "ways": ways.measure,
    "kernelbench": kernelbench.measure,
    "cuda-l1": published.measure,
    "sparse": sparse.measure,
    "attention": attention.measure,
    "small": small.measure,
    "loading": loading.measure,
    "cpu-gemm": cpu_gemm.measure,
    "host": host.measure,
    "spaces": spaces.measure,
    "search": search.measure,
    "database": database.measure,
}
OPERATIONS = REPOSITORY / "tests/operations"
WITH_CORPUS = {"models", "resnet", "false-alarms", "hopper", "skinny", "deepbench", "compare", "sparse", "t1"}
WITH_CORPUS |= {"kernelbench", "cuda-l1"}
WITHOUT_GPU = {"cpu-gemm", "loading", "host", "spaces", "search", "database"}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; by default all")
    parser.add_argument("--kernmark", type=Path, required=True, metavar="BIN", help="a release build")
    parser.add_argument("--corpus", type=Path, metavar="DIR", help="other tools' files: see README.md")
    parser.add_argument("--earlier", type=Path, metavar="BIN", help="for `release`: an earlier release's build")
    parser.add_argument("--operations", type=Path, default=OPERATIONS, metavar="DIR", help="for `verdicts`")
    parser.add_argument("--spaces", type=Path, metavar="DIR", help="for `search`: recorded spaces")
    parser.add_argument("--seeds", type=int, default=5, metavar="N", help="for `verdicts` (default: %(default)s)")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for results.md and every run's files")
    parser.add_argument("--device", default="cuda:0", help="kernmark's device (default: %(default)s)")
    parser.add_argument("--skip-peers", action="store_true", help="leave out NVBench, Triton and Kernel Tuner")
    parser.add_argument("--limit", type=float, default=300, metavar="S", help="for one process (default: %(default)s)")
    arguments = parser.parse_args()
    arguments.sections = arguments.sections or list(SECTIONS)
    if unknown := [name for name in arguments.sections if name not in SECTIONS]:
        parser.error(f"no section `{unknown[0]}`; there are {', '.join(SECTIONS)}")
    if not arguments.corpus and (lacking := [name for name in arguments.sections if name in WITH_CORPUS]):
        parser.error(f"`{lacking[0]}` needs --corpus")
    if not arguments.earlier and "release" in arguments.sections:
        parser.error("`release` needs --earlier")
    if not arguments.kernmark.is_file():
        parser.error(f"{arguments.kernmark}: no such file")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    out = arguments.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    bench = Bench(
        binary=arguments.kernmark.resolve(),
        earlier=(arguments.earlier or arguments.kernmark).resolve(),
        corpus=arguments.corpus or Path(),
        operations=arguments.operations,
        spaces=arguments.spaces,
        seeds=arguments.seeds,
        out=out,
        device=arguments.device,
        with_peers=not arguments.skip_peers,
        limit=arguments.limit,
    )
    report = Report(out / "results.md")
    if set(arguments.sections) - WITHOUT_GPU:
        # It also reads the driver and the compiler from disk, which no section should be charged for.
        with report.attempt("first run"):
            report.device = bench.run("first", KERNELS / "tools.toml", "--only", "sound").device()
    for name in arguments.sections:
        start = time.perf_counter()
        report.begin(name)
        with report.attempt("the section"):
            SECTIONS[name](bench, report)
        print(f"[{name} took {time.perf_counter() - start:.0f} s]", flush=True)
    return 0 if report.finish() else 1


if __name__ == "__main__":
    sys.exit(main())
