import json
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

import kernmark

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
REPOSITORY = Path(__file__).parents[2]


def scale(x, w):
    return x * w


def test_a_run_ranks_each_problems_solutions(device, tmp_path):
    def slow(x, w):
        # A GPU's time doesn't include the host's waits.
        time.sleep(0.05 * (device == "cpu"))
        for _ in range(200):
            out = x * w
        return out

    result = kernmark.run(
        solutions={"slow one": slow, "<wrong>": lambda x, w: x + w, "raises": lambda x, w: x[10**6]},
        reference=scale,
        inputs=lambda rows, dtype: (torch.randn(rows, 64, dtype=dtype), torch.randn(64, dtype=dtype)),
        dims={"rows": [2, 16], "dtype": torch.float32},
        device=device,
        out=tmp_path,
        plugins=["csv"],
    )
    assert result.rows == [json.loads(line) for line in (tmp_path / "results.jsonl").read_text().splitlines()]
    assert (tmp_path / "results.csv").exists()
    assert [(row["solution"], row["dims"], row["labels"]) for row in result.winners] == [
        ("reference", {"rows": rows}, {"dtype": "float32"}) for rows in (2, 16)
    ]
    assert sorted(row["family"] for row in result.failures) == ["<wrong>", "<wrong>", "raises", "raises"]
    assert all(row["speedup"] < 1 for row in result.rows if row["family"] == "slow one")
    assert re.search(r"reference +passed +[\d.]+ .s +1.00× +winner, baseline", str(result))
    assert "&lt;wrong&gt;" in result._repr_html_()
    assert "energy" not in str(result)
    result.rows[0]["energy_uj"] = 1500.0
    assert re.search(r"speed-up +energy\n.* 1.00× +1.500 mJ +winner", str(result))
    assert ">1.500 mJ<" in result._repr_html_()


def test_without_a_reference_solutions_are_timed_but_unchecked():
    rows = kernmark.run([torch.exp, torch.sin], inputs=(torch.randn(64),)).rows
    assert [(row["status"], row["time_us"] > 0) for row in rows] == [("unchecked", True)] * 2


def test_rows_say_if_no_input_could_change():
    for x, is_fixed in ((torch.randn(64), None), (torch.arange(64), 1)):
        assert {row.get("fixed_inputs") for row in kernmark.run(torch.neg, torch.neg, (x,)).rows} == {is_fixed}


def test_keyword_inputs_and_sizes_that_change_with_each_draw():
    def inputs():
        return {"w": torch.randn(1), "x": torch.randn(int(torch.randint(10, 1000, [])))}

    assert [row["status"] for row in kernmark.run(lambda x, w: w * x, scale, inputs, device="cpu").rows] == [
        "passed"
    ] * 2


def test_a_hang_in_python_costs_one_solution():
    def hang(x):
        while True:
            time.sleep(1)

    rows = kernmark.run([hang, torch.exp], torch.exp, (torch.randn(64),), timeout=3).rows
    assert {row["solution"]: row["status"] for row in rows} == {
        "hang": "timed-out",
        "exp": "passed",
        "reference": "passed",
    }


def test_bad_options_are_refused():
    with pytest.raises(kernmark.Error, match="cache"):
        kernmark.time(int, cache="tepid")
    with pytest.raises(kernmark.Error, match="`cold` takes arrays"):
        kernmark.time(int, cold=["w"], device="cpu")
    with pytest.raises(ValueError, match="same name"):
        kernmark.run([lambda: 1, lambda: 2])
    with pytest.raises(ValueError, match="between 1 and"):
        kernmark.run(torch.exp, torch.exp, torch.randn, {"size": []})
    with pytest.raises(kernmark.Error, match="can't call kernmark"):
        kernmark.time(lambda: kernmark.time(int), device="cpu")


def test_time_gives_an_interval_and_the_hosts_time(device):
    x = torch.randn(1024, device=device)
    timing = kernmark.time(lambda: x.exp())
    low, high = timing.interval_us
    assert 0 < low <= timing.time_us <= high
    assert timing.host_us > 0
    assert timing.values["timer"] == {"cpu": "clock", "cuda": "cupti"}[device]
    assert len(kernmark.time(torch.exp, x, syncs=7).samples_us) == 7
    with pytest.raises(kernmark.Error, match="IndexError"):
        kernmark.time(lambda: x[2000])


def test_time_includes_what_a_call_waits_for():
    assert kernmark.time(lambda: time.sleep(0.002), device="cpu").time_us >= 2000


@needs_gpu
def test_a_graph_is_replayed_and_checked():
    x = torch.randn(64, 1024, device="cuda")
    w = torch.randn(1024, 1024, device="cuda")
    calls = []

    def layer(x, w):
        calls.append(1)
        return (x @ w).relu()

    timing = kernmark.time(layer, x, w, graph=True, cold=[w], syncs=50)
    assert timing.values["timer"] == "cupti+graph"
    assert len(calls) < 10
    rows = kernmark.run({"right": layer, "wrong": torch.mm}, layer, (x, w), graph=True, cold=["w"]).rows
    assert {row["solution"]: row["status"] for row in rows} == {
        "right": "passed",
        "wrong": "failed",
        "reference": "passed",
    }


@needs_gpu
def test_pytorchs_profiler_works_between_calls():
    x = torch.randn(1024, device="cuda")
    for _ in range(2):
        assert kernmark.time(torch.exp, x).values["timer"] == "cupti"
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as session:
            x.exp()
            torch.cuda.synchronize()
        assert any("exp" in event.name for event in session.events())


def test_the_readmes_example_runs(tmp_path):
    example = re.search(r"```python\n(.*?)```", (REPOSITORY / "README.md").read_text(), re.S)[1]
    (tmp_path / "example.py").write_text(example)
    process = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert "winner" in process.stdout
