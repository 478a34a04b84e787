"""Finding who or what recurs: the customers, patients or machines that several rows belong to."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.chance import beyond_chance, normal_surprise
from catleaf.core.column_names import WHO, may_be_entity, says
from catleaf.prepare.hashing import value_hashes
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
_UNNAMED_CORRELATION = 0.3
_UNNAMED_TRIES = 5
_PERSISTENT = 0.5
_OWN_OUTCOME = 0.9
_MOST_FOLLOWED = 4
_MOST_CLASSES = 12
# Under 1, since two entities may share a measurement by chance.
_FIXED_SHARE = 0.8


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


def find_entities(columns: Columns, y: np.ndarray) -> list[Recurrence]:
    """Find the recurring columns within whose values outcomes are alike, the most alike first."""
    named = [Recurrence.of(name, values, y) for name, values in columns.items() if may_be_entity(name)]
    found = [
        entity
        for entity in named
        if _recurs(entity.entities, entity.rows, _MIN_PEOPLE if says(entity.name, WHO) else _MIN_THINGS)
        and entity.beyond_chance
    ]
    if not found:
        unnamed = (Recurrence.of(name, columns[name], y) for name in _with_fixed_numbers(columns, y.shape[1]))
        found = [entity for entity in unnamed if entity.beyond_chance and entity.correlation >= _UNNAMED_CORRELATION][
            :1
        ]
    return sorted(found, key=lambda entity: -entity.correlation)


def worth_following(columns: Columns, y: np.ndarray) -> list[Recurrence]:
    """Find the columns for a history: any with many values that recur, whether or not their outcomes are alike."""
    found = [
        Recurrence.of(name, values, y) for name, values in columns.items() if is_text(values) or may_be_entity(name)
    ]
    found = [entity for entity in found if _recurs(entity.entities, entity.rows, 2 * _MIN_PEOPLE)]
    return sorted(found, key=lambda entity: (not may_be_entity(entity.name), -entity.correlation))[:_MOST_FOLLOWED]


def _recurs(entities: int, rows: int, fewest: int) -> bool:
    return fewest <= entities <= rows / _MIN_ROWS_EACH


def _with_fixed_numbers(columns: Columns, rows: int) -> Iterator[str]:
    """Yield the columns within which measurements never change, as a customer's height does not."""
    distinct = {name: pc.count_distinct(values).as_py() for name, values in columns.items()}
    recurring = [name for name, count in distinct.items() if _recurs(count, rows, 2 * _MIN_PEOPLE)]
    for name in sorted(recurring, key=lambda name: -distinct[name])[:_UNNAMED_TRIES]:
        numbers = [
            other
            for other in recurring
            if other != name and pa.types.is_floating(columns[other].type) and distinct[other] > distinct[name] / 4
        ]
        if len(numbers) >= 2:
            codes = Vocabulary.fit(columns[name])[1] + 1
            member = np.zeros(codes.max() + 1, int)
            member[codes] = np.arange(rows)
            partners = member[codes]
            # Where nothing varies, the rows are copies of one another, which the audit names.
            varied = (not values.equals(values.take(partners)) for values in columns.values())
            if sum(_is_fixed(columns[other], partners) for other in numbers) >= 2 and any(varied):
                yield name


def _is_fixed(numbers: pa.Array, partners: np.ndarray) -> bool:
    """Whether nearly all rows have their partner's value. `partners` gives each row one row of its entity."""
    values, paired = numbers.to_numpy(zero_copy_only=False), partners != np.arange(len(partners))
    alike = values == values[partners]
    by_chance = np.mean(values == np.roll(values, len(values) // 2))
    return bool(alike[paired].mean() >= _FIXED_SHARE > 2 * by_chance)
