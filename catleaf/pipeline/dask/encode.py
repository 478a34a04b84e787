"""The encode step over partitions: choose the blocks on a sample, merge each partition's sums, and write its features.

The encoding that it returns holds the sample's rows, with the features that they have among all.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from catleaf.core.console import quiet
from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Settings, TargetStatistics
from catleaf.features.blocks import Block, Outputs
from catleaf.features.blocks.leaves import Leaves
from catleaf.features.encoder import Encoded, Encoder
from catleaf.features.encoding import Encoding, report_encoder, unfitted_encoder, validation_fold, with_other_folds
from catleaf.features.sampling import by_recency, kept_rows, kept_share, negative_weight
from catleaf.pipeline.common.prepared import Prepared, partitions_of
from catleaf.pipeline.dask.boosting import boost, write_features
from catleaf.pipeline.dask.keys import with_all_levels
from catleaf.pipeline.dask.partitions import sampled
from catleaf.pipeline.dask.session import Cluster, connect
from catleaf.pipeline.dask.sides import FOR_VALIDATION, HELD_OUT, TRAINING, Cut
from catleaf.pipeline.dask.statistics import (
    KeyTotals,
    PartitionPlan,
    cells_of,
    merged_totals,
    own_values,
    statistics_of,
)
from catleaf.prepare.rows import Examples
from catleaf.prepare.store import read_examples

# The folders of the features of all the training rows, and of those that the validation fold is fitted on.
ALL_ROWS, FOLD_ROWS = "training", "fold"
# As on the local engine.
_VALIDATED, _VALIDATED_IN_TIME = 1 / 5, 1 / 6


def encode_partitions(training: Prepared, settings: Settings) -> Encoding:
    unfitted, sample = unfitted_encoder(training.sample, settings, whole=False)
    with connect(settings) as cluster, cluster.building(workspace.ENCODING.parent) as folder:
        unfitted = with_all_levels(cluster, unfitted, training, settings)
        encoded = fitted_encoding(cluster, unfitted, replace(training, sample=sample), settings, folder)
    report_encoder(encoded.encoder, sample, settings)
    return encoded


def fitted_encoding(
    cluster: Cluster, unfitted: Encoder, rows: Prepared, settings: Settings, folder: Path | None, hidden: bool = False
) -> Encoding:
    """Fit on all rows and in one validation fold. With no `folder`, only the sample is encoded.

    The other rows are read as the sample is, with their entities `hidden` if its are.
    """
    sample, parts, seed = rows.sample, rows.parts, settings.loo.seed + FOR_VALIDATION
    in_time = sample.split_by == "time"
    # As many rows as the sample has are enough to validate on, but on a log they must span what the model will meet.
    share = _VALIDATED_IN_TIME if in_time else min(_VALIDATED, rows.share)
    everyone, cut, folds = Cut(seed, np.inf), Cut.of(sample, share, seed), []
    encoder, training = _fit(cluster, parts, _Fit.of(unfitted, sample, everyone, hidden, settings), folder, ALL_ROWS)
    if (cut.sides(sample) == HELD_OUT).any() and len(np.unique(cut.rows_on(TRAINING, sample).y)) > 1:
        job = _Fit.of(unfitted, sample, cut, hidden, with_other_folds(settings, 1))
        valid = Examples.joined(cluster.each(_validation_rows, parts, job.view, rows.share / share))
        folds.append(validation_fold(*_fit(cluster, parts, job, folder, FOLD_ROWS), valid, settings))
    return Encoding(sample.task, encoder, training, [fold for fold in folds if len(fold.valid.y)], in_time)


@dataclass
class _View:
    """How one fit reads the partitions."""

    # With no rows.
    like: Examples
    cut: Cut
    hidden: bool

    def rows_on(self, side: int, part: Path) -> Examples:
        examples = read_examples(part)
        examples = examples.as_new_entities if self.hidden else examples
        return self.cut.rows_on(side, replace(examples, task=self.like.task, split_by=self.like.split_by))


def _validation_rows(part: Path, view: _View, share: float) -> Examples:
    examples = view.rows_on(HELD_OUT, part)
    return examples.take(sampled(examples.records, share))


@dataclass
class _Fit:
    """What a worker needs to encode its training rows, but for the statistics' totals."""

    view: _View
    settings: Settings
    # All blocks but the statistics are fitted on the sample.
    encoder: Encoder
    plan: PartitionPlan
    # Those that learn from rows are fitted again for each of these folds, on the sampled rows that it may see.
    folds: PartitionPlan
    by_fold: dict[int, list[Block | None]]
    # Its rows to fit on, with their marks alone.
    sample: Examples

    @classmethod
    def of(cls, unfitted: Encoder, sample: Examples, cut: Cut, hidden: bool, settings: Settings) -> "_Fit":
        view, sample = _View(sample.take(np.arange(0)), cut, hidden), cut.rows_on(TRAINING, sample)
        level = unfitted.level and unfitted.level.fit(sample, settings)[0]
        encoder = replace(
            unfitted, blocks=[level if level and one is unfitted.level else one for one in unfitted.blocks]
        )
        sample = _levelled(encoder, sample)
        flat = by_recency(sample, encoder.half_life)
        folds = PartitionPlan.of(flat, TargetStatistics(scheme="kfold", seed=settings.loo.seed))
        visible, by_fold = list(map(folds.for_rows(flat).visible_to, range(folds.settings.folds))), {}
        for at, block in enumerate(encoder.blocks):
            if type(block).fit is not Block.fit and block is not encoder.statistics and block is not level:
                with quiet():
                    by_fold[at] = [block.fit(flat.take(rows), settings)[0] if len(rows) else None for rows in visible]
                encoder.blocks[at] = block.fit(flat, settings)[0]
        bare = replace(sample, rows=replace(sample.rows, columns=[], history=None, id_ranks={}))
        return cls(view, settings, encoder, PartitionPlan.of(flat, settings.loo), folds, by_fold, bare)

    def examples(self, part: Path) -> Examples:
        """A partition's rows to fit on, with the target and the weights that the learners fit."""
        return by_recency(
            _levelled(self.encoder, self.view.rows_on(TRAINING, part)), self.encoder.half_life, self.sample
        )

    def outputs(self, at: int, examples: Examples, totals: list[KeyTotals]) -> Outputs:
        """One block's values for training rows, in which no row's own label shows."""
        if (block := self.encoder.blocks[at]) is self.encoder.statistics:
            return own_values(self.encoder.statistics, self.plan.for_rows(examples), totals)
        if at not in self.by_fold:
            return block.transform(examples.rows)
        values = np.full((len(block.features), len(examples)), np.nan)
        for fold, rows in self.folds.for_rows(examples).blocks.items():
            if fitted := self.by_fold[at][fold]:
                values[:, rows] = fitted.transform(examples.rows.take(rows))
        return values


def _levelled(encoder: Encoder, examples: Examples) -> Examples:
    return encoder.level.levelled(examples, encoder.level.transform(examples.rows)[0]) if encoder.level else examples


def _fit(cluster: Cluster, parts: list[Path], job: _Fit, folder: Path | None, name: str) -> tuple[Encoder, Encoded]:
    """What `Encoder.fit` does, and with the sample's rows returned."""
    shared, statistics, settings = cluster.share(job), job.encoder.statistics, job.settings
    totals = (
        merged_totals(cluster, cluster.map(_cells, parts, shared), statistics.keys, job.plan) if statistics.keys else []
    )
    fitted = cluster.call(statistics_of, totals, [key.index is None for key in statistics.keys], job.plan)
    written = cluster.each(_write, parts, shared, totals, folder and folder / name)
    del shared, totals  # xgboost needs the room
    done = replace(statistics, fitted=fitted, task=job.sample.task)
    encoder = replace(job.encoder, blocks=[done if block is statistics else block for block in job.encoder.blocks])
    samples, kept, negatives = zip(*written, strict=True)
    encoded = Encoded.joined(list(samples))
    if settings.encode.keep_negatives < 1:
        encoder.kept_negatives = kept_share(sum(kept), sum(negatives))
    if encoder.leaves and folder:
        trees = boost(cluster, partitions_of(folder / name), settings.gb, job.sample.task, encoder.monotone)
        encoder.leaves, encoded.leaves = Leaves(encoder.tree_features, trees), trees.leaves(encoded.for_trees(encoder))
    return encoder, encoded


def _cells(part: Path, job: _Fit) -> object:
    return cells_of(job.plan.for_rows(job.examples(part)), job.encoder.statistics.keys)


def _write(part: Path, job: _Fit, totals: list[KeyTotals], folder: Path | None) -> tuple[Encoded, float, float]:
    """Write the rows that down-sampling keeps. Return the sample's, and the weight of the kept negatives and of all."""
    examples, encoder = job.examples(part), job.encoder
    negatives = negative_weight(examples, kept := kept_rows(examples, job.settings)), negative_weight(examples)
    examples = examples if kept is None else examples.take(kept)
    some = np.flatnonzero(np.isin(examples.records, job.sample.records))
    if not folder:
        examples, some = examples.take(some), np.arange(len(some))
    matrix = encoder.matrix([job.outputs(at, examples, totals) for at in range(len(encoder.blocks))])
    encoded = Encoded(matrix, None, examples.y, examples.weight)
    if folder and len(examples):
        write_features(encoded.for_trees(encoder), encoded, folder / part.stem)
    return encoded.take(some), *negatives
