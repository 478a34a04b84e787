"""Usual values of each column, from the model's profile. None is that of a single training row."""

from typing import Any

import numpy as np

from catleaf.model.drift.histograms import Levels, Numbers
from catleaf.model.drift.profile import vocabularies
from catleaf.model.fitted import Model

_LEVELS = 5


def examples_of(model: Model) -> dict[str, list[Any]]:
    """The commonest categories, and the median of a number or a date."""
    known, found = vocabularies(model.preparation.preparer), {}
    for view in model.profile.views if model.profile else []:
        if isinstance(view.histogram, Levels) and view.histogram.codes:
            found[view.name] = known[view.name].levels.take(view.histogram.codes[:_LEVELS]).to_pylist()
        elif (
            isinstance(view.histogram, Numbers)
            and view.measure in ("number", "date")
            and view.histogram.known[:-1].any()
        ):
            median = float(f"{view.histogram.on_steps(view.histogram.quantiles(np.array(0.5))):.10g}")
            number = int(median) if median.is_integer() else median
            found[view.name] = [str(np.datetime64(int(median), "D")) if view.measure == "date" else number]
    return found
