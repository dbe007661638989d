"""The task of one round of tuning: a launch of a Triton kernel, whose solutions are its configs."""

import inspect
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import triton

from kernmark._native import Error
from kernmark._tuning import inputs, kernels, supervisor, transfer
from kernmark._tuning.compilers import Compilers
from kernmark._worker.definition import Definition
from kernmark._worker.errors import explain
from kernmark._worker.framework import Framework
from kernmark._worker.origin import Origin


def define(spec: dict[str, Any], framework: Framework, seed: int) -> Definition:
    """`spec` is a `Round` of `consensus.py`, with the job's folder and a launch's time limit."""
    folder = Path(spec["folder"])
    # This makes the GPU the current one.
    with framework.seeded(seed):
        compilers = supervisor.in_this_process.get(folder) or open_job(folder, spec)
        job = compilers.job
        if job.checks.reference is None:
            anchor = first_that_builds(compilers, spec["anchors"], folder / supervisor.ANCHOR_FILE)

            def launch_anchor(arguments: dict[str, Any]) -> None:
                job.launch(anchor, arguments)
                if spec["timeout"] and job.device != "cpu":
                    wait_or_exit(spec["timeout"], folder / supervisor.HANG_FILE)

            probe = inputs.Probe(launch_anchor, job)
            reference: Callable[..., Any] = probe.in_place
        else:
            reference = with_named_arguments(job.checks.reference, job.arguments)
            probe = inputs.Probe(lambda arguments: reference(**arguments), job)
        prepared = inputs.prepare(probe, job.updated, spec["holds_results"])
    origin = Origin.of_object(kernels.function_of(job.kernel))

    def load(index: int) -> tuple[Callable[..., Any], Origin]:
        def call(**arguments: Any) -> None:
            job.launch(index, arguments)

        compilers.load(index)
        return call, origin

    return Definition(
        lambda: ((), prepared.arguments),
        reference,
        load,
        can_redraw=False,
        check=job.checks.check,
        # The program's values may have a structure that a further draw would destroy.
        fixed=True,
        updated=prepared.updated,
        is_reference_opaque=job.checks.reference is None,
        only_launches=True,
        is_live=folder in supervisor.in_this_process,
    )


def open_job(folder: Path, spec: dict[str, Any]) -> Compilers:
    """The compilers end with the worker."""
    job = transfer.load(folder)
    # A kernel that makes tensor descriptors needs memory for them.
    triton.set_allocator(lambda size, _alignment, _stream: torch.empty(size, dtype=torch.uint8, device=job.device))
    return Compilers(job, list(dict.fromkeys(spec["anchors"][:1] + spec["indices"])))


def first_that_builds(compilers: Compilers, indices: list[int], choice_file: Path) -> int:
    """The supervisor has to learn the choice even if that config then crashes the worker."""
    failures = []
    for index in indices:
        try:
            compilers.load(index)
        except Exception as error:
            failures.append(explain(error)[1])
        else:
            choice_file.write_text(str(index))
            return index
    raise Error(failures[0])


def wait_or_exit(seconds: float, hang_file: Path) -> None:
    """The host would give the anchor's launch a reference's time limit, which is long enough to compile it."""
    deadline = time.monotonic() + seconds
    while not torch.cuda.current_stream().query():
        if time.monotonic() > deadline:
            hang_file.touch()
            os._exit(1)
        time.sleep(0.001)


def with_named_arguments(reference: Callable[..., Any], arguments: dict[str, Any]) -> Callable[..., None]:
    """Gives the reference those of the kernel's arguments that it names, or all of them if it has `**`."""
    parameters = inspect.signature(reference).parameters
    takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    names = [name for name in arguments if takes_all or name in parameters]

    def call(**given: Any) -> None:
        reference(**{name: given[name] for name in names})

    return call
