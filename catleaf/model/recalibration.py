"""Keeping a number's prediction intervals honest when its model is updated.

The evidence is the errors on the newest rows, of a model that has learnt all of the update but those rows.
"""

from dataclasses import dataclass, replace

import numpy as np

from catleaf.core.console import log, tell
from catleaf.model.conformal import MOST_ROWS, ConformalIntervals

_ENOUGH_ROWS = 50
_LEVEL = 0.01
_CHECKED_COVERAGE = 0.9


@dataclass
class Check:
    intervals: ConformalIntervals
    y: np.ndarray
    # The rows' errors over their expected sizes, as the intervals' own are.
    errors: np.ndarray

    @property
    def covered(self) -> int:
        low, high = np.quantile(self.intervals.errors, [(1 - _CHECKED_COVERAGE) / 2, (1 + _CHECKED_COVERAGE) / 2])
        return int(np.sum((low <= self.errors) & (self.errors <= high)))

    @property
    def passes(self) -> bool:
        """Whether the new errors could be more of the old. The first test sees their middle, the second the tails."""
        from scipy.stats import binomtest, ks_2samp

        tests = (
            ks_2samp(self.intervals.errors, self.errors, method="asymp"),
            binomtest(self.covered, len(self.y), _CHECKED_COVERAGE),
        )
        return all(test.pvalue > _LEVEL / 2 for test in tests)

    def __str__(self) -> str:
        share = self.covered / len(self.y)
        return f"the {_CHECKED_COVERAGE:.0%} prediction intervals cover {share:.0%} of the newest {len(self.y):,} rows"

    def recalibrated(self) -> ConformalIntervals:
        if len(self.y) < _ENOUGH_ROWS:
            tell("too few rows to check the prediction intervals, which may no longer cover as often as asked")
            return replace(self.intervals, unchecked=True)
        passes = self.passes
        log.info("%s%s", self, "" if passes else ", so they are calibrated anew on those rows")
        errors = np.append(self.intervals.errors, self.errors) if passes else self.errors
        return replace(
            self.intervals,
            errors=np.sort(np.random.RandomState(0).permutation(errors)[:MOST_ROWS]),
            unchecked=False,
        )
