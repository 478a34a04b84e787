"""Charts as geometry. templates/chart.svg draws them, so a page needs no script and no image file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

Point = tuple[float, float]


@dataclass
class Axis:
    label: str
    low: float
    high: float
    ticks: list[tuple[float, str]]

    @classmethod
    def around(cls, label: str, values: Sequence[float], percent: bool = False) -> "Axis":
        """From a round number below the values to one above them."""
        low, high = min(values), max(values)
        span = (high - low) or abs(high) or 1
        power = 10 ** math.floor(math.log10(span / 5))
        step = next(size * power for size in (1, 2, 5, 10) if size * power >= span / 5 * (1 - 1e-9))
        first = math.floor(low / step + 1e-9)
        marks = [at * step for at in range(first, max(math.ceil(high / step - 1e-9), first + 1) + 1)]
        return cls(
            label,
            marks[0],
            marks[-1],
            [(mark, f"{100 * mark:g}%" if percent else f"{round(mark, 12):,g}") for mark in marks],
        )

    @classmethod
    def of_names(cls, label: str, names: Sequence[str]) -> "Axis":
        every = math.ceil(sum(len(name) + 1 for name in names) / 42)
        return cls(label, -0.6, len(names) - 0.4, [(at, name) for at, name in enumerate(names) if at % every == 0])

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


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

    width, height, left, right, top, bottom = 360, 270, 66, 340, 12, 224

    def across(self, value: float) -> float:
        return round(self.left + self.x.share(value) * (self.right - self.left), 1)

    def up(self, value: float) -> float:
        return round(self.bottom - self.y.share(value) * (self.bottom - self.top), 1)

    def path(self, points: list[Point]) -> str:
        return " ".join(f"{self.across(x)},{self.up(y)}" for x, y in points)

    @property
    def bar_width(self) -> float:
        return round(0.8 * (self.across(1) - self.across(0)), 1)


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
