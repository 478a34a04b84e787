"""Whether newly labelled rows can be of the model's kind. Learning from wrong labels passes an update's own test."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from catleaf.core.chance import beyond_chance, binomial_surprise, normal_surprise
from catleaf.core.errors import quote
from catleaf.model.fitted import COVERAGE, Model
from catleaf.tasks import Scored
from catleaf.tasks.outliers import LabelRange, few_of
from catleaf.tasks.quantity import in_unit
from catleaf.tasks.regression import Regression

# Fewer rows prove nothing, and move a model little.
LEAST_ROWS = 5
# The least changes that are taken for a fault: of an amount's level, and of an outcome's odds. A log's may move half as
# far again, and a burst in one stretch of the rows may be honest too.
_LEVEL, _ODDS, _IN_A_LOG, _IN_A_STRETCH = 1.9, 3.0, 1.5, 2.5
# Labels that follow the predictions with less than this slope are of other rows.
_LEAST_SLOPE = 0.2
# A fault that could add less than this share to the loss is let through.
_HARMLESS = 0.05
# One label is a slip at this factor from its prediction, or this many of the target's standard deviations.
_SLIP_FACTOR, _SLIP_DEVIATIONS = 5.0, 4.0
_SLIP_MEDIANS = 10
_RARE_ERROR, _COMMON_ERRORS = 0.01, (0.05, 0.95)


@dataclass
class Forecast:
    """Some rows' labels, beside what a model expected before it knew any of them."""

    model: Model
    y: np.ndarray
    prediction: np.ndarray
    weight: np.ndarray
    # For a number: the size of each row's likely error, and the errors of held-out rows in units of theirs.
    size: np.ndarray
    known_errors: np.ndarray

    @classmethod
    def of(cls, model: Model, scored: Scored) -> "Forecast":
        size, errors = np.ones(len(scored.y)), np.linspace(-2, 2, 20)
        if isinstance(task := model.task, Regression):
            size *= task.scale
        if scored.interval is not None and (intervals := model.blend.intervals):
            widths, usual = np.ptp(scored.interval, axis=1), float(np.ptp(intervals.ends(COVERAGE)))
            if usual and widths.any():
                # A bound may cut an interval down to nothing.
                size, errors = np.maximum(widths, widths.mean() / 10), intervals.errors / usual
        return cls(model, scored.y, scored.prediction, np.asarray(scored.weights), size, errors)

    def take(self, rows: np.ndarray) -> "Forecast":
        y, prediction, weight, size = (each[rows] for each in (self.y, self.prediction, self.weight, self.size))
        return replace(self, y=y, prediction=prediction, weight=weight, size=size)

    @property
    def share(self) -> np.ndarray:
        return np.asarray(self.weight / self.weight.sum())

    @property
    def variance(self) -> np.ndarray:
        """Of each outcome about its prediction, if the model is right."""
        if self.model.task.name != "regression":
            return np.asarray(self.prediction * (1 - self.prediction))
        return np.square(self.size) * float(np.mean(np.square(self.known_errors)))

    @property
    def deviation(self) -> float:
        """A number's standard deviation in training. Under a level, the task has only that of what is left."""
        task, level = self.model.task, self.model.encoder.level
        assert isinstance(task, Regression)
        return level.scale if level else task.scale

    @property
    def is_amount(self) -> bool:
        """Whether the target has never been negative."""
        usual, intervals = self.model.preparation.labels.usual, self.model.blend.intervals
        low = usual.low if usual else intervals.bounds[0] if intervals else None
        return low is not None and low >= 0

    @property
    def is_log(self) -> bool:
        return self.model.preparation.validation.by == "time"

    @property
    def leeway(self) -> float:
        return _IN_A_LOG if self.is_log else 1.0


def slips(rows: Forecast) -> np.ndarray:
    """Mark a number's labels that miss by far more than any held-out row did, and by the measure of the target too."""
    task, y, prediction = rows.model.task, rows.y, rows.prediction
    if not isinstance(task, Regression):
        return np.zeros(len(y), bool)
    known, usual = LabelRange.of(rows.known_errors), rows.model.preparation.labels.usual
    errors = np.abs(y - prediction) / rows.size
    far = errors > known.reach * (known.stretch or np.inf) / 2
    if len(y) >= LEAST_ROWS:  # the whole batch may be noisier
        far &= errors > _SLIP_MEDIANS * np.median(errors)
    large = np.abs(y - prediction) > _SLIP_DEVIATIONS * rows.deviation
    if rows.is_amount:
        large |= (y > _SLIP_FACTOR * prediction) | (y < prediction / _SLIP_FACTOR)
    wrong = far & large
    if rows.model.encoder.level and rows.is_amount:
        # A level follows the latest rows closely, so that a lesser slip would throw it.
        spikes = wrong | ((errors > known.reach) & ((y > _LEVEL * prediction) | (y < prediction / _LEVEL)))
        wrong = spikes if are_few(spikes) else wrong
    if usual is None:
        return np.asarray(wrong)
    # An amount that is far too small misses by no more than its own size.
    wrong |= (usual.low > 0) & (y < usual.low / _SLIP_FACTOR)
    # Many misses among the usual values may be a real change, such as that of one shop.
    return np.asarray(wrong if are_few(wrong) else wrong & ((y < usual.low) | (y > usual.high)))


def are_few(wrong: np.ndarray) -> bool:
    return bool(wrong.sum() <= few_of(len(wrong)) and wrong.mean() < 0.5)


def doubt_about(rows: Forecast, order: np.ndarray) -> tuple[str, np.ndarray] | None:
    """Say why the labels look wrong, if they do, and of which rows: all, or a stretch of them in this `order`."""
    if len(order) < LEAST_ROWS:
        return None
    checks = [_other_unit, _unrelated] if rows.model.task.name == "regression" else [_unrelated, _other_rates]
    for stretch in _stretches(order):
        part, whole = rows.take(stretch), len(stretch) == len(order)
        for check in checks:
            for surprise, is_large, said in check(part, 1.0 if whole else _IN_A_STRETCH):
                if not (is_large and beyond_chance(surprise, len(order) / len(stretch))):
                    continue
                # Sorting the rows makes odd stretches too, but leaves no trace in the whole. A log is sorted by time.
                if whole or rows.is_log or _shows(check, rows):
                    return said, stretch
    return None


def is_off_level(rows: Forecast) -> bool:
    """Whether the mean outcome is not the expected one."""
    return _shows(_other_unit if rows.model.task.name == "regression" else _other_rates, rows)


def _stretches(order: np.ndarray) -> Iterator[np.ndarray]:
    """All the rows, and then their halves, quarters and eighths, each of which overlaps the one before by half."""
    for parts in 1, 2, 4, 8:
        if len(order) >= parts * LEAST_ROWS:
            edges = np.linspace(0, len(order), 2 * parts + 1).astype(int)
            yield from (order[start:end] for start, end in zip(edges, edges[2:], strict=False))


def rare_errors(rows: Forecast) -> np.ndarray:
    """Mark a number's errors that are as large as hardly any held-out row's, if there are more than chance gives."""
    if rows.model.task.name != "regression":
        return np.zeros(len(rows.y), bool)
    low, high = np.quantile(rows.known_errors, [_RARE_ERROR, 1 - _RARE_ERROR])
    errors = (rows.y - rows.prediction) / rows.size
    rare = (errors < low) | (errors > high)
    return np.asarray(rare & beyond_chance(binomial_surprise(int(rare.sum()), len(rare), 2 * _RARE_ERROR)))


# Each thing that a check measures: its surprise, whether it is large enough for a fault, and that fault in words.
_Signs = Iterator[tuple[float, bool, str]]


def _shows(check: Callable[[Forecast, float], _Signs], rows: Forecast) -> bool:
    return any(beyond_chance(2 * surprise) for surprise, _, _ in check(rows, 1.0))


def _other_unit(rows: Forecast, leeway: float) -> _Signs:
    share, errors = rows.share, rows.y - rows.prediction
    level, expected = float(share @ rows.y), float(share @ rows.prediction)
    # A log's level may jump further, if the rows then miss by no more than held-out ones often did.
    low, high = np.quantile(rows.known_errors, _COMMON_ERRORS)
    factor = _LEVEL * (rows.leeway * leeway if rows.is_log and low <= np.median(errors / rows.size) <= high else 1)
    # The rows' own scatter counts too, so that one huge claim is no evidence.
    variance = max(np.square(share) @ each for each in (rows.variance, np.square(errors - share @ errors)))
    is_large = abs(level - expected) > factor * rows.leeway * rows.deviation
    is_large |= rows.is_amount and not expected / factor < level < expected * factor
    said = f"the outcomes average {in_unit(level)} where it expects {in_unit(expected)}, as if in another unit"
    yield normal_surprise(abs(level - expected), variance**0.5), is_large, said
    if rows.is_amount:
        return
    # A number of either sign may average zero in any unit.
    slope, error, _ = _slope(rows)
    spread = float(share @ np.square(rows.y - level)) ** 0.5
    said = f"the outcomes vary {slope:,.1f} times as much as it expects, as if in another unit"
    yield normal_surprise(slope - 1, error), slope > factor and spread > factor * rows.deviation, said


def _unrelated(rows: Forecast, leeway: float) -> _Signs:
    slope, error, signal = _slope(rows)
    said = "the labels do not follow its predictions, as if they were of other rows, filtered or a default"
    if slope < -_LEAST_SLOPE:
        said = "it ranks the rows upside down, as if their labels were swapped"
    # In a stretch of classes or of a log, such as a stormy week, honest labels may ignore the predictions too.
    may_be_honest = leeway > 1 and (rows.is_log or rows.model.task.name != "regression")
    is_low = slope < (-_LEAST_SLOPE if may_be_honest else _LEAST_SLOPE)
    yield normal_surprise(1 - slope, error), is_low and signal > 2 * _HARMLESS, said


def _slope(rows: Forecast) -> tuple[float, float, float]:
    """The labels' slope on the predictions, its standard error, and the predictions' variance over the errors'."""
    share, width = rows.share, rows.model.task.width
    observed = np.eye(width)[rows.y] if width > 1 else rows.y
    y, predicted = (np.reshape(each - share @ each, (len(share), -1)) for each in (observed, rows.prediction))
    spread, variance = float(share @ np.square(predicted).sum(axis=1)), rows.variance.reshape(y.shape)
    if not spread:
        return 1.0, np.inf, 0.0
    slope = float(share @ (y * predicted).sum(axis=1)) / spread
    scatter = np.square(predicted) * variance, np.square(predicted * (y - slope * predicted))
    error = max(float(np.square(share) @ each.sum(axis=1)) for each in scatter) ** 0.5 / spread
    return slope, error, spread / max(float(share @ variance.sum(axis=1)), 1e-300)


def _other_rates(rows: Forecast, leeway: float) -> _Signs:
    from scipy.special import entr, logit, rel_entr

    share, names = rows.share, rows.model.preparation.labels.names
    chances = rows.prediction if rows.model.task.width > 1 else np.column_stack([1 - rows.prediction, rows.prediction])
    rates, expected = np.bincount(rows.y, share, len(names)).clip(0, 1), (share @ chances).clip(1e-12, 1 - 1e-12)
    matters = rel_entr(rates, expected).sum() > _HARMLESS * (share @ entr(chances).sum(axis=1))
    worth = round(1 / np.square(share).sum())
    # An outcome that is lacking says more than those that fill its place.
    for at in np.argsort(rates / expected):
        hits = round(rates[at] * worth)
        surprise = binomial_surprise(hits, worth, expected[at]) + binomial_surprise(
            worth - hits, worth, 1 - expected[at]
        )
        is_large = abs(logit(rates[at]) - logit(expected[at])) > np.log(_ODDS * rows.leeway * leeway**2)
        said = f"{rates[at]:.1%} are {quote(names[at])} where it expects {expected[at]:.1%}, as if rows were filtered"
        yield surprise, is_large and matters and abs(rates[at] - expected[at]) * len(share) >= LEAST_ROWS - 1, said
