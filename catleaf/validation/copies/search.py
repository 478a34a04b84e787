"""Searching a table for copies of every kind."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from catleaf.prepare.components import components
from catleaf.prepare.hashing import value_hashes
from catleaf.tables.text import is_text
from catleaf.tables.types.inference import numbers_the_rows
from catleaf.tables.types.schema import Columns
from catleaf.tasks.auc import as_units
from catleaf.validation.copies.exact import find_duplicates
from catleaf.validation.copies.families import MIN_ROWS, Outcomes, oversampled_classes
from catleaf.validation.copies.interpolated import interpolated_rows
from catleaf.validation.copies.near import near_copies
from catleaf.validation.copies.originals import originals_of
from catleaf.validation.copies.space import Column
from catleaf.validation.copies.texts import copied_texts


@dataclass
class Copies:
    # For each row, a number that it shares with its copies alone.
    families: np.ndarray
    # Whether oversampling has added the row.
    added: np.ndarray

    @classmethod
    def none(cls, rows: int) -> "Copies":
        return cls(np.arange(rows), np.zeros(rows, bool))

    def left_out(self, kept: np.ndarray) -> np.ndarray:
        """Return the added rows, unless any is among those `kept`."""
        return np.flatnonzero(self.added & ~self.added[kept].any())


def find_copies(columns: Columns, outcomes: Outcomes) -> Copies:
    """Find the rows that repeat others: exactly, with small changes, by interpolation or in a text."""
    copies = among(_compared(columns), outcomes)
    rows, kept = len(outcomes), np.flatnonzero(~copies.added)
    for texts in filter(is_text, columns.values() if rows >= MIN_ROWS else []):
        if (found := copied_texts(texts.take(kept) if len(kept) < rows else texts, outcomes.take(kept))) is not None:
            copies.families = _merged(copies.families, kept, found)
    return copies


def among(columns: list[Column], outcomes: Outcomes) -> Copies:
    """Find the copies among rows of numbers and categories."""
    if len(outcomes) < MIN_ROWS or outcomes.y.min() == outcomes.y.max():
        return Copies.none(len(outcomes))
    exact = find_duplicates([column.values for column in columns], outcomes.y, True, outcomes.task)
    families = np.arange(len(outcomes)) if exact is None else np.unique(as_units(exact), return_inverse=True)[1]
    distinct = np.sort(np.unique(families, return_index=True)[1])
    of_distinct = columns if exact is None else [column.take(distinct) for column in columns]
    added = np.zeros(len(outcomes), bool)
    numbers = [column.values for column in of_distinct if column.values.dtype.kind == "f" and not column.is_code]
    if (interpolated := interpolated_rows(numbers, outcomes.take(distinct))).any():
        return Copies(families, np.isin(families, families[distinct[interpolated]]))
    if len(distinct) >= MIN_ROWS and (near := near_copies(of_distinct, outcomes.take(distinct))) is not None:
        families = _merged(families, distinct, near)
    if families.max() + 1 < len(families):
        # By chance a family may hold a row of another class, which is no copy.
        of_one_class = families * (outcomes.labels.max() + 1) + outcomes.labels
        if (added := np.isin(outcomes.labels, oversampled_classes(of_one_class, outcomes))).any():
            added[originals_of(of_one_class, added, columns)] = False
    return Copies(families, added)


def _compared(columns: Columns) -> list[Column]:
    """The columns as numbers, but for those that name each row, since a copy has a name of its own."""
    compared = []
    for name, values in columns.items():
        if is_text(values):
            encoded: pa.DictionaryArray = values.dictionary_encode()
            if len(encoded.dictionary) < len(values):
                compared.append(Column(encoded.indices.fill_null(-1).to_numpy(), True))
        elif not numbers_the_rows(name, numbers := value_hashes(values)):
            compared.append(Column(numbers, False))
    return compared


def _merged(families: np.ndarray, rows: np.ndarray, of_rows: np.ndarray) -> np.ndarray:
    """Join the families that `of_rows` joins, which numbers the families of some `rows`."""
    leaders = rows[np.unique(of_rows, return_index=True)[1]]
    return np.asarray(components(families[rows], families[leaders[of_rows]], families.max() + 1)[families])
