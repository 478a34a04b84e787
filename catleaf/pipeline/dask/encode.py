"""The encode step over partitions, with the local engine's folds."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from catleaf.core.errors import CatleafError
from catleaf.core.saved.archive import write_archive
from catleaf.core.settings import workspace
from catleaf.core.settings.sections import HeldOut, Settings
from catleaf.features.blocks.leaves import Leaves
from catleaf.features.blocks.statistics import Statistics
from catleaf.features.encoder import Encoded, Encoder
from catleaf.features.encoding import Encoding, ValidationFold, report_encoder, with_other_folds
from catleaf.features.keys import Key
from catleaf.features.methods import choose_encoder
from catleaf.features.objective import require_meaning, with_objective
from catleaf.features.sampling import kept_rows, kept_share, negative_weight
from catleaf.pipeline.dask.boosting import boost
from catleaf.pipeline.dask.dictionaries import Distinct, distinct, indexes_of, merged_distinct
from catleaf.pipeline.dask.features import Stored, StoredEncoding, StoredFold, write_features
from catleaf.pipeline.dask.partitions import (
    Partition,
    mean_outcome,
    outcome_sums,
    outcomes,
    partitions_of,
    sample_share,
    sampled,
)
from catleaf.pipeline.dask.session import Cluster, Future, connect
from catleaf.pipeline.dask.statistics import LEFT_OUT, KeyStatistic, draw_folds, fit_keys, own_rows
from catleaf.prepare.rows import Examples
from catleaf.prepare.store import read_examples
from catleaf.validation.split import validation_folds


@dataclass
class _Written:
    """What is left of a partition's features once they are on disk."""

    rows: int
    sums: tuple[np.ndarray, float]
    kept_negatives: float
    negatives: float
    sample: Encoded


@dataclass
class _Fit:
    encoder: Encoder
    on_workers: Future
    stored: Stored
    sample: Encoded


@dataclass
class _Run:
    cluster: Cluster
    parts: list[Partition]
    sample: Examples
    unfitted: Encoder
    # Its keys, with the levels of all the partitions.
    keys: Future
    folder: Path

    @property
    def share(self) -> float:
        return sample_share(self.parts[-1].span.stop, len(self.sample.rows.features))

    def fit(self, name: str, chosen: Future | None, settings: Settings) -> _Fit:
        cluster, loo, count = self.cluster, settings.loo, len(self.unfitted.statistics.keys)
        folds = cluster.submit(draw_folds, self.parts, chosen, self.sample.split_by, loo if count else None)
        fitted = fit_keys(cluster, self.parts, self.keys, count, folds, self.sample, loo)
        on_workers = cluster.submit(_encoder, self.unfitted, self.keys, fitted)
        arguments = on_workers, fitted, folds, settings, self.folder / name, self.share
        written = cluster.each(_write_own, self.parts, *arguments)
        (encoder,), (stored, sample) = cluster.gather([on_workers]), _summed(name, written)
        del folds, fitted, arguments  # xgboost needs the room
        if settings.encode.keep_negatives < 1:
            kept, negatives = sum(part.kept_negatives for part in written), sum(part.negatives for part in written)
            encoder.kept_negatives = kept_share(kept, negatives)
        if encoder.leaves:
            trees = boost(cluster, stored.paths(self.folder), settings.gb, self.sample.task)
            encoder.leaves = Leaves(encoder.features, trees)
        return _Fit(encoder, on_workers, stored, sample)

    def validation_fold(self, number: int, roles: Future, settings: Settings) -> tuple[StoredFold, ValidationFold]:
        fit_rows, valid_rows = (self.cluster.submit(_marked, roles, number, role) for role in (0, 1))
        fit = self.fit(f"fold{number}-fit", fit_rows, with_other_folds(settings, number + 1))
        name = f"fold{number}-valid"
        arguments = fit.on_workers, valid_rows, settings, self.folder / name, self.share
        valid, sample = _summed(name, self.cluster.each(_write_new, self.parts, *arguments))
        return StoredFold(fit.stored, valid, fit.encoder.trees), ValidationFold(fit.sample, sample, None)


def encode(settings: Settings) -> StoredEncoding:
    parts, sample = partitions_of(workspace.TRAINING_ROWS), read_examples(workspace.TRAINING_SAMPLE)
    require_meaning(sample.task, settings)
    # The sample shows which keys there are, and the partitions what levels they have.
    unfitted = choose_encoder(sample, settings)
    if other := next((block for block in unfitted.blocks if not block.runs_on_dask), None):
        raise CatleafError(f"The {type(other).__name__} block cannot run on Dask. Set engine.kind to local.")
    with connect(settings) as cluster, cluster.building(workspace.ENCODING.parent) as folder:
        if sample.task.name == "regression":
            lowest = min(cluster.each(_lowest, parts))
            unfitted.statistics.task = sample.task = with_objective(unfitted.blocks, sample, settings, lowest)
        outline = unfitted.statistics.keys = [replace(key, index=None) for key in unfitted.statistics.keys]
        levels: Future = cluster.merge(_merged_levels, cluster.map(_levels, parts, outline)) if outline else ([], 0)
        run = _Run(cluster, parts, sample, unfitted, cluster.submit(_keys, outline, levels), folder)
        main = run.fit("training", None, settings)
        roles = cluster.submit(_fold_roles, parts, sample.split_by, settings.loo.seed)
        folds = [run.validation_fold(number, roles, settings) for number in range(cluster.call(len, roles))]
        of_sample = Encoding(sample.task, main.encoder, main.sample, [fold for _, fold in folds[:1]])
        write_archive(of_sample, folder / workspace.ENCODED_SAMPLE.name, compress=False)
    report_encoder(main.encoder, sample, settings)
    return StoredEncoding(sample.task, main.encoder, main.stored, [stored for stored, _ in folds if stored.valid.rows])


def _lowest(part: Partition) -> float:
    return float(part.read().y.min())


def _levels(part: Partition, outline: list[Key]) -> tuple[Distinct, int]:
    """The keys' distinct values, and the number of groups."""
    rows = part.read().rows
    values = [[column.values(rows) for column in key.parts] for key in outline if key.parts]
    return distinct(values), sum(key.size for key in Key.of_groups(rows))


def _merged_levels(parts: list[tuple[Distinct, int]]) -> tuple[Distinct, int]:
    return merged_distinct([values for values, _ in parts]), max(groups for _, groups in parts)


def _keys(outline: list[Key], levels: tuple[Distinct, int]) -> list[Key]:
    indexes, keys = iter(indexes_of(levels[0], missing_is_level=True)), []
    for key in outline:
        index = next(indexes) if key.parts else None
        keys.append(replace(key, index=index, size=levels[1] if index is None else len(index)))
    return keys


def _fold_roles(parts: list[Partition], split_by: HeldOut, seed: int) -> list[np.ndarray]:
    """For each fold: 0 for a row to fit on, and 1 for a row to validate on."""
    examples, roles = outcomes(parts, split_by), []
    for fit, valid in validation_folds(examples, seed):
        roles.append(np.full(len(examples), LEFT_OUT, np.int8))
        roles[-1][fit], roles[-1][valid] = 0, 1
    return roles


def _marked(roles: list[np.ndarray], number: int, role: int) -> np.ndarray:
    return np.asarray(roles[number] == role)


def _encoder(unfitted: Encoder, keys: list[Key], fitted: list[list[KeyStatistic]]) -> Encoder:
    of_keys = [of_outcome.statistic for of_key in fitted for of_outcome in of_key]
    statistics = replace(unfitted.statistics, keys=keys, fitted=of_keys)
    blocks = [statistics if isinstance(block, Statistics) else block for block in unfitted.blocks]
    return replace(unfitted, blocks=blocks)


def _write_own(
    part: Partition,
    encoder: Encoder,
    fitted: list[list[KeyStatistic]],
    folds: np.ndarray,
    settings: Settings,
    folder: Path,
    share: float,
) -> _Written:
    plan, places = own_rows(part, folds, settings.loo)
    rows, statistics = plan.examples.rows, encoder.statistics
    levels = [key.levels(rows) for key in statistics.keys]
    plans = plan.of_each_outcome()
    values = [
        statistic.own_values(plans[outcome], statistics.keys[at], levels[at], places, not outcome)
        for at, of_key in enumerate(fitted)
        for outcome, statistic in enumerate(of_key)
    ]
    outputs = [
        statistics.outputs(values, levels) if block is statistics else block.transform(rows) for block in encoder.blocks
    ]
    return _write(plan.examples, encoder.matrix(outputs), settings, folder / part.path.name, share)


def _write_new(
    part: Partition, encoder: Encoder, chosen: np.ndarray, settings: Settings, folder: Path, share: float
) -> _Written:
    examples = part.read().take(np.flatnonzero(chosen[part.span]))
    return _write(examples, encoder.transform(examples.rows), settings, folder / part.path.name, share)


def _write(examples: Examples, matrix: np.ndarray, settings: Settings, path: Path, share: float) -> _Written:
    encoded = Encoded(matrix, None, examples.y, examples.weight)
    kept = encoded if (rows := kept_rows(examples, settings)) is None else encoded.take(rows)
    if len(kept.y):
        write_features(kept, path)
    negatives = negative_weight(examples, rows), negative_weight(examples)
    sums = outcome_sums(examples.task, kept.y, kept.weight)
    return _Written(len(kept.y), sums, *negatives, encoded.take(sampled(examples.records, share)))


def _summed(name: str, written: list[_Written]) -> tuple[Stored, Encoded]:
    stored = Stored(name, sum(part.rows for part in written), mean_outcome([part.sums for part in written]))
    return stored, Encoded.joined([part.sample for part in written])
