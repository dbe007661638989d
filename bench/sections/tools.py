"""`--once` under Nsight Compute and compute-sanitizer."""

import re

from harness.kernmark import KERNELS, Bench
from harness.process import Finished
from harness.report import Report

METRIC = "gpu__time_duration.sum"
NCU = ["ncu", "--profile-from-start", "off", "--clock-control", "none", "--csv", "--metrics", METRIC]
SANITIZER = ["compute-sanitizer", "--tool", "memcheck"]


def launch_once(bench: Bench, tool: list[str], kernel: str) -> Finished:
    arguments = [str(KERNELS / "tools.toml"), "--only", kernel, "--once", "--timeout", "60"]
    return bench.execute(f"tools-{tool[0]}-{kernel}", *arguments, wrapper=[*tool, "--target-processes", "all"]).process


def judge(report: Report, process: Finished, name: str, measured: str, target: str, met: bool) -> None:
    if not met:
        print(process.tail(), flush=True)
    report.figure(name, f"{measured}, {process.ending()}", target, met)


def profile(bench: Bench, report: Report) -> None:
    process = launch_once(bench, NCU, "sound")
    launches = [line for line in process.output().splitlines() if f'"{METRIC}"' in line]
    met = process.status == 0 and len(launches) == 1 and "twice" in launches[0]
    judge(report, process, "`ncu`: launches profiled", str(len(launches)), "the kernel's alone", met)


def sanitize(bench: Bench, report: Report, kernel: str) -> None:
    process = launch_once(bench, SANITIZER, kernel)
    output, name = process.output(), f"`compute-sanitizer`: `{kernel}`"
    is_reported = re.search(r"Invalid __global__ write.*\n.*twice", output) is not None
    finding = "invalid write" if is_reported else "no invalid write"
    if kernel == "sound":
        errors = re.findall(r"ERROR SUMMARY: (\d+ errors?)", output)
        met = process.status == 0 and set(errors) == {"0 errors"}
        judge(report, process, name, ", ".join(errors) or "no summary", "0 errors", met)
    elif kernel == "wild-store":
        judge(report, process, name, finding, "invalid write", is_reported)
    else:
        # A store into a guard band is within the allocation, so finding it may be left to the memory validator.
        is_named = "writes past the end of y" in output
        finding += ", named by the validator" * is_named
        judge(report, process, name, finding, "found by either", is_reported or is_named)


def measure(bench: Bench, report: Report) -> None:
    with report.attempt("`ncu`"):
        profile(bench, report)
    for kernel in ("sound", "wild-store", "one-past-the-end"):
        sanitize(bench, report, kernel)
