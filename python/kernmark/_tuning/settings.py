"""How a kernel is checked and tuned."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

# `kernmark tune` sets this for its program. `startup/sitecustomize.py` has the name too.
VARIABLE = "KERNMARK_TUNE"
TIMEOUT_FLAG = "--timeout="


@dataclass(frozen=True)
class Checks:
    reference: Callable[..., Any] | None = None
    check: Callable[..., Any] | None = None
    precision: dict[str, str] = field(default_factory=dict)
    # Those of the decorator's flags that decide which config wins.
    flags: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Settings:
    # Flags of `kernmark run`.
    flags: list[str]
    # The folder in which the runs are kept.
    out: str | None
    is_isolated: bool = True
    keeps_winners: bool = True
    # The file to which `kernmark tune` has each kernel's record appended.
    log: str | None = None
    # A folder that `kernmark tune` removes, even if its program is killed.
    scratch: str | None = None

    @property
    def timeout(self) -> float | None:
        values = [flag.removeprefix(TIMEOUT_FLAG) for flag in self.flags if flag.startswith(TIMEOUT_FLAG)]
        return float(values[-1]) if values else None


def of_command() -> Settings | None:
    """The settings of `kernmark tune`, if this process runs under it."""
    text = os.environ.get(VARIABLE)
    return Settings(**json.loads(text)) if text else None
