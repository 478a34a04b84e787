"""Finding duplicate rows, so that no split puts a row on one side and its duplicate on the other.

Rows are also equal by chance, as in a table of a few small categories, and new rows will then equal old ones too.
Shuffling one column among the distinct rows shows how much equality chance makes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from catleaf.core.chance import MANY_TRIES, beyond_chance, binomial_surprise
from catleaf.core.console import log
from catleaf.prepare.hashing import fingerprints, value_hashes
from catleaf.prepare.rows import Examples
from catleaf.prepare.texts import is_prose
from catleaf.tables.text import is_text
from catleaf.tables.types.inference import numbers_the_rows
from catleaf.tables.types.schema import Columns
from catleaf.tasks import Task
from catleaf.tasks.binary import BINARY

_MIN_ROWS = 50
_LEAST_SHARE = 0.02
# How many times more equality than chance, or than the other outcome has, it takes.
_EXCESS = 3
_SHUFFLED_COLUMNS = 8
_MANY_FAMILIES = 20
# Beyond this many rows per distinct row, a table without a fine-grained column is small categories.
_MAX_DUPLICATES = 5
_ALL_DISTINCT = 0.98
_SAME_OUTCOME = 0.8
# A text that has more rows than this will come again in new rows.
_STOCK_PHRASE = 20
_AGREEMENT, _LEAST_DISAGREEMENTS = 5, 8


@dataclass
class _Outcome:
    """The distinct rows of one outcome."""

    prints: np.ndarray
    first: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, prints: np.ndarray, rows: np.ndarray) -> "_Outcome":
        distinct, first, counts = np.unique(prints[rows], return_index=True, return_counts=True)
        return cls(distinct, rows[first], counts)

    @property
    def families(self) -> int:
        return int(np.count_nonzero(self.counts > 1))

    @property
    def repeated(self) -> float:
        return self.families / len(self.counts)

    @property
    def extra(self) -> float:
        """Further rows for each distinct one. A row of placeholders, repeated without end, must not decide it."""
        return float(np.minimum(self.counts, 20).mean() - 1)

    def beyond_chance(self, columns: Sequence[np.ndarray]) -> bool:
        if self.repeated < _LEAST_SHARE:
            return False
        random, chance = np.random.RandomState(0), _LEAST_SHARE / _EXCESS
        finest = sorted(range(len(columns)), key=lambda at: -len(np.unique(columns[at][self.first[:2000]])))
        for at in finest[:_SHUFFLED_COLUMNS]:
            terms = _term(columns[at][self.first], at)
            counts = np.unique(self.prints - terms + random.permutation(terms), return_counts=True)[1]
            chance = max(chance, counts[counts > 1].sum() / len(terms))
            if self.repeated < _EXCESS * chance:
                return False
        return beyond_chance(binomial_surprise(self.families, len(self.counts), chance), MANY_TRIES)


def duplicates_to_keep_together(examples: Examples, columns: Columns, automatic: bool) -> np.ndarray | None:
    """Find the duplicates that a split must not part, as `find_duplicates` numbers them.

    A split by time or group keeps them together itself. One that the user named is overruled for oversampling alone.
    """
    if examples.split_by in ("time", "group"):
        return None
    entities = examples.rows.entities
    compared, texts = [] if entities is None else [entities], []
    for name, values in columns.items():
        if is_text(values):
            texts.append(encoded := values.dictionary_encode())
            compared += [encoded.indices.fill_null(-1).to_numpy()] * (len(encoded.dictionary) < len(values))
        elif not numbers_the_rows(name, numbers := value_hashes(values)):
            compared.append(numbers)
    duplicates = find_duplicates(compared, examples.y, entities is None, examples.task)
    if duplicates is None and automatic:
        duplicates = next((found for text in texts if (found := _repeated_texts(text, examples.y)) is not None), None)
    if duplicates is None or not (automatic or of_some_outcomes(duplicates, examples)):
        return None
    log.info("%s rows have a copy, and are held out together with it", f"{np.count_nonzero(duplicates >= 0):,}")
    return duplicates


def _repeated_texts(texts: pa.DictionaryArray, y: np.ndarray) -> np.ndarray | None:
    """Find messages that were sent or collected twice with one outcome, which a model would know again."""
    slots = texts.indices.fill_null(-1).to_numpy() + 1
    sizes = np.bincount(slots)
    repeated = (sizes > 1) & (sizes <= _STOCK_PHRASE) & (np.arange(len(sizes)) > 0)
    rows = np.flatnonzero(repeated[slots])
    if len(rows) < _LEAST_SHARE * len(y) or not is_prose(texts.dictionary.filter(repeated[1:])):
        return None
    rows = rows[np.argsort(slots[rows], kind="stable")]
    # How often a row's outcome differs from that of the text's next row, and how often it would among strangers.
    differs = (np.diff(y[rows]) != 0)[np.diff(slots[rows]) == 0]
    by_chance = len(differs) * (1 - np.square(np.unique(y[rows], return_counts=True)[1] / len(rows)).sum())
    if by_chance < _LEAST_DISAGREEMENTS or differs.sum() > by_chance / _AGREEMENT:
        return None
    return np.where(repeated[slots], slots, -1)


def find_duplicates(
    columns: Sequence[np.ndarray], y: np.ndarray, restamped: bool = False, task: Task = BINARY
) -> np.ndarray | None:
    """Give each row a number that it shares with its duplicates, or -1. None if there are none to speak of.

    With `restamped`, a duplicate may differ in columns that differ in every row, such as the time of its export.
    """
    if len(y) < _MIN_ROWS or len(columns) < 2 or y.min() == y.max():
        return None
    halves = task.contrast(y)
    if restamped and np.ptp(halves):
        columns = _without_stamps(columns, [np.flatnonzero(halves == label) for label in (0, 1)])
    prints = np.zeros(len(y), np.uint64)
    for at, column in enumerate(columns):
        prints += _term(column, at)
    labelled = prints + (fingerprints([y]) if task.name == "regression" else y.astype(np.uint64))
    if task.name == "multiclass":
        # Oversampling leaves the class with most rows of its own as it was.
        halves = y != np.bincount(y[np.unique(labelled, return_index=True)[1]]).argmax()
    members = [np.flatnonzero(halves == label) for label in (0, 1)]
    if all(_distinct_share(prints[rows]) > 1 - _LEAST_SHARE for rows in members):
        return None
    outcomes = [_Outcome.of(prints, rows) for rows in members]
    smaller, larger = sorted(outcomes, key=lambda outcome: len(outcome.counts))
    common, rare = outcomes if task.name == "multiclass" else (larger, smaller)
    if _oversampled(rare, common, columns):
        duplicated = halves == halves[rare.first[0]]
    elif _repeated(smaller, larger, columns):
        duplicated = np.ones(len(y), bool)
    else:
        return None
    _, family, sizes = np.unique(labelled, return_inverse=True, return_counts=True)
    # One product sold at slightly different prices falls in one half too, but a duplicate has the very same outcome.
    if len(y) - len(sizes) < _SAME_OUTCOME * (len(y) - len(rare.counts) - len(common.counts)):
        return None
    return np.where(duplicated & (sizes[family] > 1), family, -1)


def of_some_outcomes(duplicates: np.ndarray, examples: Examples) -> bool:
    """Whether an outcome or a class has no duplicates, as oversampling leaves the commonest."""
    spared = ~np.isin(examples.y, examples.y[duplicates >= 0])
    if examples.task.name == "multiclass":
        return bool(spared.sum() * np.mean(duplicates[~spared] >= 0) >= _MANY_FAMILIES)
    return examples.task.name == "binary" and bool(spared.any())


def _oversampled(rare: _Outcome, common: _Outcome, columns: Sequence[np.ndarray]) -> bool:
    # Shuffling a handful of rows shows nothing, so they count only if the other outcome's hardly ever repeat.
    enough = rare.families >= _MANY_FAMILIES or common.repeated < _LEAST_SHARE
    return enough and rare.extra > _EXCESS * common.extra and rare.beyond_chance(columns)


def _repeated(rare: _Outcome, common: _Outcome, columns: Sequence[np.ndarray]) -> bool:
    """Whether both outcomes have duplicates. A product's columns also make equal rows, but with mixed outcomes."""
    mixed = np.isin(rare.prints, common.prints).mean()
    if common.families < _MANY_FAMILIES or mixed > common.repeated / 5:
        return False
    fine = any(len(np.unique(column[common.first])) >= max(50, len(common.first) / 2) for column in columns)
    return (fine or common.counts.mean() < _MAX_DUPLICATES) and common.beyond_chance(columns)


def _without_stamps(columns: Sequence[np.ndarray], members: list[np.ndarray]) -> Sequence[np.ndarray]:
    """Drop the columns that differ in every row, if a measurement remains that rows would hardly share by chance."""
    glance = slice(None, None, len(columns[0]) // 500 + 1)
    fine = [at for at, column in enumerate(columns) if _distinct_share(column[glance]) > 0.3]
    measured = {at for at in fine if (np.floor(columns[at][glance]) < columns[at][glance]).any()}
    if len(fine) < 2 or not measured:
        return columns
    stamps = {at for at in fine if all(_distinct_share(columns[at][rows]) >= _ALL_DISTINCT for rows in members)}
    return [column for at, column in enumerate(columns) if at not in stamps] if measured - stamps else columns


def _distinct_share(values: np.ndarray) -> float:
    ordered = np.sort(values)
    return (1 + np.count_nonzero(ordered[1:] > ordered[:-1])) / len(values)


def _term(column: np.ndarray, place: int) -> np.ndarray:
    """Hash one column. A row's fingerprint is the sum of these, so one column can be exchanged alone."""
    return (fingerprints([column]) + np.uint64(1)) * fingerprints([np.array([place + 1])])[0]
