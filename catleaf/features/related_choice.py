"""Screening what a database offers on a sample of the rows, so that few features are made for them all."""

from collections import defaultdict

import numpy as np

from catleaf.prepare.rows import Examples
from catleaf.tables.table import Table
from catleaf.temporal.related.state import Related
from catleaf.trees.grow import run_xgboost
from catleaf.validation.split import folds

_SAMPLE_ROWS = 10_000
_MOST_FEATURES, _FEWEST_FEATURES, _MOST_CELLS = 100, 40, 50_000_000
# Beyond so many features, each column is first judged by a few of its own.
_MOST_TRIED, _PROBES = 400, 3


def screened(related: Related, table: Table, examples: Examples) -> Related:
    """Keep the features that a small booster finds most use for. `table` has the training rows of `examples`."""
    room = int(np.clip(_MOST_CELLS // len(examples), _FEWEST_FEATURES, _MOST_FEATURES))
    if len(related.features) <= room:
        return related
    # The rows that validate the model have no say in it.
    rows = next((fit for fit, _ in folds(examples, 5, 0)), np.arange(len(examples)))
    rows = np.sort(np.random.RandomState(0).permutation(rows)[:_SAMPLE_ROWS])
    table, sample = table.take(rows), examples.take(rows)
    if len(related.features) > _MOST_TRIED:
        related = _of_best_columns(related, table, sample)
    gains = _gains(related, table, sample)
    return related.with_features(set(sorted(gains, key=gains.__getitem__, reverse=True)[:room]))


def _of_best_columns(related: Related, table: Table, sample: Examples) -> Related:
    families = defaultdict[str, list[str]](list)
    for feature in related.features:
        families[feature.sources[0]].append(feature.name)
    probes = {family: names[:: -(-len(names) // _PROBES)] for family, names in families.items()}
    gains = _gains(related.with_features({name for names in probes.values() for name in names}), table, sample)
    kept = set[str]()
    for family in sorted(families, key=lambda family: -sum(gains[name] for name in probes[family])):
        if len(kept) < _MOST_TRIED:
            kept.update(families[family])
    return related.with_features(kept)


def _gains(related: Related, table: Table, sample: Examples) -> dict[str, float]:
    """Each split chooses among a few features, so that a strong one cannot hide its likes."""
    task, weight = sample.task, sample.weight / sample.weight.mean()
    hessian = task.typical_hessian(sample.base_rate)
    parameters = {
        **task.objective,
        "learning_rate": 0.15,
        "max_depth": 4,
        "max_bin": 32,
        "colsample_bytree": 0.25,
        "min_child_weight": max(1.0, len(sample) * hessian / 200),
        "reg_lambda": 5,
    }
    booster = run_xgboost(parameters, related.values(table), task.fitted(sample.y), weight, max(10, 40 // task.width))
    gains = booster.get_score(importance_type="total_gain")
    return {feature.name: gains.get(f"f{at}", 0.0) for at, feature in enumerate(related.features)}
