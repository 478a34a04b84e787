"""Usual values of each column, from the model's profile. None is that of a single training row."""

from typing import Any

import numpy as np

from catleaf.evaluate.raw_values import roundest
from catleaf.model.drift.histograms import Levels, Numbers
from catleaf.model.drift.profile import vocabularies
from catleaf.model.fitted import Model
from catleaf.temporal.state import History

_LEVELS = 5
_MIDDLE = np.array([0.45, 0.5, 0.55])
_TIME_STEPS = (("D", 86400), ("s", 3600), ("s", 60), ("s", 1))


def examples_of(model: Model) -> dict[str, list[Any]]:
    """The commonest categories, the median date, and a round number near the median."""
    known, found = vocabularies(model.preparation.preparer), {}
    for view in model.profile.views if model.profile else []:
        if isinstance(view.histogram, Levels) and view.histogram.codes:
            found[view.name] = known[view.name].levels.take(view.histogram.codes[:_LEVELS]).to_pylist()
        elif (
            isinstance(view.histogram, Numbers)
            and view.measure in ("number", "date")
            and view.histogram.known[:-1].any()
        ):
            low, median, high = view.histogram.quantiles(_MIDDLE)
            if view.measure == "date":
                found[view.name] = [str(np.datetime64(int(median), "D"))]
            else:
                found[view.name] = [_plain(view.histogram.on_steps(np.array(roundest(low, high, or_high=True))))]
    if (history := model.preparation.history) and history.until is not None:
        found[history.time] = [_next_time(history, history.until)]
    return found


def _next_time(history: History, until: float) -> str | float:
    """A round time just after the history's last event. An earlier one would get only a part of the history."""
    last = float(history.recent.time.max(initial=until)) if history.recent is not None else until
    if not history.clock.dated:
        return _plain(roundest(last, last + history.pause, or_high=True))
    unit, seconds = next((step for step in _TIME_STEPS if step[1] <= history.pause), _TIME_STEPS[-1])
    return str(np.datetime64(int(last // seconds + 1) * seconds, "s").astype(f"M8[{unit}]"))


def _plain(number: Any) -> float:
    rounded = float(f"{number:.15g}")
    return int(rounded) if rounded.is_integer() else rounded
