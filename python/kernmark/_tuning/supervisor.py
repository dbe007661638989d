"""Has the host run the rounds of one job, either in this process or through a helper process."""

import contextlib
import dataclasses
import json
import tempfile
from pathlib import Path
from typing import Any

import torch

from kernmark import _api, _worker
from kernmark._native import Error
from kernmark._tuning import helper, kernels, transfer
from kernmark._tuning.compilers import Compilers
from kernmark._tuning.consensus import Round, RoundResult
from kernmark._tuning.job import Job
from kernmark._tuning.record import settings_text
from kernmark._tuning.settings import Settings
from kernmark._worker.definition import CallableSpec
from kernmark._worker.pytorch import memory

ANCHOR_FILE = "anchor"
# A worker whose anchor hangs leaves this file, and exits.
HANG_FILE = "hang"

# The jobs that needn't be read from their folders.
in_this_process: dict[Path, Compilers] = {}


class Supervisor:
    def __init__(self, job: Job, settings: Settings) -> None:
        self._job = job
        self._settings = settings
        # A run in progress holds the device's lock, and this process's host.
        self._is_nested = _api.runs_in_progress > 0 or _worker.is_child
        self._is_isolated = settings.is_isolated or self._is_nested

    def __enter__(self) -> "Supervisor":
        if self._job.device != "cpu":
            # The host can't use the memory that PyTorch keeps for later.
            memory.release_if_large(torch.device(self._job.device))
        # The program may run on another machine than the command.
        scratch = self._settings.scratch
        parent = scratch if scratch and Path(scratch).is_dir() else None
        with contextlib.ExitStack() as stack:
            self._folder = Path(
                stack.enter_context(tempfile.TemporaryDirectory(prefix="kernmark-", dir=parent))
            ).absolute()
            if self._is_isolated:
                transfer.save(self._job, self._folder)
            else:
                compilers = in_this_process[self._folder] = Compilers(self._job, list(range(len(self._job.variants))))
                stack.callback(in_this_process.pop, self._folder)
                stack.callback(compilers.close)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_exception: object) -> None:
        self._stack.close()

    def run(self, plan: Round) -> RoundResult:
        anchor_file = self._folder / ANCHOR_FILE
        anchor_file.unlink(missing_ok=True)
        request = self._request(plan)
        reply = helper.ask(request, self._is_nested) if self._is_isolated else helper.answer(request)
        if not self._is_isolated and self._job.device != "cpu":
            self._require_working_gpu()
        with contextlib.suppress(FileNotFoundError):
            (self._folder / HANG_FILE).unlink()
            reply = {"error": f"the reference didn't end within {self._settings.timeout:g}s (--timeout)"}
        anchor = int(anchor_file.read_text()) if anchor_file.exists() else None
        rows = {int(row["solution"].rpartition("_")[2]): row for row in reply.pop("rows", [])}
        return RoundResult(anchor, rows=rows, **reply)

    def _require_working_gpu(self) -> None:
        job = self._job
        try:
            torch.cuda.synchronize(job.device)
        except RuntimeError as error:
            config = settings_text(job.variants[job.last_launched].tunables)
            cause = str(error).partition("\n")[0]
            raise Error(
                f"{job.name} has faulted with {config}, so this process has lost the GPU ({cause}); "
                "remove that config, or give `kernmark.autotune` the option `isolate=True`"
            ) from None

    def _request(self, plan: Round) -> dict[str, Any]:
        """`Request` in `lib.rs`."""
        job = self._job
        code = kernels.function_of(job.kernel).__code__
        timeout = self._settings.timeout if self._is_isolated else None
        spec = {"format": "triton_kernel", "folder": str(self._folder), "timeout": timeout, **dataclasses.asdict(plan)}
        problem = {
            "op": job.name,
            "dims": job.dims,
            "origin": f"{code.co_filename}:{code.co_firstlineno}",
            "task": json.dumps(spec),
        }
        return {
            "flags": [*self._settings.flags, f"--device={job.device}", f"--out={self._new_run_folder()}"],
            "problems": [problem],
            "callables": [dataclasses.asdict(self._spec(index)) for index in plan.indices],
            "is_isolated": self._is_isolated,
            "is_reference_a_solution": job.checks.reference is None,
        }

    def _spec(self, index: int) -> CallableSpec:
        job = self._job
        tunables = job.variants[index].tunables
        return CallableSpec(f"{job.name}_{index}", str(index), None, job.checks.precision, False, job.name, tunables)

    def _new_run_folder(self) -> str:
        parent = Path(self._settings.out or self._folder).absolute()
        parent.mkdir(parents=True, exist_ok=True)
        return tempfile.mkdtemp(prefix=f"{self._job.name[:100]}-", dir=parent)
