"""Quality and calibration in each segment of the scored rows, and the segments where the model is clearly worse.

A higher loss alone is no fault, since it follows from a rate near one half or from larger amounts. Nor is a lower AUC
alone, since rows that agree in a strong column are harder to tell apart. Every test must also hold for all the segments
at once, and show a gap that is large enough to matter.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from catleaf.core.errors import WHOLE, quote
from catleaf.core.saved.records import saved
from catleaf.evaluate.curves import promised
from catleaf.evaluate.ranges import in_ranges
from catleaf.evaluate.raw_values import as_numbers, commonest, raw_columns, related_columns
from catleaf.evaluate.verdict import shown_loss
from catleaf.model.fitted import Model
from catleaf.prepare.rows import Examples, Rows
from catleaf.tables.types.schema import Columns
from catleaf.tasks import Figures, Scored
from catleaf.tasks.auc import Estimate
from catleaf.tasks.averages import Average, with_interval
from catleaf.tasks.quantity import in_unit

_MOST_ROWS = 40_000
# Rows times columns times rankings, where each column costs as much again as so many rows.
_WORK, _ROWS_PER_COLUMN = 2_000_000, 10_000
_COLUMNS = (5, 60)
_FEWEST_ROWS = 30
# A fault of more rows than this is the whole model's.
_NEARLY_ALL = 0.8
_RANGES, _PERIODS, _CATEGORIES = 5, 8, 12
_ALWAYS_SHOWN, _MOST_NAMED, _TOLD = 3, 6, 3
# Two tests for each segment, and a false alarm on one table in a hundred where `margin` allows one in twenty.
_TESTS = 2 * 5
_RANKING_GAP, _LOSS_RATIO, _BIAS_IN_DEVIATIONS, _TRIFLE = 0.05, 1.1, 0.05, 0.005
# Each segment's name, and each row's segment or -1.
_Division = tuple[list[str], np.ndarray]


@saved("breakdown")
@dataclass
class Breakdown:
    column: str
    over_time: bool
    # Each has name, rows, auc with its interval, loss, predicted, observed, and fault, which is None or a clause.
    segments: list[Figures]


@saved("segments")
@dataclass
class Segments:
    # The time, the columns with a faulty segment, and the strongest others.
    shown: list[Breakdown]
    # What was examined.
    rows: int
    columns: int
    segments: int

    @property
    def faults(self) -> list[str]:
        """A sentence for each fault. The first of each column comes before the second of any."""
        found = []
        for breakdown in self.shown:
            for at, segment in enumerate(segment for segment in breakdown.segments if segment["fault"]):
                where = f"Where {quote(breakdown.column, WHOLE)} is {segment['name']} ({segment['rows']:,} rows)"
                found.append((at, f"{where}, the model {segment['fault']}."))
        return [sentence for _, sentence in sorted(found, key=lambda pair: pair[0])]

    @property
    def first_faults(self) -> list[str]:
        more = len(self.faults) - _TOLD
        return self.faults[:_TOLD] + [f"The report's tables mark {more} more."] * (more > 0)


def by_segment(model: Model, scored: Scored, held_out: Examples, importance: dict[str, float]) -> Segments:
    """Measure each segment and find the faulty ones. `held_out` has some or all of the rows that were scored."""
    _, among_scored, among_held_out = np.intersect1d(scored.records, held_out.records, return_indices=True)
    some = np.random.RandomState(0).permutation(len(among_held_out))[:_MOST_ROWS]
    if len(some) < 2 * _FEWEST_ROWS:
        return Segments([], len(some), 0, 0)
    # A fold's share of one segment is too small to rank by itself.
    scored = replace(scored.take(among_scored[some]), fold=np.zeros(len(some), np.int8))
    rows = held_out.rows.take(among_held_out[some])
    time, divisions = _divisions(model, rows, importance)
    count = sum(len(names) for names, _ in divisions.values())
    whole = scored.auc.value
    faults = {column: list(_faults(scored, *division, whole, _TESTS * count)) for column, division in divisions.items()}
    faulty = [column for column in divisions if any(faults[column])][:_MOST_NAMED]
    strongest = [column for column in divisions if column != time][:_ALWAYS_SHOWN]
    shown = [
        Breakdown(column, column == time, _described(scored, *divisions[column], faults[column]))
        for column in dict.fromkeys([time, *faulty, *strongest])
        if column is not None and column in divisions
    ]
    return Segments(shown, len(some), len(divisions), count)


def _divisions(model: Model, rows: Rows, importance: dict[str, float]) -> tuple[str | None, dict[str, _Division]]:
    """The time's column, and the segments of that and of the other columns, the strongest first."""
    preparer, time = model.preparation.preparer, model.preparation.data.time
    columns = raw_columns(preparer, rows)
    features = {maker.column: maker.feature for maker in preparer.makers if not maker.feature.optional}
    time = time or next((name for name, values in columns.items() if pa.types.is_timestamp(values.type)), None)
    divisions = {time: _periods(columns, rows, time)} if time else {}
    rankings = 6 if model.task.name == "regression" else model.task.width
    most = np.clip(_WORK // (rankings * (len(rows) + _ROWS_PER_COLUMN)), *_COLUMNS)
    strength = {
        name: sum(importance.get(source, 0) for source in features[name].sources)
        for name in columns
        if name in features
    }
    columns |= (related := related_columns(model.preparation, rows))
    strength |= {name: importance.get(name, 0) for name in related}
    for name in sorted(strength.keys() - {time}, key=lambda name: (-strength[name], name)):
        if len(divisions) < most and len((division := _divided(columns[name], _RANGES))[0]) > 1:
            divisions[name] = division
    return time, {name: division for name, division in divisions.items() if len(division[0]) > 1}


def _periods(columns: Columns, rows: Rows, time: str) -> _Division:
    count = int(np.clip(len(rows) // (4 * _FEWEST_ROWS), 2, _PERIODS))
    if time in columns:
        return _divided(columns[time], count)
    if rows.time is None:
        return [], np.zeros(0)
    # The time was dropped, so only its order is left.
    names, places = _divided(pa.array(rows.time), count)
    return [f"in period {at + 1} of {len(names)}" for at in range(len(names))], places


def _divided(values: pa.Array, ranges: int) -> _Division:
    if (numbers := as_numbers(values)) is None:
        levels, places = commonest(values, _CATEGORIES, _FEWEST_ROWS)
        names, rest = [quote(level, 40) for level in levels.to_pylist()], "another value, or none"
    else:
        names, places = in_ranges(numbers, ranges, _FEWEST_ROWS, pa.types.is_timestamp(values.type))
        rest = "missing"
    if (places < 0).sum() < _FEWEST_ROWS:
        return names, places
    return [*names, rest], np.where(places < 0, len(names), places)


def _faults(scored: Scored, names: list[str], places: np.ndarray, whole: float, tests: int) -> Iterator[str | None]:
    aucs = [scored.take(places == at).auc for at in range(len(names))]
    for at, auc in enumerate(aucs):
        members = places == at
        if members.mean() > _NEARLY_ALL:
            yield None
            continue
        yield _bias(scored, members, tests) or _ranking(scored, members, auc, aucs[:at] + aucs[at + 1 :], whole, tests)


def _ranking(
    scored: Scored, members: np.ndarray, auc: Estimate, others: list[Estimate], whole: float, tests: int
) -> str | None:
    """Say so if a segment ranks below the whole table and its column's middle segment, and has a higher loss."""
    ranked = sorted((other for other in others if not math.isnan(other.value)), key=lambda other: other.value)
    if not ranked:
        return None
    usual, task = ranked[(len(ranked) - 1) // 2], scored.task
    level = min(usual.value, whole)
    if not level - auc.value > min(_RANKING_GAP, (1 - level) / 2):
        return None
    here, rest = (task.loss_estimate(scored.take(rows)) for rows in (members, ~members))
    if here.value < max(_LOSS_RATIO * rest.value, rest.value + math.hypot(here.margin(), rest.margin())):
        return None
    if level - auc.value <= math.hypot(auc.margin(tests), usual.margin(tests)):
        return None
    losses = [shown_loss(task, loss.value, 3) for loss in (here, rest)]
    return (
        f"ranks worse: {task.ranking_title} {auc.value:.3f} against {usual.value:.3f} in a typical segment, "
        f"and {task.loss_title} {losses[0]} against {losses[1]} elsewhere"
    )


def _bias(scored: Scored, members: np.ndarray, tests: int) -> str | None:
    """Say so if a segment is off by itself, and further off than the other rows are in the same direction."""
    predicted, observed = promised(scored)
    errors = predicted - observed
    bias, elsewhere = (np.average(errors[rows], weights=scored.weights[rows]) for rows in (members, ~members))
    excess, deviation = abs(bias) - max(np.sign(bias) * elsewhere, 0), math.sqrt(scored.mean(np.square(errors)))
    # A segment that happens to lack the rare large errors looks steadier than it is, so it gets the table's deviation.
    floor = 3 * deviation * float(np.linalg.norm(scored.weights[members]) / scored.weights[members].sum())
    # A model that is nearly always right has so small a deviation that any trifle would exceed it.
    trifle = _TRIFLE * (1 if scored.task.name == "multiclass" else float(np.std(observed)))
    if (excess := excess - max(_BIAS_IN_DEVIATIONS * deviation, trifle)) <= floor:
        return None
    here, rest = (Average.of(errors, scored.weights * rows, scored.cluster) for rows in (members, ~members))
    if excess <= math.hypot(here.margin(tests), rest.margin(tests) * (bias * elsewhere > 0)):
        return None
    show = in_unit if scored.task.name == "regression" else "{:.1%}".format
    said, found = (show(scored.take(members).mean(values[members])) for values in (predicted, observed))
    if scored.task.name == "multiclass":
        return f"is off: it expects {said} of its answers to be right, and {found} are"
    return f"is off: it predicts {said} on average, and {found} is observed"


def _described(scored: Scored, names: list[str], places: np.ndarray, faults: list[str | None]) -> list[Figures]:
    segments = []
    for at, (name, fault) in enumerate(zip(names, faults, strict=True)):
        rows = scored.take(places == at)
        predicted, observed = promised(rows)
        is_share = rows.task.name != "regression"
        found = rows.share(observed) if is_share else Average.of(observed, rows.weights, rows.cluster)
        segments.append(
            {"name": name, "rows": len(rows.y), "loss": rows.loss, "predicted": rows.mean(predicted), "fault": fault}
            | with_interval("auc", rows.auc)
            | with_interval("observed", found)
        )
    return segments
