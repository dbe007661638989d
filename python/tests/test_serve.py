import json
import os
import signal
import subprocess
import time
from pathlib import Path
from statistics import geometric_mean

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/definition"

TASK = """
import torch

class Model(torch.nn.Module):
    def forward(self, x):
        return torch.relu(x) * {factor}

def get_inputs():
    return [torch.randn(16, 64)]
"""


def task(factor=2):
    return TASK.format(factor=factor)


def solution(*statements, result="x.clamp(min=0) * 2", top=""):
    body = "".join(f"        {statement}\n" for statement in statements)
    head = f"import ctypes, gc, linecache, os, pathlib, sys, threading, time, torch\n{top}\n"
    return f"{head}class ModelNew(torch.nn.Module):\n    def forward(self, x):\n{body}        return {result}\n"


def hanging(marker):
    """A solution that shows that it runs by writing a file."""
    return solution(f"pathlib.Path({marker!r}).touch()", "time.sleep(600)")


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Server:
    def __init__(self, workspace, *arguments):
        self.log = workspace.folder / "stderr.txt"
        with self.log.open("w") as log:
            command = [*workspace.command, "serve", *arguments]
            pipe = subprocess.PIPE
            self.process = subprocess.Popen(command, cwd=workspace.folder, stdin=pipe, stdout=pipe, stderr=log)

    def write(self, line):
        self.process.stdin.write(line)
        self.process.stdin.flush()

    def send(self, **fields):
        self.write(json.dumps(fields).encode() + b"\n")

    def receive(self):
        line = self.process.stdout.readline()
        assert line, self.log.read_text()
        return json.loads(line)

    def score(self, source, **fields):
        self.send(**{"task_source": task(), "solution_source": source, **fields})
        return self.receive()

    def rest(self):
        """The remaining answers, and the exit status."""
        return [json.loads(line) for line in self.process.stdout], self.process.wait()


@pytest.fixture
def serve(workspace):
    servers = []

    def start(*arguments):
        servers.append(Server(workspace, *arguments))
        return servers[-1]

    yield start
    for server in servers:
        with server.process as process:
            process.kill()


def test_each_solution_gets_its_own_verdict_in_a_warm_worker(workspace, serve, device):
    server = serve("--device", device, "--seed", "7")
    workspace.write("task.py", task())
    workspace.write("helper.py", "FACTOR = 2")
    workspace.write("mine.py", solution("print('noise')", result="x.relu() * helper.FACTOR", top="import helper"))
    server.send(id={"any": [1]}, task="task.py", solution="mine.py")
    answer = server.receive()
    assert (answer["id"], answer["status"], answer["solution"]) == ({"any": [1]}, "passed", "mine"), answer
    assert answer["speedup"] == pytest.approx(answer["baseline_us"] / answer["time_us"])
    assert (answer["seed"], answer["warnings"], answer["device"].startswith(device)) == (7, [], True)
    assert "noise" in server.log.read_text()

    # All of these have one name, so each must have been forgotten before the next.
    wrong = server.score(solution(result="x.relu() * 2.001"))
    assert (wrong["status"], wrong["time_us"], wrong["speedup"]) == ("failed", None, None)
    # A GPU's time leaves out a short wait on the host.
    slow = server.score(solution("time.sleep(0.005)", "x = x.clone().clone().clone().clone()"))
    assert (slow["status"], slow["winner"], slow["tied"], slow["dropped"]) == ("passed", False, False, False)
    assert slow["error"] <= 1 < wrong["error"]
    assert slow["samples"] >= 5
    assert "solution.py:5: NameError" in server.score(solution(result="y"))["reason"]
    assert server.score("def (")["status"] == "build-error"
    assert server.score(solution(), solution="eager.py")["status"] == "error"
    assert server.score(solution(), type="bf16")["labels"] == {"type": "bf16"}
    assert server.score(solution(), precision="bf16")["precision"] == {"multiply": "bf16"}
    constant = server.score(solution(result="x * 0"), task_source=task(0))
    assert "degenerate" in constant["warnings"][0]

    def census(name):
        """Describes the worker through a solution's exception."""
        models = "sum(type(it).__name__ == 'ModelNew' for it in gc.get_objects())"
        files = "sum(path.startswith('name') for path in linecache.cache)"
        source = solution(f"raise ValueError(os.getpid(), len(sys.modules), {files}, {models})")
        return server.score(source, solution=name)["reason"].splitlines()[0].partition("ValueError")[2]

    before = census("name0.py")
    assert before.endswith(", 1, 1)")
    for number in range(1, 4):
        assert server.score(solution(), solution=f"name{number}.py")["status"] == "passed"
    assert server.score(solution(result="x.relu() * 3"), task_source=task(3))["status"] == "passed"
    assert census("name4.py") == before

    # Each of these costs a worker, and no other request.
    stray_read = "ctypes.string_at(x.data_ptr() + x.nbytes, 1)" if device == "cpu" else "ctypes.string_at(0)"
    assert server.score(solution(stray_read))["status"] == "crashed"
    assert server.score(solution("os._exit(0)"))["status"] == "crashed"
    hang = server.score(solution("time.sleep(600)"), timeout=0.2, compile_timeout=0.2)
    assert (hang["status"], hang["timeout_s"]) == ("timed-out", 0.2)
    operator = "torch.library.define('mine::op', '(Tensor x) -> Tensor')"
    assert [server.score(solution(top=operator))["status"] for _ in range(2)] == ["passed", "passed"]
    for leak in ["threading.Thread(target=lambda: time.sleep(600)).start()", "sys.kept = b'x' * (5 << 28)"]:
        before = census("name.py")
        assert server.score(solution(top=f"{leak}; 1 / 0"))["status"] == "build-error"
        assert census("name.py").split(",")[0] != before.split(",")[0]

    definition = {"task": str(EXAMPLE / "definition.json"), "task_source": None}
    answer = server.score((EXAMPLE / "solution.json").read_text(), **definition)
    rows = answer["rows"]
    assert (answer["status"], len(rows)) == ("passed", len((EXAMPLE / "workload.jsonl").read_text().splitlines()))
    assert answer["time_us"] == pytest.approx(sum(row["time_us"] for row in rows))
    assert answer["speedup"] == pytest.approx(geometric_mean(row["speedup"] for row in rows))
    answer = server.score("def run(*inputs): 1 / 0", **definition)
    assert (answer["status"], answer["speedup"], len(answer["rows"])) == ("failed", None, 1)
    assert answer["reason"].startswith(rows[0]["problem"])

    server.process.stdin.close()
    assert server.rest() == ([], 0)
    assert not (workspace.folder / "run.jsonl").exists()


def test_a_change_to_the_process_does_not_reach_the_next_request(workspace, serve):
    server = serve("--device", "cpu", "--check-only")
    statements = ["assert 'LEFT' not in os.environ", "print(end='')", "warnings.warn('harmless')"]
    workspace.write("mine/mine.py", solution(*statements, result="x.relu() * FACTOR", top="from helper import *"))
    workspace.write("mine/helper.py", "import warnings\nFACTOR = 2")
    changes = ["os.chdir('mine')", "os.environ['LEFT'] = '1'", "sys.stdout.close()", "warnings.simplefilter('error')"]
    for change in changes:
        assert server.score(solution(top=f"import warnings; {change}"))["status"] == "passed"
        answer = server.score(None, solution="mine/mine.py")
        assert answer["status"] == "passed", (change, answer["reason"])

    for change, test in {
        "import torch._dynamo; torch._dynamo.config.verbose = True": "not vars(torch)['_dynamo'].config.verbose",
        "tl = os\ntl.tanh = None": "not hasattr(os, 'tanh')",
        "torch.nn.init.ones_ = torch.nn.init.zeros_": "torch.nn.init.ones_(torch.empty(1))",
    }.items():
        assert server.score(solution(top=change))["status"] == "passed"
        assert server.score(solution(top=f"assert {test}"))["status"] == "passed", change

    # This edit keeps the file's size and time, by which Python judges its cached bytecode.
    helper = workspace.folder / "mine/helper.py"
    before = helper.stat()
    helper.write_text(helper.read_text().replace("2", "3"))
    os.utime(helper, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert server.score(None, solution="mine/mine.py")["status"] == "failed"


def test_every_line_gets_one_answer_on_several_devices(workspace, serve):
    server = serve("--device", "cpu,cpu")
    workspace.write("task.py", task())
    workspace.write("good.py", solution())
    os.mkfifo(workspace.folder / "pipe.py")
    good = {"task": "task.py", "solution": "good.py"}
    mistakes = {
        "did you mean `timeout`": {**good, "timout": 1},
        "above 0": {**good, "timeout": -1},
        "has no solution": {"task": "task.py"},
        "solution_source": {**good, "solution": solution()},
        "absent.py": {**good, "solution": "absent.py"},
        "no such file": {**good, "task": "absent.py"},
        "no regular file": {**good, "task": "pipe.py"},
        "kernmark run": {**good, "task": "gemm:m=8,n=8,k=8"},
        "f32": {**good, "type": "f7"},
        "ZeroDivisionError": {**good, "task_source": task("(1 / 0)")},
        "the reference crashed": {**good, "task_source": task("__import__('os').abort()")},
    }
    server.write(b"\xef\xbb\xbf" + json.dumps({"id": 0, **good}).encode() + b"\r\n\r\n")
    server.write(b'{"id": 1\n[]\n\xff\n' + b" " * (17 << 20) + b"{}\n")
    for cause, request in mistakes.items():
        server.send(id=cause, **request)
    server.send(cancel="unknown")
    for number in range(1, 6):
        server.send(id=number, **good)
    server.write(json.dumps({"id": 6, **good}).encode())
    server.process.stdin.close()

    answers, status = server.rest()
    assert (len(answers), status) == (4 + len(mistakes) + 7, 0)
    nameless = [answer["reason"] for answer in answers if answer["id"] is None]
    assert [reason[:7] for reason in nameless] == ["line 3:", "line 4:", "line 5:", "line 6:"]
    by_id = {answer["id"]: answer for answer in answers}
    assert [by_id[number]["status"] for number in range(7)] == ["passed"] * 7
    for cause in mistakes:
        assert (by_id[cause]["status"], by_id[cause]["fault"]) == ("error", "input")
        assert cause in by_id[cause]["reason"]


def test_cancellation_and_a_signal_answer_running_and_waiting_requests(workspace, serve):
    server = serve("--device", "cpu", "--check-only")
    for name in ["running", "waiting"]:
        server.send(id=name, task_source=task(), solution_source=hanging(name))
    wait_until((workspace.folder / "running").exists)
    for name in ["waiting", "running"]:
        server.send(cancel=name)
        answer = server.receive()
        assert (answer["id"], answer["status"]) == (name, "cancelled")
    assert not (workspace.folder / "waiting").exists()
    answer = server.score(solution())
    assert (answer["status"], answer["time_us"], answer["warnings"]) == ("passed", None, [])

    for number in range(3):
        server.send(id=number, task_source=task(), solution_source=hanging("last"))
    wait_until((workspace.folder / "last").exists)
    server.process.send_signal(signal.SIGTERM)
    answers, status = server.rest()
    assert sorted((answer["id"], answer["status"]) for answer in answers) == [(n, "cancelled") for n in range(3)]
    assert status == 130


def test_a_closed_output_ends_the_server_quietly(serve):
    server = serve("--device", "cpu")
    server.process.stdout.close()
    server.send(id=1)
    assert (server.process.wait(), server.log.read_text()) == (0, "")


def test_a_policy_holds(workspace):
    workspace.write("site.toml", 'require = ["reference"]')
    refused = workspace.kernmark("serve", "--config", "site.toml", "--without", "reference", input="")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "requires it" in refused.stderr
