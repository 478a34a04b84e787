"""The encode step over partitions, with the local engine's folds and trials."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from catleaf.engines.dask.boosting import boost
from catleaf.engines.dask.dictionaries import Distinct, distinct, indexes_of, merged_distinct
from catleaf.engines.dask.features import Stored, StoredEncoding, StoredTrial, write_features
from catleaf.engines.dask.partitions import Partition, outcomes, partitions_of, sample_share, sampled
from catleaf.engines.dask.session import Cluster, Future
from catleaf.engines.dask.statistics import LEFT_OUT, Fitted, draw_folds, fit_keys, own_rows
from catleaf.features.encoder import Encoder, feature_matrix
from catleaf.features.encoding import Encoded, Encoding, Trial, choose_layout, report_encoder, trial_settings
from catleaf.features.keys import Key, Layout
from catleaf.features.sampling import kept_rows, kept_share, negative_weight
from catleaf.prepare.rows import Examples
from catleaf.prepare.split import validation_folds
from catleaf.prepare.store import read_examples
from catleaf.saved.archive import write_archive
from catleaf.settings import workspace
from catleaf.settings.sections import Settings, SplitBy


@dataclass
class _Written:
    """What is left of a partition's features once they are on disk."""

    rows: int
    positives: float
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
    layout: Future
    keys: int
    folder: Path

    @property
    def share(self) -> float:
        return sample_share(self.parts[-1].span.stop, len(self.sample.rows.features))

    def fit(self, name: str, chosen: Future | None, settings: Settings) -> _Fit:
        cluster, loo = self.cluster, settings.loo
        folds = cluster.submit(draw_folds, self.parts, chosen, self.sample.split_by, loo if self.keys else None)
        fitted = fit_keys(cluster, self.parts, self.layout, self.keys, folds, self.sample, loo)
        on_workers = cluster.submit(_encoder, self.layout, fitted, self.parts[0], settings)
        arguments = self.layout, fitted, folds, settings, self.folder / name, self.share
        written = cluster.gather(cluster.map(_write_own, self.parts, *arguments))
        (encoder,), (stored, sample) = cluster.gather([on_workers]), _summed(name, written)
        del folds, fitted, arguments  # xgboost needs the room
        encoder.kept_negatives = kept_share(
            *(sum(getattr(one, what) for one in written) for what in ("kept_negatives", "negatives"))
        )
        if encoder.method == "leaf":
            encoder.trees = boost(cluster, stored.paths(self.folder), settings.gb)
        return _Fit(encoder, on_workers, stored, sample)

    def trial(self, number: int, roles: Future, settings: Settings) -> tuple[StoredTrial, Trial]:
        fit_rows, valid_rows = (self.cluster.submit(_marked, roles, number, role) for role in (0, 1))
        fit, name = self.fit(f"trial{number}-fit", fit_rows, trial_settings(settings, number)), f"trial{number}-valid"
        written = self.cluster.map(
            _write_new, self.parts, fit.on_workers, valid_rows, settings, self.folder / name, self.share
        )
        valid, sample = _summed(name, self.cluster.gather(written))
        return StoredTrial(fit.stored, valid, fit.encoder.trees), Trial(fit.sample, sample, None)


def encode(cluster: Cluster, settings: Settings) -> None:
    parts, sample = partitions_of(workspace.TRAINING_ROWS), read_examples(workspace.TRAINING_SAMPLE)
    # The sample shows which keys there are, and the partitions what levels they have.
    outline = choose_layout(sample, settings)
    outline.keys = [replace(key, index=None) for key in outline.keys]
    levels: Future = cluster.merge(_merged_levels, cluster.map(_levels, parts, outline)) if outline.keys else ([], 0)
    with cluster.building(workspace.ENCODING.parent) as folder:
        run = _Run(cluster, parts, sample, cluster.submit(_layout, outline, levels), len(outline.keys), folder)
        main = run.fit("training", None, settings)
        roles = cluster.submit(_trial_roles, parts, sample.split_by, settings.loo.seed)
        trials = [run.trial(number, roles, settings) for number in range(cluster.call(len, roles))]
        usable = [stored for stored, _ in trials if stored.valid.rows]
        write_archive(StoredEncoding(main.encoder, main.stored, usable), folder / workspace.ENCODING.name, False)
        of_sample = Encoding(main.encoder, main.sample, [trial for _, trial in trials[:1]])
        write_archive(of_sample, folder / workspace.ENCODED_SAMPLE.name, compress=False)
    report_encoder(main.encoder, sample, settings)


def _levels(part: Partition, outline: Layout) -> tuple[Distinct, int]:
    """The keys' distinct values, and the number of groups."""
    rows = part.read().rows
    values = [[column.values(rows) for column in key.parts] for key in outline.keys if key.parts]
    return distinct(values), sum(key.size for key in Key.of_groups(rows))


def _merged_levels(parts: list[tuple[Distinct, int]]) -> tuple[Distinct, int]:
    return merged_distinct([values for values, _ in parts]), max(groups for _, groups in parts)


def _layout(outline: Layout, levels: tuple[Distinct, int]) -> Layout:
    indexes, keys = iter(indexes_of(levels[0], missing_is_level=True)), []
    for key in outline.keys:
        index = next(indexes) if key.parts else None
        keys.append(replace(key, index=index, size=levels[1] if index is None else len(index)))
    return replace(outline, keys=keys)


def _trial_roles(parts: list[Partition], split_by: SplitBy, seed: int) -> list[np.ndarray]:
    """For each trial: 0 for a row to fit on, and 1 for a row to validate on."""
    examples, roles = outcomes(parts, split_by), []
    for fit, valid in validation_folds(examples, seed):
        roles.append(np.full(len(examples), LEFT_OUT, np.int8))
        roles[-1][fit], roles[-1][valid] = 0, 1
    return roles


def _marked(roles: list[np.ndarray], number: int, role: int) -> np.ndarray:
    return np.asarray(roles[number] == role)


def _encoder(layout: Layout, fitted: list[Fitted], any_part: Partition, settings: Settings) -> Encoder:
    features = layout.features(any_part.read().rows, rates=True)
    return Encoder(settings.encode.method, layout, [one.statistic for one in fitted], features)


def _write_own(
    part: Partition,
    layout: Layout,
    fitted: list[Fitted],
    folds: np.ndarray,
    settings: Settings,
    folder: Path,
    share: float,
) -> _Written:
    plan, places = own_rows(part, folds, settings.loo)
    rows = plan.examples.rows
    levels = [key.levels(rows) for key in layout.keys]
    values = [one.own_values(plan, layout.keys[at], levels[at], places) for at, one in enumerate(fitted)]
    return _write(plan.examples, feature_matrix(layout, rows, levels, values), settings, folder / part.path.name, share)


def _write_new(
    part: Partition, encoder: Encoder, chosen: np.ndarray, settings: Settings, folder: Path, share: float
) -> _Written:
    examples = part.read().take(np.flatnonzero(chosen[part.span]))
    return _write(examples, encoder.transform(examples.rows), settings, folder / part.path.name, share)


def _write(examples: Examples, matrix: np.ndarray, settings: Settings, path: Path, share: float) -> _Written:
    everyone, rows = Encoded(matrix, None, examples.y, examples.weight), kept_rows(examples, settings)
    kept = everyone if rows is None else everyone.take(rows)
    if len(kept.y):
        write_features(kept, path)
    negatives = negative_weight(examples, rows), negative_weight(examples)
    return _Written(
        len(kept.y), float(kept.weight[kept.y == 1].sum()), *negatives, everyone.take(sampled(examples.records, share))
    )


def _summed(name: str, written: list[_Written]) -> tuple[Stored, Encoded]:
    positives, negatives = sum(one.positives for one in written), sum(one.kept_negatives for one in written)
    matrix, y, weight = (
        np.concatenate([getattr(one.sample, what) for one in written]) for what in ("matrix", "y", "weight")
    )
    stored = Stored(name, sum(one.rows for one in written), positives / ((positives + negatives) or 1))
    return stored, Encoded(matrix, None, y, weight)
