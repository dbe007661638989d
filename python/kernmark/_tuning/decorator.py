"""`kernmark.autotune`. Triton is imported only once this is called."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from kernmark._options import PathLike, TuneOptions, to_flags
from kernmark._tuning.settings import Checks, Settings
from kernmark._worker.definition import Precision, parse_precision

if TYPE_CHECKING:
    from typing_extensions import Unpack

Function = Callable[..., Any]

# The same default as in `kernmark tune`.
TIMEOUT_SECONDS = 10
DECIDING_FLAGS = ("--strict", "--cache", "--config", "--without")


def autotune(
    configs: Sequence[Any],
    key: Sequence[str],
    prune_configs_by: Mapping[str, Any] | None = None,
    reset_to_zero: Sequence[str] | None = None,
    restore_value: Sequence[str] | None = None,
    pre_hook: Function | None = None,
    post_hook: Function | None = None,
    warmup: int | None = None,
    rep: int | None = None,
    use_cuda_graph: bool = False,
    do_bench: Function | None = None,
    cache_results: bool = True,
    *,
    reference: Function | None = None,
    check: Function | None = None,
    precision: Precision | None = None,
    isolate: bool = False,
    out: PathLike | None = None,
    **options: Unpack[TuneOptions],
) -> Callable[[Any], Any]:
    """Takes the place of `triton.autotune`. The configs are compiled on every core, checked, and raced.

    `reference` names the kernel's arguments that it needs, and writes the outputs. Without one, the configs are
    compared with each other. With `isolate`, they run in another process, so a fault or a hang costs only that config.
    `warmup`, `rep`, `use_cuda_graph` and `do_bench` have no effect, since kernmark has its own timer.
    """
    from kernmark._tuning.autotuner import CheckedAutotuner

    if isolate:
        options.setdefault("timeout", TIMEOUT_SECONDS)
    flags = to_flags("autotune", options, TuneOptions)
    settings = Settings(flags, None if out is None else os.fspath(out), isolate, cache_results)
    deciding_flags = sorted(flag for flag in flags if flag.startswith(DECIDING_FLAGS))
    checks = Checks(reference, check, parse_precision(precision), deciding_flags)

    def decorate(kernel: Any) -> Any:
        if not hasattr(kernel, "arg_names"):
            raise TypeError("`@kernmark.autotune` has to stand above `@triton.jit`")
        arguments = (configs, key, reset_to_zero, restore_value, pre_hook, post_hook, prune_configs_by)
        return CheckedAutotuner(settings, checks, kernel, kernel.arg_names, *arguments)

    return decorate
