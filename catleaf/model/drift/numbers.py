"""What has happened to a column of numbers, or to a text's length or words."""

from functools import cached_property

import numpy as np

from catleaf.core.errors import quote
from catleaf.model.drift.column_sample import CLEAR, LEAST_RISE, MIN_ROWS, REFIT, ColumnSample
from catleaf.model.drift.discretion import value_of
from catleaf.model.drift.evidence import rose, shares
from catleaf.model.drift.findings import Change, figure, percent
from catleaf.model.drift.histograms import CROWD, Numbers, crowd_quantiles, cumulative_change, step_of

_LEVELS = np.linspace(0.1, 0.9, 9)
# The least rise in the share of values beyond the fences.
_FAR = 0.02
# A smaller factor is called a shift. A larger one is another unit, even if the shape has changed as well, and
# the largest is one wherever hardly any values overlap.
_FACTORS, _APART = (1.3, 5.0, 50.0), 0.95
# The units that do not share their zero: a factor and an offset from Celsius.
_TEMPERATURES = {"Fahrenheit": (1.8, 32.0), "Kelvin": (1.0, 273.15)}
_NEARLY_ALL = 0.99
_LONG_AGO_DAYS = 365
_CONVERT = "If its unit has changed, convert it back"


def number_change(column: ColumnSample) -> Change | None:
    if not column.present or column.known[:-1].sum() == 0:
        return None
    diagnosis = _Diagnosis(column)
    moved = diagnosis.far or diagnosis.turned_negative or column.is_clear(*column.change) or diagnosis.others_moved
    if not moved and not diagnosis.piled:
        return None
    change = diagnosis.constant() or (diagnosis.transformed() if moved else None)
    change = change or diagnosis.flattened() or diagnosis.sentinel()
    return change or (diagnosis.shifted() if moved else None)


def too_early(column: ColumnSample) -> Change | None:
    """Find dates long before training's. A default such as 1970-01-01 or 1900-01-01 is the usual cause."""
    histogram, known = column.numbers, column.known[:-1].sum()
    early = column.values[column.values < min(histogram.edges[0], histogram.edges[1] - _LONG_AGO_DAYS)]
    if not rose(len(early), column.present, column.known[0], known, LEAST_RISE):
        return None
    day = np.quantile(early, 0.5, method="lower")
    example = value_of(int((early == day).sum()), str(np.datetime64(int(day), "D")))
    what = f"has {percent(len(early) / column.present)} of its dates long before training's, such as {example}"
    return Change("range", what, "If that stands for no date, empty those cells")


def text_change(column: ColumnSample) -> Change | None:
    histogram, (distance, proof) = column.numbers, column.change
    assert column.cells is not None
    if not column.is_clear(distance, proof, 1.5 * CLEAR):
        return None
    if len(distinct := column.cells.drop_null().unique()) == 1:
        return Change("constant", f"has gone constant: every row has {quote(distinct[0])}", "Check what fills it")
    before, now = histogram.quantiles(_LEVELS).mean(), np.nanquantile(column.values, _LEVELS).mean()
    if column.view.measure == "length":
        what = f"has texts of about {figure(round(now))} characters, against {figure(round(before))} in training"
        return Change("length", what, f"Check that they are not cut short or padded. {REFIT}")
    what = f"is in other words: {percent(now)} of a text's are common in training, where {percent(before)} were"
    return Change("words", what, f"Check its language and encoding. {REFIT}") if now < 0.7 * before else None


class _Diagnosis:
    """The ways in which a column of numbers may have changed. The counts and the values leave out missing ones."""

    def __init__(self, column: ColumnSample) -> None:
        self.column, self.histogram = column, column.numbers
        self.counts, self.known = column.counts[:-1], column.known[:-1]
        self.values = column.values[~np.isnan(column.values)]

    @cached_property
    def far(self) -> bool:
        """Whether many values lie beyond the fences. Those of a column that moves with time may creep past them."""
        least = min(self.column.allowing_for_time(0), 0.5) or _FAR
        return rose(self.counts[[0, -1]].sum(), len(self.values), self.known[[0, -1]].sum(), self.known.sum(), least)

    @property
    def turned_negative(self) -> bool:
        """Whether most values are negative, where none was. That takes few rows to tell."""
        zero = self.histogram.zero
        return not self.known[:zero].any() and rose(
            self.counts[:zero].sum(), len(self.values), 0, self.known.sum(), 0.5
        )

    @property
    def others_moved(self) -> bool:
        """Whether the values that are not zero have moved. They may be too few to move the whole."""
        distance, proof = self._of_others(self.counts)
        return self.column.is_clear(distance, proof, 2 * CLEAR)

    def _of_others(self, counts: np.ndarray) -> tuple[float, float]:
        distance, proof = cumulative_change(
            *(np.delete(in_bins, self.histogram.zero) for in_bins in (counts, self.known))
        )
        return float(distance), float(proof)

    @cached_property
    def pile(self) -> tuple[float, int, int]:
        """The value that has gained most rows, how many have it, and how many training rows had it at the most."""
        values, sizes = np.unique(self.values, return_counts=True)
        known = self.known[self.histogram.bins(values)]
        at = np.argmax(sizes / len(self.values) - known / self.known.sum())
        return float(values[at]), int(sizes[at]), int(known[at])

    @cached_property
    def piled(self) -> bool:
        value, size, known = self.pile
        before = known / self.known.sum()
        if known:
            # Gaps that have been filled with the value show twice.
            filled = shares(self.column.known)[-1] - shares(self.column.counts)[-1]
            took_the_gaps = self._took_the_gaps(size, before, filled)
            least = LEAST_RISE + (0 if took_the_gaps else min(2 * before, CLEAR - LEAST_RISE))
            if len(self.values) < MIN_ROWS:
                return False
            if self._took_a_tail(value, size / len(self.values) - before):
                return True
            least = self.column.allowing_for_time(least)
        else:
            least = self.column.allowing_for_time(_FAR) if value > 0 else _FAR
        if size == len(self.values) and before < 0.9 and not self.column.swing:
            least = 0
        return rose(size, len(self.values), known, self.known.sum(), least)

    def _took_a_tail(self, value: float, gained: float) -> bool:
        """Whether the rows beyond a value have moved onto it. For a common value, that says more than its own rise."""
        lost, rows = max(self._beyond(value).values()), self.known.sum()
        least = self.column.allowing_for_time(2 * LEAST_RISE)
        return gained > lost / 2 and rose(lost * rows, rows, 0, len(self.values), least)

    def _beyond(self, value: float) -> dict[str, float]:
        """On each side of the value where no new one lies: the share of the known ones that did."""
        at, known = int(self.histogram.bins(np.array([value]))[0]), shares(self.known)
        return {
            "above": known[at + 1 :].sum() * (value == self.values.max()),
            "below": known[:at].sum() * (value == self.values.min()),
        }

    def _took_the_gaps(self, size: int, before: float, filled: float) -> bool:
        return not self.column.counts[-1] and filled >= LEAST_RISE and size / len(self.values) - before >= filled / 3

    def constant(self) -> Change | None:
        if self.pile[1] < _NEARLY_ALL * len(self.values) or not (self.piled or self.far):
            return None
        what = f"has gone constant: it is {self._pile_text} in every row, where training had {self._usual()}"
        remedy = "Check whether a default has taken the place of its values"
        return Change("constant", what, remedy, pile=self._pile_shares())

    @property
    def _pile_text(self) -> str:
        return value_of(self.pile[1], figure(self.pile[0]))

    def _pile_shares(self) -> tuple[float, float, float]:
        value, size, known = self.pile
        return value, size / len(self.values), known / self.known.sum()

    def transformed(self) -> Change | None:
        """Find a flipped sign or a factor, where undoing it explains most of the distance."""
        others, known = self.values[self.values != 0], self.column.known.copy()
        known[self.histogram.zero] = 0
        if len(np.unique(others)) < 2 < np.count_nonzero(known) or not known[:-1].any() or not len(others):
            return None
        before, now = self.histogram.quantiles(_LEVELS, known), np.quantile(others, _LEVELS)
        distance, against = self._distance(others), f"{self._now()}, against {self._usual()} in training"
        if self._distance(-others) < distance / 3:
            return Change("sign", f"has its sign flipped: it is {against}", "Restore the sign", factor=-1)
        if change := self._other_temperature(others, distance, against):
            return change
        factor = float(np.median(np.sort(abs(now)) / np.maximum(np.sort(abs(before)), 1e-300)))
        if not 1e-30 < factor < 1e30 or (size := max(factor, 1 / factor)) < _FACTORS[0]:
            return None
        nearest = 10.0 ** round(np.log10(factor))
        factor = min([nearest, factor], key=lambda tried: self._distance(others / tried) - 0.02 * (tried == nearest))
        # Moving them all alike may explain it better.
        left, shifted = self._distance(others / factor), self._distance(others - np.median(now - before))
        fits = left < min(distance / 2, shifted + 0.02) or (size >= _FACTORS[1] and left < shifted)
        # The latest values of a column with a trend fit the whole of training in no unit.
        if factor == 1 or not (fits or (size >= _FACTORS[2] and distance > _APART)):
            return None
        about = figure(float(f"{max(factor, 1 / factor):.2g}"))
        ratio = f"{about} times" if factor > 1 else f"1/{about} of"
        what = f"has changed scale, to about {ratio} what it was: it is {against}"
        return Change("scale", what, _CONVERT, factor)

    def _other_temperature(self, values: np.ndarray, distance: float, against: str) -> Change | None:
        for unit, (factor, offset) in _TEMPERATURES.items() if distance > 0.5 else ():
            ways = {f"Celsius to {unit}": (factor, offset), f"{unit} to Celsius": (1 / factor, -offset / factor)}
            for way, (times, plus) in ways.items():
                if self._distance((values - plus) / times) < distance / 8:
                    return Change("scale", f"has changed as if from {way}: it is {against}", _CONVERT, times, plus)
        return None

    def _distance(self, values: np.ndarray) -> float:
        """The distance of values that are not zero. Those that a factor leaves just beside an edge count as on it."""
        return self._of_others(self.histogram.count(self.histogram.on_steps(values))[:-1])[0]

    def flattened(self) -> Change | None:
        """Find values that are rounded, or clipped at one end."""
        if not self.piled:
            return None
        value, size, known = self.pile
        step = step_of(self.values[self.values != 0])
        if step > self.histogram.step and len(np.unique(self.values)) > 1:
            what = f"has been rounded to multiples of {figure(step)}, where training had finer values"
            return Change("rounded", what, "Export it with all its digits")
        gained = size / len(self.values) - known / self.known.sum()
        for side, lost in self._beyond(value).items():
            if lost > gained / 2:
                what = (
                    f"has been clipped at {self._pile_text}: {percent(size / len(self.values))} of its values are "
                    f"that and none is {side} it, where {percent(lost)} were in training"
                )
                return Change("clipped", what, "Remove the limit")
        return None

    def sentinel(self) -> Change | None:
        value, size, known = self.pile
        # Where the other values have moved too, this one is only the commonest of them.
        rest = self.counts - np.bincount(self.histogram.bins(np.full(size, value)), minlength=len(self.counts))
        old = np.where(np.arange(len(rest)) == self.histogram.bins(np.array([value]))[0], 0, self.known)
        distance, proof = cumulative_change(rest, old)
        if not (self.piled or (self.far and size > self.counts[[0, -1]].sum() / 2 and not known)):
            return None
        if self.column.is_clear(float(distance), float(proof)):
            return None
        before = f"{'at most ' * bool(known)}{percent(known / self.known.sum())}"
        what = f"is {self._pile_text} in {percent(size / len(self.values))} of its rows, against {before} in training"
        if len(self.histogram.edges) <= 6 and known:  # a flag, or a few levels
            return Change("shift", what, REFIT)
        remedy = "If that stands for a missing value, empty those cells"
        return Change("sentinel", what, remedy, pile=self._pile_shares())

    def shifted(self) -> Change:
        if self.far and self.column.change[0] < CLEAR:
            low, high, share = self.histogram.edges[0], self.histogram.edges[-1], shares(self.counts)[[0, -1]].sum()
            beyond = f"above {figure(high)}" if self.counts[-1] > self.counts[0] else f"below {figure(low)}"
            what = f"has {percent(share)} of its values far out, {beyond}, where training had {self._usual()}"
            return Change("range", what, "Check whether some rows are in another unit")
        what = f"has shifted: it is {self._now()}, against {self._usual()} in training"
        return Change("shift", what, f"Check how it is measured. {REFIT}")

    def _usual(self) -> str:
        return usual(self.histogram)

    def _now(self) -> str:
        return usual(self.histogram, self.values)


def usual(histogram: Numbers, values: np.ndarray | None = None) -> str:
    """The middle 80% of the known values or of others, in words. Where most are zero, it is of the rest."""
    known, ends, note = histogram.known.copy(), _LEVELS[[0, -1]], ""
    if 0.8 * known[:-1].sum() < known[histogram.zero] < known[:-1].sum() and (values is None or values.any()):
        note = f"{percent(shares(known[:-1])[histogram.zero] if values is None else np.mean(values == 0))} zeros, else "
        known[histogram.zero], values = 0, None if values is None else values[values != 0]
    if values is None:
        # No row need be near a fence.
        inner = histogram.edges[1:-1] or histogram.edges
        low, high = map(figure, histogram.on_steps(histogram.quantiles(ends, known).clip(inner[0], inner[-1])))
    else:
        step, middles = step_of(values[values != 0]), crowd_quantiles(values, ends)
        low, high = map(figure, np.rint(middles / step) * step if step and len(values) >= CROWD else middles)
    return f"{note}mostly " + value_of(CROWD if values is None else len(values), low + f" to {high}" * (low != high))
