"""The search on recorded spaces, beside Kernel Tuner's best strategies, and what the search itself costs."""

import json
import subprocess
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from statistics import mean

from harness.kernmark import REPOSITORY, Bench, Row
from harness.peers import PEERS
from harness.report import Report, number
from sections import learning, spaces

SEEDS = 20
TARGETS = {25: 0.82, 50: 0.90, 100: 0.97, 200: 0.99}
# The targets are for these six spaces. So are the scores of Kernel Tuner 1.5.0, which stand in if it isn't installed.
STANDARD = {"convolution-a100", "convolution-mi250x", "dedispersion-a100", "dedispersion-mi250x"}
STANDARD |= {"gemm-rtx3090", "pnpoly-rtx3090"}
KERNEL_TUNER = {25: 0.75, 50: 0.84, 100: 0.92, 200: 0.98}
# The search's constants were chosen on the six, and on these.
ALSO_TUNED_ON = {"convolution-a4000", "convolution-w6600", "dedispersion-w6600", "gemm-rtx2080ti"}
# More compilers mean more pending variants. Fewer than 8 or more than 16 make no further difference.
COMPILERS = [8, 16]
LEARNING_BUDGETS = [12, 25, 50, 100]
LONG_BUDGET = 5000
# The times of the sweep in `learning`, on an H100.
RECORDED_GEMMS = [REPOSITORY / f"bench/recordings/{m}x{n}x{k}.csv" for m, n, k in learning.SIZES]
GEMM_SEEDS = 100


def name_of(file: str | Path) -> str:
    return Path(file).name.partition(".")[0]


def json_lines(command: Sequence[str | Path | int]) -> list[Row]:
    output = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, check=True).stdout
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


def replay(*arguments: str | Path | int) -> list[Row]:
    """Runs the search's own crate on recorded times, since no device could give them."""
    example = ["--manifest-path", str(REPOSITORY / "libs/search/Cargo.toml"), "--example", "recorded"]
    return json_lines(["cargo", "run", "--quiet", "--release", *example, "--", *arguments])


def score(results: list[Row], budget: int) -> float:
    return float(mean(result["scores"][budget - 1] for result in results))


def kernel_tuner_scores(files: list[Path]) -> dict[int, float]:
    """At each budget, the mean score of the strategy that is best on these files."""
    scores = defaultdict(list)
    for file in files:
        for found in json_lines([sys.executable, "-W", "ignore", PEERS / "search.py", SEEDS, file]):
            scores[found["budget"], found["strategy"]].append(found["score"])
    return {budget: max(mean(each) for key, each in scores.items() if key[0] == budget) for budget in TARGETS}


def compare(bench: Bench, report: Report, group: str, files: list[Path]) -> None:
    is_standard = set(map(name_of, files)) == STANDARD
    peer = KERNEL_TUNER if is_standard else {}
    peer_name = "Kernel Tuner's best strategy, as recorded"
    if bench.with_peers and find_spec("kernel_tuner"):
        peer = kernel_tuner_scores(files)
        peer_name = "Kernel Tuner's best strategy"
    by_compilers = {compilers: replay(compilers, SEEDS, max(TARGETS), *files) for compilers in COMPILERS}
    rows = {f"`{name_of(result['file'])}`": [result] for result in by_compilers[COMPILERS[0]]}
    for compilers, results in by_compilers.items():
        rows[f"the mean, with {compilers} compilers"] = results
        least = {budget: max(TARGETS[budget] * is_standard, peer.get(budget, 0)) for budget in TARGETS}
        measured = ", ".join(f"{score(results, budget):.3f}" for budget in TARGETS)
        target = "≥ " + ", ".join(f"{value:.3f}" for value in least.values()) if peer else ""
        met = all(score(results, budget) >= least[budget] for budget in TARGETS) if peer else None
        report.figure(f"{group}, {compilers} compilers", measured, target, met)
    table = [[name, *(f"{score(results, budget):.3f}" for budget in TARGETS)] for name, results in rows.items()]
    table.append([peer_name, *(number(peer.get(budget), ".3f") for budget in TARGETS)])
    caption = f"{group}: the best time of a space over the best time found, as a mean over {SEEDS} seeds."
    report.table(caption, ["budget", *map(str, TARGETS)], table)


def compare_with_learning(report: Report, files: list[Path]) -> None:
    afresh = replay(COMPILERS[0], SEEDS, max(LEARNING_BUDGETS), *files)
    rows = [["afresh"], ["from the earlier ones"]]
    for budget in LEARNING_BUDGETS:
        learnt = replay("--learn", COMPILERS[0], SEEDS, budget, *files)
        later = [index for index, result in enumerate(learnt) if result["earlier"]]
        if not later:
            return
        for row, results in zip(rows, (afresh, learnt), strict=True):
            row.append(f"{score([results[index] for index in later], budget):.3f}")
    caption = "The mean score on the spaces that follow one of the same kernel, on another GPU."
    report.table(caption, ["budget", *map(str, LEARNING_BUDGETS)], rows)


def replay_gemms(report: Report) -> None:
    rows = []
    for compilers in COMPILERS:
        afresh = replay(compilers, GEMM_SEEDS, 2 * max(learning.BUDGETS), *RECORDED_GEMMS)[1:]
        for budget in learning.BUDGETS:
            learnt = replay("--learn", compilers, GEMM_SEEDS, budget, *RECORDED_GEMMS)[1:]
            scores = [score(learnt, budget), score(afresh, budget), score(afresh, 2 * budget)]
            rows.append([compilers, budget, *(f"{it:.3f}" for it in scores)])
    header = ["compilers", "budget", "from earlier problems", "afresh", "afresh with twice the budget"]
    report.table(f"A model's recorded GEMMs after the first, as a mean over {GEMM_SEEDS} seeds.", header, rows)


def own_cost(bench: Bench, report: Report) -> None:
    scripted = replace(bench, device=spaces.DEVICE)
    run = scripted.run("search-cost", spaces.FILE, "--budget", str(LONG_BUDGET), "--seed", "1")
    ms = run.process.wall_s * 1e3 / len(run.rows)
    name = f"a whole search of {len(run.rows)} on the scripted device, for each variant"
    report.figure(name, f"{ms:.2f} ms", "< 5 ms", ms < 5)


def measure(bench: Bench, report: Report) -> None:
    own_cost(bench, report)
    replay_gemms(report)
    files = sorted(bench.spaces.glob("*.csv*")) if bench.spaces else []
    if not files:
        report.figure("recorded spaces", "none; give --spaces")
        return
    groups = {
        "The six standard spaces": [file for file in files if name_of(file) in STANDARD],
        "Other spaces that were tuned on": [file for file in files if name_of(file) in ALSO_TUNED_ON],
        "Held-out spaces": [file for file in files if name_of(file) not in STANDARD | ALSO_TUNED_ON],
    }
    for group, members in groups.items():
        if members:
            compare(bench, report, group, members)
    compare_with_learning(report, files)
