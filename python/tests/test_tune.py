"""`kernmark tune`. Without a GPU, the kernels run under the driver of emulated_gpu/."""

import json
import os
import shutil
import subprocess
import sys
import time

import pytest
from conftest import EMULATED_GPU

from kernmark._tuning import tables
from kernmark._tuning.record import Record

pytest.importorskip("triton")

# It has no guard for its main part, and a grid that can't be pickled.
PROGRAM = """
    import pathlib, subprocess, sys, threading, time
    import torch, triton
    import triton.language as tl
    from triton.language import constexpr

    device = sys.argv[1]
    FACTOR = tl.constexpr(3.0)

    @triton.jit
    def scaled(values, factor: constexpr = FACTOR):
        return factor * values

    def hang(arguments, calls=[]):
        # On the CPU, the first three launches have the compiler's time limit.
        calls += [] if arguments["x"].is_meta else [None]
        if len(calls) > 3:
            pathlib.Path("hanging").touch()
            time.sleep(3600)

    hooks = {4: hang, 5: lambda _, lock=threading.Lock(): None}
    configs = [triton.Config({"MISTAKE": it}, pre_hook=hooks.get(it)) for it in map(int, sys.argv[2])]

    @triton.autotune(configs, key=["M", "N"])
    @triton.heuristics({"BLOCK": lambda arguments: triton.next_power_of_2(arguments["N"])})
    @triton.jit(do_not_specialize=["M"])
    def triple(x, out, M, N, BLOCK: tl.constexpr, MISTAKE: tl.constexpr):
        tl.static_assert(MISTAKE != 6)
        columns = tl.arange(0, BLOCK)
        offsets = tl.program_id(0) * N + columns
        if MISTAKE == 1:
            tl.store(out - (1 << 44), 1.0)
        if MISTAKE == 2:
            while tl.load(x, volatile=True) < 1000:
                pass
        tl.store(out + offsets, scaled(tl.load(x + offsets, columns < N)) + (MISTAKE == 3), columns < N)

    def main(rows, lock=threading.Lock()):
        x = torch.randn(rows, 48, device=device, dtype=torch.float16, requires_grad=True)
        out = torch.empty_like(x)
        triple[lambda meta: (meta["M"] + lock.locked(),)](x, out, *x.shape)
        print(rows, torch.equal(out, 3 * x), triple.best_config.kwargs["MISTAKE"], flush=True)

    if len(sys.argv) == 4:
        main(int(sys.argv[3]))
    else:
        main(2)
        subprocess.run([sys.executable, __file__, device, "309", "4"], check=True)
"""


@pytest.fixture(autouse=True)
def environment(device, monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton"))
    if device == "cpu":
        monkeypatch.setenv("PYTHONPATH", str(EMULATED_GPU), prepend=os.pathsep)


def test_an_unchanged_program_is_tuned_and_then_runs_without_kernmark(workspace, device):
    # On the CPU, a kernel that hangs in its first launch would have the compiler's time limit.
    hanging, its_status, limit = ("2", "timed-out", "5") if device == "cuda" else ("7", "passed", "600")
    program = [sys.executable, workspace.write("program.py", PROGRAM), device, f"130{hanging}89"]
    tuning = workspace.kernmark("tune", "--out", "out", "--timeout", limit, "--compile-timeout", "600", "--", *program)
    assert tuning.returncode == 0, tuning.stderr
    results = [line.split() for line in tuning.stdout.splitlines()]
    assert [(rows, is_right, winner in "0789") for rows, is_right, winner in results] == [
        ("2", "True", True),
        ("4", "True", True),
    ]
    records = [json.loads(line) for line in (workspace.folder / "out/tuned.jsonl").read_text().splitlines()]
    assert [[config["status"] for config in record["configs"]] for record in records] == [
        ["crashed", "failed", "passed", its_status, "passed", "passed"],
        ["failed", "passed", "passed"],
    ]
    assert "tuned 1 kernel for 2 keys" in tuning.stderr
    assert f"{3 + (device == 'cuda')} configs rejected" in tuning.stderr
    (table,) = (workspace.folder / "out/vllm/triple").glob("N=48,device_name=*.json")
    assert {size: str(config["MISTAKE"]) for size, config in json.loads(table.read_text()).items()} == {
        rows: winner for rows, _, winner in results
    }

    # Triton's own tuning would crash on the first config.
    plain = {**os.environ, "TRITON_CACHE_AUTOTUNING": "1"}
    production = subprocess.run(program, cwd=workspace.folder, env=plain, capture_output=True, text=True)
    assert production.stdout == tuning.stdout, production.stderr
    # The workers have compiled what the program needs.
    assert len(list(workspace.folder.glob("triton/*/triple.cubin"))) == 6

    # A winner of Triton's own is replaced.
    for file in (workspace.folder / "triton").glob("*/triple.autotune.json"):
        file.write_text("{}")
    again = workspace.kernmark("tune", "--", *program, "2")
    assert "1 winner known already" in again.stderr
    assert sum("configs_timings" in it.read_text() for it in workspace.folder.glob("triton/*/*.autotune.json")) == 1


def test_a_first_config_that_hangs_on_the_gpu_gets_a_launchs_time_limit(workspace, device):
    if device == "cpu":
        pytest.skip("needs a GPU")
    program = [sys.executable, workspace.write("program.py", PROGRAM), device, "208", "2"]
    workspace.kernmark("tune", "--out", "out", "--timeout", "1", "--", *program, check=True)
    hanging, *others = json.loads((workspace.folder / "out/tuned.jsonl").read_text())["configs"]
    assert (hanging["status"], hanging["reason"]) == ("timed-out", "it didn't end within 1s (--timeout)")
    assert [config["status"] for config in others] == ["passed", "passed"]


def test_a_kernel_that_cannot_be_tuned_does_not_end_the_program(workspace, device):
    program = [sys.executable, workspace.write("program.py", PROGRAM), device]
    tuning = workspace.kernmark("tune", "--timeout", "5", "--compile-timeout", "600", "--", *program, "034", "2")
    assert (tuning.returncode, tuning.stdout) == (1, "2 True 0\n"), tuning.stderr
    assert "its configs disagree" in tuning.stderr
    assert "MISTAKE=4, num_warps=4, num_ctas=1, num_stages=3 timed-out" in tuning.stderr
    assert not list(workspace.folder.glob("triton/*/*.autotune.json"))

    # No winner can be written, a hook can't be pickled, and the first config doesn't build.
    shutil.rmtree(workspace.folder / "triton/kernmark")
    workspace.write("triton/kernmark", "")
    tuning = workspace.kernmark("tune", "--", *program, "65", "2")
    assert (tuning.returncode, tuning.stdout) == (1, "2 True 5\n"), tuning.stderr
    assert "can't be sent to the worker" in tuning.stderr


def test_a_killed_program_leaves_no_process_and_no_file(workspace, device, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(workspace.folder))
    program = [sys.executable, workspace.write("program.py", PROGRAM), device, "04", "2"]
    command = [*workspace.command, "tune", "--timeout", "3600", "--", *program]
    with subprocess.Popen(command, cwd=workspace.folder, stderr=subprocess.PIPE, text=True) as tuning:
        while tuning.poll() is None and not (workspace.folder / "hanging").exists():
            time.sleep(0.1)
        tuning.terminate()
        # The pipe stays open as long as any of the processes lives.
        _, errors = tuning.communicate(timeout=600)
    assert (tuning.returncode, "signal 15" in errors) == (143, True)
    assert not list(workspace.folder.glob("kernmark-*"))


def test_the_programs_own_faults_are_named(workspace):
    missing = workspace.kernmark("tune", "--", "train.py")
    assert (missing.returncode, "train.py: No such file" in missing.stderr) == (2, True)
    failing = workspace.kernmark("tune", "--", sys.executable, "-c", "exit(7)")
    assert failing.returncode == 7
    assert "no autotuned Triton kernel" in failing.stderr
    assert "status 7" in failing.stderr
    workspace.write("out/tuned.jsonl", "{")
    assert "tuned.jsonl:1:" in workspace.kernmark("tune", "--out", "out", "--", "true").stderr


def test_the_tables_have_the_names_that_the_servers_look_for(tmp_path):
    def record(size, device, types, **constants):
        configs = [{"tunables": {"BLOCK_SIZE_M": size, "num_warps": 4, "num_ctas": 1}}]
        key = {"E": 8, "N": 7168, "M": size}
        return Record(
            "moe", key, dict(zip("ab", types, strict=True)), constants, device, "3.6.0", "passed", "", 0, configs, 1
        )

    records = [
        record(64, "NVIDIA H100 80GB HBM3", ["bfloat16"] * 2, group_n=0, group_k=0),
        record(8, "NVIDIA H100 80GB HBM3", ["bfloat16"] * 2),
        record(8, "NVIDIA H200 NVL", ["float8_e4m3fn"] * 2, group_n=128, group_k=128),
    ]
    sglang = "sglang/moe/configs/triton_3_6_0"
    assert tables.write(tmp_path, records, "M") == 2
    assert sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.json")) == [
        f"{sglang}/E=8,N=7168,device_name=NVIDIA_H100_80GB_HBM3.json",
        f"{sglang}/E=8,N=7168,device_name=NVIDIA_H200_NVL,dtype=fp8_w8a8,block_shape=[128, 128].json",
        "vllm/moe/E=8,N=7168,device_name=NVIDIA_H100_80GB_HBM3.json",
        "vllm/moe/E=8,N=7168,device_name=NVIDIA_H200,dtype=fp8_w8a8,block_shape=[128,128].json",
    ]
    table = json.loads((tmp_path / "vllm/moe/E=8,N=7168,device_name=NVIDIA_H100_80GB_HBM3.json").read_text())
    assert list(table.items()) == [(str(size), {"BLOCK_SIZE_M": size, "num_warps": 4}) for size in (8, 64)]
