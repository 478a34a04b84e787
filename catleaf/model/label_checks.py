"""Whether newly labelled rows can be of the model's kind. Learning from wrong labels passes an update's own test."""

import numpy as np

from catleaf.tasks import Scored
from catleaf.tasks.quantity import in_unit
from catleaf.tasks.regression import Regression

# The nearest mistaken unit is ten times the right one.
_OTHER_UNIT = 7.0
_UPSIDE_DOWN = 0.45


def doubt_about(scored: Scored) -> str | None:
    """Say why labels look wrong, if they do, from the rows as the model scored them before it had learnt them."""
    if isinstance(task := scored.task, Regression):
        # A typical size that one huge outcome cannot move. Zeros have no unit.
        known = np.abs(scored.y[scored.y != 0])
        size, expected = (
            float(np.median(sizes)) for sizes in (known if len(known) else [np.nan], np.abs(scored.prediction))
        )
        largest, mostly_known = max(expected, abs(task.centre) + task.scale), len(known) > len(scored.y) / 2
        if mostly_known and (size > _OTHER_UNIT * largest or known.mean() < expected / _OTHER_UNIT):
            return (
                f"their outcomes are about {in_unit(size)} where it expects about {in_unit(expected)}, as if they "
                "were in another unit"
            )
    if scored.auc.interval()[1] < _UPSIDE_DOWN:
        ranking = f"{task.ranking_title} {scored.auc.value:.3f}"
        return f"it ranks them upside down ({ranking}), as if their labels were swapped"
    return None
