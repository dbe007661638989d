"""What `time` and `run` return, and how it is shown in a terminal and a notebook."""

import html
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernmark._native import format_energy, format_ratio, format_time, printable

Row = dict[str, Any]

HEADINGS = ("problem", "solution", "status", "time", "speed-up", "energy", "")
RIGHT_ALIGNED = ("time", "speed-up", "energy")
FLAGS = (
    "winner",
    "tied",
    "fastest",
    "baseline",
    "ungated",
    "contended",
    "timed_on_new_inputs",
    "fixed_inputs",
    "degenerate",
)


@dataclass(frozen=True, repr=False)
class Timing:
    """The time of one call."""

    time_us: float
    """The device's time, in microseconds."""
    interval_us: tuple[float, float] | None
    """The 95% confidence interval of `time_us`, if there are enough samples for one."""
    host_us: float
    """The time that the host spends in a call, without waiting for the device."""
    samples_us: list[float]
    values: dict[str, Any]
    """What a row would have besides, such as `timer` and `kernel_shares`."""

    def __repr__(self) -> str:
        interval = " (95%: {} to {})".format(*map(format_time, self.interval_us)) if self.interval_us else ""
        return f"{format_time(self.time_us)}{interval}, host {format_time(self.host_us)}"


@dataclass(frozen=True, repr=False)
class Result:
    """The outcome of a run."""

    rows: list[Row]
    """A dictionary with the fields of `results.jsonl` for each problem and solution. A problem's winner is first."""
    folder: Path
    """The folder with the run's journal and reports."""

    @property
    def winners(self) -> list[Row]:
        """The row of each problem's winner."""
        return [row for row in self.rows if row["winner"]]

    @property
    def failures(self) -> list[Row]:
        """The rows of the solutions that are wrong, have crashed or didn't build."""
        return [row for row in self.rows if row["status"] not in ("passed", "unchecked", "skipped")]

    def __repr__(self) -> str:
        table = [[printable(cell) for cell in cells] for cells in self._table()]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        aligns = [">" if heading in RIGHT_ALIGNED else "<" for heading in table[0]]
        template = "  ".join(f"{{:{align}{width}}}" for align, width in zip(aligns, widths, strict=True))
        return "\n".join(template.format(*cells).rstrip() for cells in table)

    def _repr_html_(self) -> str:
        headings, *rows = self._table()
        lines = [html_row("th", headings, headings), *(html_row("td", headings, cells) for cells in rows)]
        # A notebook would read the text between two dollar signs as mathematics.
        return '<table class="tex2jax_ignore mathjax_ignore">\n' + "\n".join(lines) + "\n</table>"

    def _table(self) -> list[list[str]]:
        """The headings, and then each row's cells."""
        table = [list(HEADINGS)]
        previous = None
        for row in self.rows:
            problem = row["problem"] if row["problem"] != previous else ""
            previous = row["problem"]
            time = "" if row["time_us"] is None else format_time(row["time_us"])
            speedup = "" if row["speedup"] is None else format_ratio(row["speedup"])
            energy = "" if row.get("energy_uj") is None else format_energy(row["energy_uj"])
            table.append([problem, row["family"], row["status"], time, speedup, energy, remark(row)])
        column = HEADINGS.index("energy")
        if not any(cells[column] for cells in table[1:]):
            for cells in table:
                del cells[column]
        return table


def read_result(folder: Path) -> Result:
    """Reads the last of the runs that the folder holds."""
    with (folder / "results.jsonl").open(encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    return Result([row for row in rows if row["run"] == rows[-1]["run"]], folder)


def remark(row: Row) -> str:
    marks = [flag.replace("_", " ") for flag in FLAGS if row.get(flag)]
    if row.get("own_kernels") == "none" and not row["baseline"]:
        marks.append("no own kernel")
    return ", ".join(marks + row["reason"].splitlines()[:1])


def html_row(tag: str, headings: list[str], cells: list[str]) -> str:
    aligns = ["right" if heading in RIGHT_ALIGNED else "left" for heading in headings]
    pairs = zip(aligns, cells, strict=True)
    return (
        "<tr>"
        + "".join(f'<{tag} style="text-align:{align}">{html.escape(cell)}</{tag}>' for align, cell in pairs)
        + "</tr>"
    )
