"""A search over a model's GEMMs that starts from the earlier problems, against one that starts afresh on each."""

from collections import defaultdict
from itertools import pairwise
from statistics import mean

from harness.kernmark import KERNELS, Bench, Run, count_statuses
from harness.report import Report

# The four projections of a layer of Llama 3 8B, as rows and columns of their weights, at three numbers of tokens.
WEIGHTS = [(6144, 4096), (4096, 4096), (28672, 4096), (4096, 14336)]
TOKENS = [64, 256, 1024]
SIZES = [(m, n, k) for n in TOKENS for m, k in WEIGHTS]
PROBLEMS = [f"gemm:m={m},n={n},k={k},type=bf16,trans_a=T" for m, n, k in SIZES]
KERNEL = ["-k", str(KERNELS / "learning.toml"), "--only", "wide-mma.*", "--without", "cublaslt"]
SEEDS = [1, 2, 3]
BUDGETS = [8, 16, 32]
# The true times come from a sweep with this many samples of each variant.
SAMPLES = 3

Times = dict[str, dict[str, float]]


def options(seed: int, budget: int) -> list[str]:
    return [*KERNEL, "--seed", str(seed), "--budget", str(budget)]


def scores(run: Run, truth: Times, budget: int) -> dict[str, float]:
    """For each problem, its best true time over the best true time of the first variants that the run has tried."""
    tried = defaultdict(list)
    for record in run.records("result"):
        tried[record["problem"]].append(record["row"]["solution"]["name"])
    found = {}
    for problem, names in tried.items():
        times = truth[problem]
        found[problem] = min(times.values()) / min(times.get(name, float("inf")) for name in names[:budget])
    return found


def measure(bench: Bench, report: Report) -> None:
    sweep = bench.run("learning-sweep", *PROBLEMS, *KERNEL, "--syncs", str(SAMPLES))
    report.figure(f"the sweep of {len(PROBLEMS)} GEMMs", count_statuses(sweep.rows))
    truth: Times = defaultdict(dict)
    for row in sweep.rows:
        if row["status"] == "passed":
            truth[row["problem"]][row["solution"]] = row["time_us"]
    # The first problem has nothing to learn from.
    later = list(truth)[1:]

    afresh: dict[int, list[float]] = defaultdict(list)
    learnt: dict[int, list[float]] = defaultdict(list)
    for seed in SEEDS:
        for index, problem in enumerate(PROBLEMS[1:]):
            # One seed would give all problems the same first variants.
            own_seed = seed * len(PROBLEMS) + index
            run = bench.run("learning-afresh", problem, *options(own_seed, max(BUDGETS)))
            # A search with a smaller budget would have tried the first of these variants.
            for budget in BUDGETS:
                afresh[budget].extend(scores(run, truth, budget).values())
        for budget in BUDGETS[:-1]:
            found = scores(bench.run("learning-learnt", *PROBLEMS, *options(seed, budget)), truth, budget)
            learnt[budget].extend(found[problem] for problem in later)

    rows = []
    for half, whole in pairwise(BUDGETS):
        ours, fresh = mean(learnt[half]), mean(afresh[whole])
        rows.append([half, f"{ours:.3f}", f"{mean(afresh[half]):.3f}", f"{fresh:.3f}"])
        report.figure(f"{half} variants from earlier problems", f"{ours:.3f}", f"≥ {fresh:.3f}", ours >= fresh)
    caption = (
        f"{report.device}. The best time of a problem over the best time found, as a mean over {len(SEEDS)} seeds and "
        f"the {len(later)} GEMMs after the first."
    )
    report.table(caption, ["budget", "from earlier problems", "afresh", "afresh with twice the budget"], rows)
