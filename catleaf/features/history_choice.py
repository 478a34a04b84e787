"""Which history features a model keeps: the families whose absence a quick model feels on later rows."""

from dataclasses import replace

import numpy as np

from catleaf.core.errors import WHOLE, listing
from catleaf.core.settings.sections import Settings
from catleaf.features.blocks.history import Past
from catleaf.features.encoder import Encoder
from catleaf.features.quick import QuickModel, validation_loss
from catleaf.features.time_proxies import rises_with_time
from catleaf.prepare.monotone import is_free
from catleaf.prepare.rows import Examples, Feature
from catleaf.validation.split import folds, positions

_FOLDS = 2
_MOST_ROWS = 300_000
# Of the loss.
_MIN_WORTH, _WORTH_BESIDE_A_LEVEL = 2e-4, 5e-3


def with_history(encoder: Encoder, examples: Examples, settings: Settings) -> Encoder:
    rows = examples.rows
    if rows.history is None:
        return encoder
    # Of a very long log, the latest rows say most about tomorrow's.
    time = positions(examples, 0) if rows.time is None else rows.time
    examples = examples.take(np.sort(np.argsort(time, kind="stable")[-_MOST_ROWS:]))
    families: dict[tuple[str, ...], list[Feature]] = {}
    offered = _lasting(examples)
    for feature in offered:
        families.setdefault(tuple(feature.sources), []).append(feature)
    worth, parts = dict.fromkeys(families, 0.0), folds(examples, 5, 0)[:_FOLDS]
    for fit, valid in (map(examples.take, fold) for fold in parts):
        model = QuickModel([*encoder.blocks, Past(offered)], fit, settings)
        matrix, order = model.features(valid.rows), np.random.RandomState(0).permutation(len(valid))
        loss = examples.task.loss(valid.y, model.predictions(matrix), valid.weight)
        for name, features in families.items():
            columns, shuffled = list(map(model.encoder.features.index, features)), matrix.copy()
            shuffled[:, columns] = matrix[:, columns][order]
            without = examples.task.loss(valid.y, model.predictions(shuffled), valid.weight)
            worth[name] += (without / loss - 1) / len(parts)
    kept = [
        name for name in sorted(worth, key=worth.__getitem__, reverse=True) if worth[name] > _MIN_WORTH or not parts
    ]
    past = Past([feature for feature in offered if tuple(feature.sources) in kept])
    if kept and parts and rows.level is not None:
        # Shuffling shows what trees lean on, which beside a level may be noise alone.
        with_it, without = (
            validation_loss([*encoder.blocks, *more], examples, parts, settings) for more in ([past], [])
        )
        if not with_it < (1 - _WORTH_BESIDE_A_LEVEL) * without:
            kept, past = [], Past([])
    families_kept = listing(map(" with ".join, kept), 8, WHOLE)
    said = f"features of the past that validated: {families_kept}" if kept else "no history helped"
    return replace(encoder, blocks=[*encoder.blocks, past], choices=[*encoder.choices, said])


def _lasting(examples: Examples) -> list[Feature]:
    """The history features that do not merely rise with time.

    Where the entities are there from the log's start, the time since their first row is just the date.
    """
    rows = examples.rows
    assert rows.history is not None
    pairs = zip(rows.history_features, rows.history.T, strict=True)
    return [
        feature
        for feature, values in pairs
        if (rows.time is None or not rises_with_time(values, rows.time)) and is_free(feature, rows.features)
    ]
