"""Child processes, with their output in a file and a limit on their time."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

# How long an interrupted child has to finish its reports.
GRACE_S = 3.0


@dataclass(frozen=True)
class Finished:
    status: int
    wall_s: float
    was_cut_short: bool
    log: Path

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def ending(self) -> str:
        return "stopped at --limit" if self.was_cut_short else f"exit {self.status}"

    def tail(self) -> str:
        return "\n".join("    " + line[:200] for line in self.output().strip().splitlines()[-8:])

    def require_success(self) -> None:
        if self.status != 0 or self.was_cut_short:
            raise RuntimeError(f"{self.log.parent.name}: {self.ending()}\n{self.tail()}")


def execute(
    command: Sequence[str | Path],
    log: Path,
    limit_s: float,
    environment: Mapping[str, str] | None = None,
    watch: Callable[[int], None] | None = None,
) -> Finished:
    """Runs a command to its end or to the limit. Meanwhile `watch` gets its process id, 20 times a second."""
    start = time.perf_counter()
    with log.open("w") as file:
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=subprocess.STDOUT,
            env={**os.environ, **(environment or {})},
            process_group=0,
        )
    # A wait with a timeout polls, and would add up to 50 ms to the wall time.
    waiter = threading.Thread(target=child.wait)
    waiter.start()
    try:
        while waiter.is_alive() and time.perf_counter() - start < limit_s:
            if watch:
                watch(child.pid)
            waiter.join(0.05)
    finally:
        wall_s, was_cut_short = time.perf_counter() - start, waiter.is_alive()
        for stop in (signal.SIGINT, signal.SIGKILL):
            if waiter.is_alive():
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, stop)
                waiter.join(GRACE_S)
    return Finished(child.wait(), wall_s, was_cut_short, log)


def measure_process(command: list[str | Path]) -> tuple[str, float, int]:
    """A process's output, seconds, and peak resident bytes. Sampling /proc would miss a peak this brief."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        output = child.stdout.read() if child.stdout else ""
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise RuntimeError(f"{command[0]} ended with {os.waitstatus_to_exitcode(status)}")
    return output, time.perf_counter() - start, usage.ru_maxrss * 1024
