"""Charts as geometry. templates/chart.svg draws them, so a page needs no script and no image file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from catleaf.core.large_numbers import UNITS

Point = tuple[float, float]


@dataclass
class Axis:
    label: str
    low: float
    high: float
    ticks: list[tuple[float, str]]

    @classmethod
    def around(cls, label: str, values: Sequence[float], percent: bool = False) -> "Axis":
        """An axis from a round number below the values to one above them."""
        low, high = min(values), max(values)
        span = (high - low) or abs(high) or 1
        power = 10.0 ** math.floor(math.log10(span / 5))
        step = next(size * power for size in (1, 2, 5, 10) if size * power >= span / 5 * (1 - 1e-9))
        first = math.floor(low / step + 1e-9)
        marks = [at * step for at in range(first, max(math.ceil(high / step - 1e-9), first + 1) + 1)]
        texts = [f"{100 * mark:g}%" for mark in marks] if percent else _short(marks, step)
        return cls(label, marks[0], marks[-1], list(zip(marks, texts, strict=True)))

    @classmethod
    def of_names(cls, label: str, names: Sequence[str]) -> "Axis":
        every = math.ceil(sum(len(name) + 1 for name in names) / 42)
        return cls(label, -0.6, len(names) - 0.4, [(at, name) for at, name in enumerate(names) if at % every == 0])

    def share(self, value: float) -> float:
        return min(max((value - self.low) / (self.high - self.low), 0), 1)


def _short(marks: list[float], step: float) -> list[str]:
    """Label the marks, in thousands, millions and so on where that saves room."""
    largest = max(map(abs, marks))
    size, letter = next((unit for unit in UNITS if largest >= max(unit[0], 1e4) and step >= unit[0] / 100), (1, ""))
    digits = max(6, math.ceil(math.log10(largest / step)) + 1)
    return [f"{mark / size:{',' * (largest / size >= 1e4)}.{digits}g}{letter * bool(mark)}" for mark in marks]


@dataclass
class Chart:
    title: str
    x: Axis
    y: Axis
    note: str = ""
    line: list[Point] = field(default_factory=list)
    dots: list[Point] = field(default_factory=list)
    bars: list[Point] = field(default_factory=list)
    # What chance, or a perfect calibration, would give.
    guide: list[Point] = field(default_factory=list)
    whiskers: list[list[Point]] = field(default_factory=list)
    # Single rows, drawn small and faint.
    cloud: list[Point] = field(default_factory=list)
    # Up to three lines, each in its own colour.
    series: dict[str, list[Point]] = field(default_factory=dict)

    width, height, left, right, top, bottom = 360, 270, 66, 340, 12, 224

    def across(self, value: float) -> float:
        return round(self.left + self.x.share(value) * (self.right - self.left), 1)

    def up(self, value: float) -> float:
        return round(self.bottom - self.y.share(value) * (self.bottom - self.top), 1)

    def path(self, points: list[Point]) -> str:
        return " ".join(f"{self.across(x)},{self.up(y)}" for x, y in points)

    @property
    def bar_width(self) -> float:
        step = self.bars[1][0] - self.bars[0][0] if len(self.bars) > 1 else 1
        return round(0.8 * (self.right - self.left) * step / (self.x.high - self.x.low), 1)


def bar_chart(
    title: str,
    names: Sequence[str],
    heights: Sequence[float],
    labels: tuple[str, str],
    note: str = "",
    percent: bool = False,
) -> Chart:
    top = max(heights, default=0)
    y = Axis.around(labels[1], [0, top if percent else max(top, 5)], percent)
    return Chart(title, Axis.of_names(labels[0], names), y, note, bars=list(enumerate(heights)))
