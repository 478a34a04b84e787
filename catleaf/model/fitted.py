"""A whole fitted model, from raw columns to a probability. Its fields are the saved format."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from catleaf.features.encoder import Encoder
from catleaf.model.blend import Predictor
from catleaf.prepare.preparation import Preparation
from catleaf.prepare.rows import Rows
from catleaf.saved.archive import read_archive, write_archive
from catleaf.settings.sections import Settings
from catleaf.tables.table import Table
from catleaf.trees.ensemble import to_probability

_BATCH_CELLS = 8_000_000


@dataclass
class Interface:
    """What a scikit-learn estimator was given, so that it loads with the same classes and columns."""

    columns: list[str]
    named: bool
    classes: list[str | int | float | bool]
    classes_dtype: str
    positive_index: int
    # What the sample weights were multiplied by, which later rows' must be too.
    weight_scale: float = 1.0


@dataclass
class Model:
    settings: Settings
    preparation: Preparation
    encoder: Encoder
    predictor: Predictor
    base_rate: float
    threshold: float
    # On the features that the model was trained on, so that a leak into them shows.
    train_auc: float
    interface: Interface | None = None

    def save(self, path: str | os.PathLike[str]) -> None:
        write_archive(self, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        return read_archive(cls, path)

    @property
    def columns(self) -> list[str]:
        """The user's columns that scoring needs."""
        return self.preparation.preparer.schema.names

    def rows(self, table: Table) -> Rows:
        return self.preparation.preparer.transform(table)

    def probabilities(self, rows: Rows) -> np.ndarray:
        return probabilities(self.encoder, self.predictor, rows)

    def contributions(self, rows: Rows, exact: bool = True) -> np.ndarray:
        """Each of `columns`' share of each row's score, then the baseline.

        A feature made of several columns gives each an equal part.
        """
        position = {name: at for at, name in enumerate(self.columns)}
        parts = np.zeros((len(self.encoder.features) + 1, len(position) + 1))
        parts[-1, -1] = 1
        for at, feature in enumerate(self.encoder.features):
            parts[at, [position[name] for name in feature.sources]] = 1 / len(feature.sources)
        batches = _matrices(self.encoder, rows)
        return np.concatenate([self.predictor.contributions(self.encoder, matrix, exact) @ parts for matrix in batches])


def probabilities(encoder: Encoder, predictor: Predictor, rows: Rows) -> np.ndarray:
    scores = [predictor.score(encoder, matrix) for matrix in _matrices(encoder, rows)]
    return to_probability(np.concatenate(scores), predictor.link)


def _matrices(encoder: Encoder, rows: Rows) -> Iterator[np.ndarray]:
    step = _BATCH_CELLS // len(encoder.features) + 1
    if len(rows) <= step:
        yield encoder.transform(rows)
        return
    for start in range(0, len(rows), step):
        yield encoder.transform(rows.take(np.arange(start, min(start + step, len(rows)))))
