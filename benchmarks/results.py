"""What a measure finds: samples of podgate beside samples of a baseline, and the target for their ratio."""

import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from podgate.api.raw import Json


@dataclass(frozen=True)
class Result:
    name: str
    unit: str
    podgate: Sequence[float]
    """One sample for each round."""
    baseline: Sequence[float] = ()
    baseline_name: str = ""
    at_least: float | None = None
    at_most: float | None = None
    note: str = ""

    @property
    def figure(self) -> float:
        """The ratio of the medians, or without a baseline podgate's own median."""
        return statistics.median(self.podgate) / (statistics.median(self.baseline) if self.baseline else 1)

    @property
    def target(self) -> float | None:
        return self.at_least or self.at_most

    @property
    def met(self) -> bool | None:
        if self.target is None:
            return None
        return self.figure >= self.target if self.at_least else self.figure <= self.target

    def to_json(self) -> Json:
        return asdict(self) | {"figure": self.figure, "met": self.met}


def percentile(samples: Sequence[float], rank: int) -> float:
    return statistics.quantiles(samples, n=100, method="inclusive")[rank - 1] if len(samples) > 1 else samples[0]


def table(results: Sequence[Result]) -> str:
    """Return a Markdown table. Each figure is a median, with the least and the greatest round in brackets."""
    rows = [("Measure", "podgate", "Baseline", "Ratio", "Target", "Met"), ("---",) * 6, *map(_row, results)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows]
    notes = [f"- {result.name}: {result.note}." for result in results if result.note]
    return "\n".join([*lines, *([""] if notes else []), *notes])


def _row(result: Result) -> tuple[str, ...]:
    times = "x" if result.baseline else ""
    return (
        result.name,
        f"{_spread(result.podgate)} {result.unit}",
        f"{_spread(result.baseline)} {result.baseline_name}" if result.baseline else "",
        f"{result.figure:.2f}x" if result.baseline else "",
        f"{'≥' if result.at_least else '≤'} {result.target:g}{times}" if result.target else "",
        {True: "yes", False: "**no**", None: ""}[result.met],
    )


def _spread(samples: Sequence[float]) -> str:
    median = statistics.median(samples)
    digits = 0 if median >= 100 else 1 if median >= 10 else 2
    middle, least, greatest = (f"{value:,.{digits}f}" for value in (median, min(samples), max(samples)))
    return middle if least == greatest else f"{middle} ({least} to {greatest})"
