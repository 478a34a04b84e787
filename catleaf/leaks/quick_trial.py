"""What a small booster reaches on the training rows, with and without some columns."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from catleaf.core.settings.sections import Settings
from catleaf.features.blocks import Block
from catleaf.features.blocks.plain import Plain
from catleaf.features.blocks.statistics import Statistics
from catleaf.features.keys import Key, KeyColumn
from catleaf.features.quick import QuickModel
from catleaf.leaks.measures import GLANCE_ROWS, balanced_sample, random_glance
from catleaf.prepare.rows import Examples
from catleaf.tasks import Scored
from catleaf.validation.split import folds

_FOLDS = 3
_FEW_LEVELS = 12


class QuickTrial:
    """Cross-validation on a sample. Its `records` are places in the sample."""

    def __init__(self, training: Examples) -> None:
        is_binary = training.task.name == "binary"
        sample = training.take(balanced_sample(training.y, GLANCE_ROWS)) if is_binary else random_glance(training)
        self.sample = replace(sample, records=np.arange(len(sample)))
        self._folds = folds(self.sample, _FOLDS, 0)
        self._scored: dict[frozenset[str], Scored | None] = {}

    def without(self, columns: Collection[str]) -> Scored | None:
        """The rows' predictions from the other columns, or None if there are too few rows or no such columns."""
        if (key := frozenset(columns)) not in self._scored:
            rest = replace(self.sample, rows=self.sample.rows.without(key))
            parts = [_scored(*map(rest.take, fold)) for fold in self._folds if rest.rows.features]
            self._scored[key] = Scored.joined(parts) if parts else None
        return self._scored[key]

    def auc_without(self, columns: Collection[str]) -> float | None:
        scored = self.without(columns)
        return None if scored is None or np.isnan(auc := scored.auc.value) else auc


def _scored(fit: Examples, valid: Examples) -> Scored:
    rows = fit.rows
    keyed = [at for at, feature in enumerate(rows.features) if feature.levels > _FEW_LEVELS]
    blocks: list[Block] = [
        Statistics([Key.of([KeyColumn(at)], rows) for at in keyed], False, task=fit.task),
        Plain.of(rows, [at for at in range(len(rows.features)) if at not in keyed]),
    ]
    model = QuickModel(blocks, fit, Settings())
    return valid.scored(model.predictions(model.features(valid.rows)))
