"""Whether the columns of newly labelled rows are sound enough to learn from."""

from collections.abc import Iterator

import numpy as np

from catleaf.core.chance import beyond_chance, binomial_surprise
from catleaf.core.errors import plural, quote
from catleaf.inference.monitoring import monitor_of
from catleaf.model.drift.findings import figure
from catleaf.model.drift.histograms import Numbers
from catleaf.model.drift.profile import Profile, as_numbers
from catleaf.model.fitted import Model
from catleaf.model.label_checks import LEAST_ROWS
from catleaf.tables.types.schema import Columns

# The share of the model from which a column can spoil an update.
_RELIED_ON = 0.03
# Scoring only warns of these, but a model would learn them for good.
_NOT_TO_LEARN = ("missing", "spelling", "sentinel", "range")
_QUARTER_ROWS = 10
_TAIL, _MANY, _OTHER_UNIT = 0.01, 0.1, 5.0


def column_fault(model: Model, columns: Columns, predictions: np.ndarray) -> tuple[str, np.ndarray] | None:
    """Say what is wrong with a column, if anything, and in which rows: all, or a quarter of the file."""
    if model.profile is None or len(predictions) < LEAST_ROWS:
        return None
    rows = np.arange(len(predictions))
    for part in [rows, *(np.array_split(rows, 4) if len(rows) >= 4 * _QUARTER_ROWS else [])]:
        cells, monitor = {name: values.take(part) for name, values in columns.items()}, monitor_of(model)
        assert monitor
        monitor.add(cells, predictions[part], part)
        for finding in monitor.drift().findings:
            if finding.broken or (finding.kind in _NOT_TO_LEARN and (finding.reliance or 0) >= _RELIED_ON):
                return finding.message, part
    return next(((said, rows) for said in _other_units(model.profile, columns)), None)


def _other_units(profile: Profile, columns: Columns) -> Iterator[str]:
    """Find columns with many values far from training's, even in rows that are too few or too scattered for drift."""
    for view in profile.views:
        if view.measure != "number" or view.role != "plain" or profile.reliance[view.name] < _RELIED_ON:
            continue
        histogram = view.histogram
        assert isinstance(histogram, Numbers)
        values, known = as_numbers(columns[view.name]), histogram.known.copy()
        # Zeros have no unit.
        values, known[histogram.zero] = values[~np.isnan(values) & (values != 0)], 0
        if len(values) < LEAST_ROWS or not known[:-1].any():
            continue
        low, usual, high = histogram.quantiles(np.array([_TAIL, 0.5, 1 - _TAIL]), known)
        if low * high <= 0:
            continue
        alike = (values / usual > 1 / _OTHER_UNIT) & (values / usual < _OTHER_UNIT)
        far = values[~alike & ((values < low) | (values > high))]
        if len(far) >= _MANY * len(values) and beyond_chance(binomial_surprise(len(far), len(values), 2 * _TAIL)):
            yield (
                f"{quote(view.name)} has {plural(len(far), 'value')} such as {figure(far[0])}, where training had "
                f"{figure(low)} to {figure(high)}. If its unit or sign has changed, convert it back."
            )
