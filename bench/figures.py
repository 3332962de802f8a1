"""Saved figures, summed up over repeats as rosetta-loadtest does it, and Markdown for them."""

import csv
import json
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Row = dict[str, str]

P99 = "p99_read_latency_ms"
THROUGHPUT = "read_throughput_per_sec"
WRITES = "write_completion_ratio"


def number(value: float) -> str:
    if math.isinf(value):
        return "missed"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def times(ratio: float) -> str:
    return f"{number(ratio)}x"


def percent(ratio: float) -> str:
    """Rounded down, so that 100% means all."""
    return f"{math.floor(ratio * 1000 + 1e-9) / 10:g}%"


@dataclass(frozen=True)
class Spread:
    median: float
    low: float
    high: float

    @staticmethod
    def of(values: Iterable[float], higher_is_better: bool = False) -> "Spread":
        ordered = sorted(values)
        return Spread(ordered[(len(ordered) - higher_is_better) // 2], ordered[0], ordered[-1])

    def text(self, form: Callable[[float], str] = number) -> str:
        median, low, high = form(self.median), form(self.low), form(self.high)
        return median if low == high else f"{median} ({low}–{high})"


@dataclass(frozen=True)
class Runs:
    """The rows of one experiment, or some of them."""

    name: str
    rows: list[Row]
    record: dict[str, Any]

    @staticmethod
    def load(folder: Path, name: str) -> "Runs":
        rows = list(csv.DictReader((folder / f"{name}.csv").read_text().splitlines()))
        for position, row in enumerate(rows):
            row["position"] = str(position)
            if row.get("requests_scheduled"):
                completed, scheduled = row["read_requests_completed"], row["requests_scheduled"]
                row["answered_ratio"] = str(int(completed) / int(scheduled))
        return Runs(name, rows, json.loads((folder / f"{name}.json").read_text()))

    def where(self, **wanted: object) -> "Runs":
        rows = [row for row in self.rows if all(row[key] == str(wanted[key]) for key in wanted)]
        return Runs(self.name, rows, self.record)

    def distinct(self, column: str) -> list[str]:
        return list(dict.fromkeys(row[column] for row in self.rows))

    def values(self, column: str) -> list[float]:
        return [float(row[column]) for row in self.rows if row[column]]

    def spread(self, column: str) -> Spread:
        return Spread.of(self.values(column), column.endswith(("_per_sec", "_ratio")))

    def cell(self, column: str, with_range: bool = True) -> str:
        if not self.values(column):
            return "-"
        form = percent if column.endswith("_ratio") else number
        spread = self.spread(column)
        return spread.text(form) if with_range else form(spread.median)

    def source(self) -> str:
        """The command, the data and the warnings."""
        codes = sorted({code for row in self.rows for code in row.get("warnings", "").split()})
        warnings = f" Warnings on some runs: {', '.join(codes)}." if codes else ""
        return f"`{self.record['command']}` ([CSV](results/{self.name}.csv)).{warnings}"


def ratios(
    above: Sequence[float], below: Sequence[float], higher_is_better: bool = False
) -> Spread:
    """Repeat by repeat."""
    return Spread.of((a / b for a, b in zip(above, below, strict=True)), higher_is_better)


def table(header: Sequence[str], lines: Iterable[Sequence[str]], label_columns: int = 1) -> str:
    rule = ["---"] * label_columns + ["---:"] * (len(header) - label_columns)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, rule, *lines])


def by(runs: Runs, keys: dict[str, str], columns: dict[str, str]) -> str:
    """A line for each combination of the key columns. Both map a heading to a CSV column."""
    combinations = dict.fromkeys(tuple(row[key] for key in keys.values()) for row in runs.rows)
    lines = []
    for labels in combinations:
        repeats = runs.where(**dict(zip(keys.values(), labels)))
        lines.append([*labels, *(repeats.cell(column) for column in columns.values())])
    return table([*keys, *columns], lines, len(keys))


def paragraphs(*parts: str) -> str:
    return "\n\n".join(parts)
