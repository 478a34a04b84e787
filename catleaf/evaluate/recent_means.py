"""The baselines of a log: the mean of its latest rows, and that mean for each weekday, hour or month."""

import numpy as np

from catleaf.core.settings.durations import DAY
from catleaf.features.level.series import panel_columns
from catleaf.prepare.hashing import fingerprints
from catleaf.prepare.rows import Examples
from catleaf.tasks import Scored

_STEPS, _YEAR = 28, 365 * DAY
# No count of periods is as large as the seconds from 1970 to 1973.
_SECONDS_FROM = 1e8
_MOST_WINDOWS = 50


def recent_mean(fit: Examples, held_out: Examples, seasonal: bool) -> Scored:
    """Predict the mean of the last 28 days or periods, or of the last year where the rows lie further apart.

    Each series has its own. A series' held-out outcomes arrive after each horizon, as they do for the model's level.
    """
    assert fit.rows.time is not None and held_out.rows.time is not None
    task, time, count = fit.task, np.concatenate([fit.rows.time, held_out.rows.time]), len(fit)
    panel = panel_columns(fit.rows, [at for at, feature in enumerate(fit.rows.features) if not feature.optional])
    is_series = panel is not None and task.name == "regression"
    keys = [
        np.concatenate([rows.columns[at] for rows in (fit.rows, held_out.rows)]) for at in (is_series and panel) or []
    ]
    length, season = _window_and_season(time)
    # From the widest group to the narrowest, which stands wherever it has a recent row.
    groups = [
        np.unique(fingerprints([time * 0, *parts]), return_inverse=True)[1]
        for parts in ([], keys, [*keys, season])[: 2 + seasonal]
    ]
    y, weight = (np.concatenate([getattr(part, name) for part in (fit, held_out)]) for name in ("y", "weight"))
    outcomes = np.eye(task.width)[y] if task.width > 1 else y[:, None].astype(float)
    usual, predicted = np.atleast_1d(fit.base_rate), np.empty((len(held_out), outcomes.shape[1]))
    # One more row of the usual outcome keeps a rate from 0 and 1.
    prior, origin, window = float(task.name != "regression"), fit.rows.time.max(), np.zeros(len(held_out))
    step = max(fit.rows.horizon, np.ptp(held_out.rows.time) / _MOST_WINDOWS)
    if is_series and held_out.split_by == "time" and fit.rows.horizon:
        window = np.maximum(np.ceil((held_out.rows.time - origin - fit.rows.delay) / step) - 1, 0)
    for number in np.unique(window):
        known = time <= origin + number * step if number else np.arange(len(time)) < count
        recent, rows = np.flatnonzero(known & (time > time[known].max() - length)), np.flatnonzero(window == number)
        for group in groups:
            size, asked = group.max() + 1, group[count + rows]
            weights = np.bincount(group[recent], weight[recent], size)[asked]
            sums = np.column_stack(
                [np.bincount(group[recent], weight[recent] * of, size)[asked] for of in outcomes[recent].T]
            )
            has = weights > 0
            predicted[rows[has]] = (sums[has] + prior * usual) / (weights[has, None] + prior)
    return held_out.scored(predicted if task.width > 1 else predicted[:, 0])


def _window_and_season(time: np.ndarray) -> tuple[float, np.ndarray]:
    steps = np.diff(np.unique(time))
    step = float(np.median(steps)) if len(steps) else 1.0
    if np.abs(time).max() < _SECONDS_FROM:
        return _STEPS * step, np.round(time / step) % 7
    if step > 2 * DAY:
        return _YEAR, time.astype(np.int64).astype("datetime64[s]").astype("datetime64[M]").astype(int) % 12.0
    return _STEPS * DAY, time // 3600 % (7 * 24) if step < DAY else time // DAY % 7
