"""From the keys that a sample has chosen to the same keys with the levels of all the partitions."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from catleaf.core.errors import WHOLE, listing
from catleaf.core.settings.sections import Settings
from catleaf.features.blocks import Block
from catleaf.features.encoder import Encoder
from catleaf.features.keys import Key, asked_keys
from catleaf.pipeline.common.prepared import Prepared
from catleaf.pipeline.dask.dictionaries import Distinct, distinct, merged_distinct
from catleaf.pipeline.dask.session import Cluster
from catleaf.prepare.rows import Examples
from catleaf.prepare.store import read_examples
from catleaf.prepare.vocabulary import KeyIndex

# Every worker holds every key's sums, one for each level in each fold. The combinations that the automatic model has
# found may have so many for each row of the sample.
_SUMS_A_ROW = 20


def with_all_levels(cluster: Cluster, encoder: Encoder, training: Prepared, settings: Settings) -> Encoder:
    statistics, newcomer = encoder.statistics, encoder.newcomer
    keys, choices = _affordable(statistics.keys, training.sample, training.rows, settings), list(encoder.choices)
    if left_out := [key.name for key in statistics.keys if key.name not in {key.name for key in keys}]:
        choices.append(f"keys left out, as their levels would not fit on a worker: {listing(left_out, 6, WHOLE)}")
    outlines = [replace(key, index=None) for key in [*keys, *([newcomer.key] if newcomer else [])]]
    ((values, groups),) = cluster.gather([cluster.merge(_merged, cluster.map(_levels, training.parts, outlines))])
    found, columns = [], iter(values)
    for at, key in enumerate(outlines):
        index = None
        if key.parts:
            # To the mark of new entities, a blank is new unless training had some.
            index = KeyIndex.fit(cells := next(columns), at < len(keys) or cells[0].null_count > 0)[0]
        found.append(replace(key, index=index, size=groups if index is None else len(index)))

    def completed(block: Block) -> Block:
        if block is statistics:
            return replace(statistics, keys=found[: len(keys)])
        return replace(newcomer, key=found[-1]) if newcomer and block is newcomer else block

    return replace(encoder, blocks=list(map(completed, encoder.blocks)), choices=choices)


def _affordable(keys: list[Key], sample: Examples, rows: int, settings: Settings) -> list[Key]:
    room, kept = float(_SUMS_A_ROW * len(sample)), list[Key]()
    asked = {key.name for key in asked_keys(sample.rows, settings)}
    for key in keys:
        sums = 0.0
        if len(key.parts) > 1 and key.name not in asked:
            # By Good and Turing, a further row brings a new level as often as the sample's rows stand alone.
            alone = np.count_nonzero(np.bincount(key.levels(sample.rows)) == 1) / len(sample)
            sums = min(rows, (key.size + alone * (rows - len(sample))) * settings.loo.folds)
        if sums <= room:
            room -= sums
            kept.append(key)
    return kept


def _levels(part: Path, outlines: list[Key]) -> tuple[Distinct, int]:
    """The keys' distinct values, and the number of groups."""
    rows = read_examples(part).rows
    values = [[column.values(rows) for column in key.parts] for key in outlines if key.parts]
    return distinct(values), sum(key.size for key in Key.of_groups(rows))


def _merged(parts: list[tuple[Distinct, int]]) -> tuple[Distinct, int]:
    return merged_distinct([values for values, _ in parts]), max(groups for _, groups in parts)
