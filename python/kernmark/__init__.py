"""Times, checks and ranks GPU kernels. docs/reference/python.md is this package's manual."""

import importlib
from typing import TYPE_CHECKING

from kernmark._native import VERSION, Error

if TYPE_CHECKING:
    from kernmark._api import Solution, check, run, time
    from kernmark._results import Result, Timing
    from kernmark._tuning.decorator import autotune
    from kernmark.plugins import Reporter, Source, Validator
else:

    def __getattr__(name: str) -> object:
        """Each process of the command imports this package, and would spend 0.1 s on modules that it doesn't need."""
        if name == "plugins":
            return importlib.import_module("kernmark.plugins")
        for module, names in _EXPORTS.items():
            if name in names:
                return getattr(importlib.import_module(module), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*globals(), *__all__]


_EXPORTS = {
    "kernmark._api": ["Solution", "check", "run", "time"],
    "kernmark._results": ["Result", "Timing"],
    "kernmark._tuning.decorator": ["autotune"],
    "kernmark.plugins": ["Reporter", "Source", "Validator"],
}
__all__ = [
    "Error",
    "Reporter",
    "Result",
    "Solution",
    "Source",
    "Timing",
    "Validator",
    "autotune",
    "check",
    "run",
    "time",
]
__version__ = VERSION
