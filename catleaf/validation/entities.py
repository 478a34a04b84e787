"""Finding who or what recurs: the customers, patients or machines that several rows belong to."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.chance import beyond_chance, normal_surprise
from catleaf.core.column_names import WHO, may_be_entity, says
from catleaf.prepare.hashing import value_hashes
from catleaf.prepare.texts import is_prose
from catleaf.prepare.vocabulary import Vocabulary
from catleaf.tables.text import is_text
from catleaf.tables.types.keys import as_keys, without_markers
from catleaf.tables.types.schema import Columns
from catleaf.tasks import Task
from catleaf.validation.split import middle_ranks

NOBODY = -1
_MIN_PEOPLE = 10
# Fewer IDs than this, of something that is not a person, are a category that new rows will have too.
_MIN_THINGS = 100
_MIN_ROWS_EACH = 1.2
_MIN_REPEATED_IDS = 0.01
# With no name to go by: the fewest values that are numbered, and the fewest that are words.
_MIN_NUMBERED, _MIN_WORDS = 20, 60
_LARGEST_SHARE = 0.25
_LEVELS_A_RANGE, _MOST_RANGES = 10, 64
_PERSISTENT = 0.5
_OWN_OUTCOME = 0.9
_MOST_FOLLOWED = 4
_MOST_CLASSES = 12


@dataclass
class Recurrence:
    """How one column's values recur, and how alike the outcomes of rows with one value are."""

    name: str
    rows: int
    entities: int
    # Of two outcomes within one entity: 0 if the entity tells nothing, and 1 if it tells all.
    correlation: float
    beyond_chance: bool
    # The outcome belongs to the entity, so that a known one needs no model.
    lasting: bool
    # The user or its name says that it is an entity.
    named: bool = True

    @classmethod
    def of(cls, name: str, values: pa.Array, outcomes: np.ndarray) -> "Recurrence":
        """Measure a column's recurrence. `outcomes` is from `comparable`."""
        vocabulary, codes = Vocabulary.fit(_known(values))
        codes, y = codes[codes >= 0], outcomes[:, codes >= 0]
        if not len(codes):
            return cls(name, 0, len(vocabulary), 0.0, False, False)
        deviations = y - y.mean(axis=1, keepdims=True)
        sizes, squares = np.bincount(codes), np.bincount(codes, np.square(deviations).sum(axis=0))
        # Each entity counts by its rows, not by its pairs of rows, so that a few large ones do not decide.
        products = (sum(np.bincount(codes, deviation) ** 2 for deviation in deviations) - squares) / np.maximum(
            sizes - 1, 1
        )
        correlation = float(products.sum() / (squares[sizes > 1].sum() or 1))
        variance = np.linalg.norm(deviations @ deviations.T) / len(codes)
        error = np.sqrt(2 * (sizes / np.maximum(sizes - 1, 1))[sizes > 1].sum()) * variance
        # Every machine may fail once, so that all have one rate, and still its rows are alike in their order.
        earlier, later = successions(codes)
        # The surprise is that of a correlation of a half, and less where the outcomes are uneven.
        persistent = persistence_of(y, earlier, later) > _PERSISTENT and beyond_chance(len(later) * variance / 2)
        # A large shop's sales are always large, and yet no two days' are the same.
        lasting = correlation >= _OWN_OUTCOME and (
            y.dtype.kind != "f" or np.mean(y[:, earlier] == y[:, later]) >= _OWN_OUTCOME
        )
        alike = beyond_chance(normal_surprise(products.sum(), error)) or persistent
        return cls(name, len(codes), len(vocabulary), correlation, bool(alike), bool(lasting))

    @property
    def repeats(self) -> bool:
        """Whether values recur in a column that should name each row once."""
        return self.entities >= _MIN_PEOPLE and self.entities < (1 - _MIN_REPEATED_IDS) * self.rows


def successions(entities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row that has a later one of its entity, and that next row."""
    order = np.argsort(entities, kind="stable")
    same = (entities[order[1:]] == entities[order[:-1]]) & (entities[order[1:]] != NOBODY)
    return order[:-1][same], order[1:][same]


def comparable(task: Task, y: np.ndarray) -> np.ndarray:
    """Give outcomes the shape (outcomes, rows): 0 and 1 for each common class, or a number's rank, against outliers."""
    if task.name == "regression":
        # With the variance of two even outcomes.
        return middle_ranks(y)[None] * 3**0.5
    return np.array(sorted(task.outcomes(y), key=np.count_nonzero)[-_MOST_CLASSES:])


def persistence_of(outcomes: np.ndarray, earlier: np.ndarray, later: np.ndarray) -> float:
    """The correlation of an entity's outcome with its next one. The rows are from `successions`."""
    first, second = outcomes[:, earlier], outcomes[:, later]
    spread = np.sqrt(first.var(axis=1).sum() * second.var(axis=1).sum()) if first.size else 0
    return float(((first - first.mean(axis=1, keepdims=True)) * second).mean(axis=1).sum() / spread) if spread else 0.0


def entity_codes(values: pa.Array) -> np.ndarray:
    """A number for each row that depends on its value alone, so that files and partitions agree."""
    vocabulary, codes = Vocabulary.fit(values)
    hashes = np.append(value_hashes(as_keys(_known(vocabulary.levels))), np.nan)
    return np.asarray(np.nan_to_num(hashes, nan=NOBODY).astype(np.int64)[codes])


def _known(values: pa.Array) -> pa.Array:
    return without_markers(values, keep="na") if is_text(values) else values


def named_entities(columns: Columns, y: np.ndarray) -> list[Recurrence]:
    """Find the columns that are named as entities and within whose values outcomes are alike, the most alike first."""
    named = [Recurrence.of(name, values, y) for name, values in columns.items() if may_be_entity(name)]
    found = [
        entity
        for entity in named
        if _recurs(entity.entities, entity.rows, _MIN_PEOPLE if says(entity.name, WHO) else _MIN_THINGS)
        and entity.beyond_chance
    ]
    return sorted(found, key=lambda entity: -entity.correlation)


def possible_entities(columns: Columns, y: np.ndarray) -> list[Recurrence]:
    """Measure the columns that recur as entities do, whatever their names. The most alike come first."""
    found = []
    for name, values in columns.items():
        if not _recurs(pc.count_distinct(values).as_py(), len(values) - values.null_count, _MIN_NUMBERED):
            continue
        levels, counts = pc.value_counts(values.drop_null()).flatten()
        if pc.max(counts).as_py() > _LARGEST_SHARE * len(values) or (is_text(values) and not _are_names(levels)):
            continue
        entity = Recurrence.of(name, values, y)
        if not is_text(values) and not entity.lasting:
            # Equal ages have alike outcomes too, but so do neighbouring ones.
            ranges = min(len(levels) // _LEVELS_A_RANGE, _MOST_RANGES)
            entity = Recurrence.of(name, values, less_trend(y, values.to_numpy(zero_copy_only=False), ranges))
        found.append(replace(entity, named=False))
    # A customer's income parts the rows as the customer does, but says less to a reader.
    return sorted(found, key=lambda entity: -entity.correlation * (1 if is_text(columns[entity.name]) else 0.9))


def _are_names(levels: pa.Array) -> bool:
    """Whether new rows could bring more of these texts. A few dozen words are a closed list, as the states are."""
    numbered = pc.match_substring_regex(levels, r"\d").true_count >= 0.9 * len(levels)
    return (numbered or len(levels) >= _MIN_WORDS) and not is_prose(levels)


def less_trend(outcomes: np.ndarray, along: np.ndarray, count: int) -> np.ndarray:
    """Subtract from the outcomes their mean in each of `count` ranges of a number."""
    ranges = (middle_ranks(along) * count).astype(int)
    sizes = np.maximum(np.bincount(ranges), 1)
    return np.array([y - (np.bincount(ranges, y) / sizes)[ranges] for y in outcomes])


def worth_following(columns: Columns, y: np.ndarray) -> list[Recurrence]:
    """Find the columns for a history: any with many values that recur, whether or not their outcomes are alike."""
    found = [
        Recurrence.of(name, values, y) for name, values in columns.items() if is_text(values) or may_be_entity(name)
    ]
    found = [entity for entity in found if _recurs(entity.entities, entity.rows, 2 * _MIN_PEOPLE)]
    return sorted(found, key=lambda entity: (not may_be_entity(entity.name), -entity.correlation))[:_MOST_FOLLOWED]


def _recurs(entities: int, rows: int, fewest: int) -> bool:
    return fewest <= entities <= rows / _MIN_ROWS_EACH
