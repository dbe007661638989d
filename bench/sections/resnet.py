"""ResNet-50's convolutions: a log's winners and find-db, and the stock kernel's forward pass beside cuDNN's."""

from collections import Counter
from statistics import geometric_mean

from harness.kernmark import Bench, Row, Run, count_statuses, print_reasons
from harness.report import Report
from sections.gemms import fastest, run_checked

LOG = "miopen-logs/miopen_Resnet50_v1.5_FP32_BS256.txt"
# A tie between two of cuDNN's engines would otherwise take most of the run.
RACE_S = "0.1"
# The width, the number of blocks, and the height of the output, of each of the network's stages.
STAGES = [(64, 3, 56), (128, 4, 28), (256, 6, 14), (512, 3, 7)]
# The type, the layout and the batch size of each forward pass.
PASSES = [("f16", "NHWC", 256), ("f16", "NCHW", 256), ("bf16", "NHWC", 32), ("bf16", "NCHW", 32)]


def expected_keys(bench: Bench) -> set[str]:
    rows = (line.split("\t") for line in (bench.corpus / "expected-keys.tsv").read_text().splitlines())
    return {key for file, _, key in rows if file == LOG}


def compare_families(run: Run, report: Report) -> None:
    """Each family's fastest solution of each problem, against the baseline."""
    timed = [row for row in run.rows if row["status"] == "passed" and row["time_us"]]
    baselines = {row["problem"]: row["time_us"] for row in timed if row["baseline"]}
    groups: dict[str, list[Row]] = {
        "`cudnn.default`": [row for row in timed if row["baseline"]],
        "`cudnn`": [row for row in timed if row["family"] == "cudnn"],
        "`cudnn`, without TF32": [row for row in timed if row["family"] == "cudnn" and not row["precision"]],
        "`conv-implicit-gemm`": [row for row in timed if row["family"] == "conv-implicit-gemm"],
        "`conv-direct`": [row for row in timed if row["family"] == "conv-direct"],
    }
    table = []
    for name, rows in groups.items():
        best = {row["problem"]: row["time_us"] for row in sorted(rows, key=lambda row: -row["time_us"])}
        speedups = [baselines[problem] / time for problem, time in best.items() if problem in baselines]
        speedup = f"{geometric_mean(speedups):.2f}×" if speedups else "–"
        table.append(
            [name, len(best), sum(row["winner"] for row in rows), f"{sum(best.values()) / 1e3:.1f} ms", speedup]
        )
    header = ["fastest of", "problems", "wins", "sum of times", "speed-up over the baseline, geometric mean"]
    report.table(f"{report.device}. Solutions: {count_statuses(run.rows)}.", header, table)


def measure(bench: Bench, report: Report) -> None:
    expected, database = expected_keys(bench), bench.folder("resnet-db") / "resnet.fdb.txt"
    arguments = [str(bench.corpus / LOG), "-p", f"find-db:path={database}", "--race-time", RACE_S]
    run = bench.run("resnet", *arguments)
    wrong = [row for row in run.rows if row["status"] not in ("passed", "skipped")]
    print_reasons(wrong, most=20)
    winners = {row["problem"] for row in run.rows if row["winner"] and row["status"] == "passed"}
    measured = f"{len(winners)} of {len(expected)}, in {run.process.wall_s:.0f} s"
    report.figure("ResNet-50: winners that passed", measured, "all", run.is_complete() and winners == expected)
    report.figure("ResNet-50: solutions that didn't pass", str(len(wrong)), "0", not wrong)
    compare_families(run, report)

    keys = [line.partition("=")[0] for line in database.read_text().splitlines()]
    measured = f"{len(expected.intersection(keys))} of {len(keys)}"
    report.figure(
        "ResNet-50: keys that are MIOpen's", measured, f"all {len(expected)}", sorted(keys) == sorted(expected)
    )
    again = bench.execute("resnet-again", *arguments, "--skip-known")
    again.process.require_success()
    results = sum(1 for _ in again.records("result"))
    report.figure(
        "ResNet-50: results with `--skip-known`", f"{results}, in {again.process.wall_s:.1f} s", "0", not results
    )


def layers() -> Counter[tuple[int, int, int, int, int]]:
    """The 53 convolutions of ResNet-50 v1.5, as c, k, the input's height, the filter's height and the stride."""
    found = [(3, 64, 224, 7, 2)]
    channels, height = 64, 56
    for width, blocks, out_height in STAGES:
        found.append((channels, 4 * width, height, 1, height // out_height))
        for _ in range(blocks):
            found.append((channels, width, height, 1, 1))
            found.append((width, width, height, 3, height // out_height))
            found.append((width, 4 * width, out_height, 1, 1))
            channels, height = 4 * width, out_height
    return Counter(found)


def total_ms(run: Run, is_baseline: bool) -> float:
    """The time of all calls, with the baseline or else with each problem's fastest other solution."""
    rows = (fastest(rows, is_baseline) for rows in run.problems())
    return float(sum(row["time_us"] * row["calls"] for row in rows)) / 1e3


def forward(bench: Bench, report: Report) -> None:
    table = []
    for data_type, layout, batch in PASSES:
        problems = [
            f"conv:n={batch},c={c},k={k},h={height},w={height},filter={size},pad={size // 2},stride={stride},"
            f"type={data_type},layout={layout},calls={calls}"
            for (c, k, height, size, stride), calls in layers().items()
        ]
        options = ["-k", "conv-wgmma", "-p", "cudnn:engines=0", "--race-time", RACE_S]
        run = run_checked(bench, f"resnet-{layout}-{batch}", *problems, *options)
        ours, theirs = total_ms(run, is_baseline=False), total_ms(run, is_baseline=True)
        share = theirs / ours
        table.append([data_type, layout, batch, f"{ours:.2f} ms", f"{theirs:.2f} ms", f"{share:.0%}"])
        name = f"`conv-wgmma` over cuDNN's default: {data_type}, {layout}, batch {batch}"
        report.figure(name, f"{share:.1%}", "≥ 70%", share >= 0.7)
    header = ["type", "layout", "batch", "`conv-wgmma`", "cuDNN's default", "share of its speed"]
    report.table(f"{report.device}.", header, table)
