"""What a comparison of new rows with a model's profile gives, as data."""

import math
from dataclasses import dataclass, field

from catleaf.core.errors import quote


@dataclass(frozen=True)
class Change:
    """One of the kinds in docs/drift.md, what has happened in words, and what to do about it."""

    kind: str
    what: str
    remedy: str
    # Of another unit or sign: each value has been multiplied by the one, and the other added.
    factor: float = 1.0
    offset: float = 0.0
    # A value that rows pile up on, with its share of them, and the most that it had in training.
    pile: tuple[float | str, float, float] | None = None


@dataclass(frozen=True)
class DriftFinding:
    # None stands for the scores.
    column: str | None
    kind: str
    # The column's share of how far the model's scores move.
    reliance: float | None
    # A whole sentence or two, with the figures before and after, and a remedy.
    message: str
    # About where it starts, counted from 1, if the rows before that are as they were.
    from_row: int | None = None
    # Whether the data is at fault, in a column that the model relies on, so that the scores are wrong.
    broken: bool = False

    @classmethod
    def of(
        cls, column: str | None, change: Change, reliance: float | None, row: int | None = None, broken: bool = False
    ) -> "DriftFinding":
        subject = "The scores" if column is None else f"{quote(column)} ({percent(reliance or 0)} of the model)"
        start = f", from about row {row:,} on" if row else ""
        return cls(column, change.kind, reliance, f"{subject} {change.what}{start}. {change.remedy}.", row, broken)


@dataclass(frozen=True)
class Bar:
    """One range or level, with its share of the training rows and of the new ones."""

    label: str
    before: float
    now: float


@dataclass(frozen=True)
class Compared:
    # The column's name, or the score's.
    name: str
    # number, category, text, score, time or id. The last two are only checked for missing values.
    kind: str
    reliance: float | None
    # From 0 for the same distribution, to 1 for one with nothing in common. Few rows give some by luck.
    distance: float
    # A few words on its usual values.
    before: str = ""
    now: str = ""
    bars: list[Bar] = field(default_factory=list)


@dataclass(frozen=True)
class Drift:
    rows: int
    # How many of them were compared.
    sampled: int
    # By the model's reliance on their columns, and then that of the scores.
    findings: list[DriftFinding]
    # By reliance too.
    columns: list[Compared]
    # One, or one for each class.
    scores: list[Compared]
    # Whether the rows are from another stretch of time, so that columns may move as far as they did in training.
    time_has_moved: bool = False
    # Worth a warning, but of too few rows to be drift.
    notes: list[str] = field(default_factory=list)
    # The findings' messages and the notes, without the values that under ten rows have.
    for_a_page: list[str] = field(default_factory=list, repr=False)

    @property
    def drifted(self) -> bool:
        return bool(self.findings)

    @property
    def broken(self) -> bool:
        return any(finding.broken for finding in self.findings)


def percent(share: float) -> str:
    if 0 < share < 0.0095 or 0.995 < share < 1:
        return f"{share:.1%}" if 0.0005 < share < 0.9995 else "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.0%}"


def figure(value: float, digits: int = 3) -> str:
    """Write a number with a few digits, and no exponent where a person would write none."""
    if not 1e-4 <= abs(value) < 1e15:
        return f"{value + 0.0:.{digits}g}"
    text = f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text
