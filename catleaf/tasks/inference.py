"""Which task a target column poses."""

import re
from collections import Counter
from collections.abc import Callable
from difflib import SequenceMatcher
from functools import partial

import numpy as np
import pyarrow as pa

from catleaf.runtime.console import quiet
from catleaf.runtime.errors import CatleafError, listing
from catleaf.settings.sections import Dataset
from catleaf.tables.column_types import ColumnType, infer_type
from catleaf.tables.schema import Schema
from catleaf.tables.table import Table
from catleaf.tasks import Target, Task
from catleaf.tasks.binary import BINARY
from catleaf.tasks.classes import MAX_CLASSES, Classes
from catleaf.tasks.labels import Distinct, Labels, answers_yes_or_no, label_counts, place_of_label
from catleaf.tasks.multiclass import Multiclass
from catleaf.tasks.quantity import Quantity
from catleaf.tasks.regression import Regression

# Up to this many whole numbers are taken for classes, unless their name or their counts say otherwise.
_FEW_VALUES = 10
_CLASS = {"class", "category", "type", "kind", "species", "group", "segment", "cluster", "code", "id", "status"}
_AMOUNT = {"rating", "stars", "score", "count", "counts", "n", "num", "number", "price", "amount", "days", "years"}
# Beside yes and no, and beside any two labels.
_STRAY_SHARES = (0.05, 0.01)
_ROWS_OF_A_CLASS = 30
_WHOLE = re.compile(r"[+-]?\d+")


def fit_labels(table: Table, data: Dataset, classes_only: bool = False) -> Target:
    """With `classes_only`, as for a classifier, the target is a number only if the task says so."""
    assert data.target
    may_be_number = data.task == "regression" or (data.task is None and data.positive is None and not classes_only)
    if may_be_number and _has_many_values(table, data.target):
        # Counting millions of prices label by label would take longer than reading them.
        found = _quantity(table, data.target, "as set" if data.task else "it has many values")
        if data.task or found.schema.types[0].reason != "text":
            return found
    place = partial(place_of_label, table, data.target)
    return target_of(label_counts(table, data.target), table, data, place, classes_only)


def target_of(
    written: Counter[str], table: Table, data: Dataset, place: Callable[[str], str], classes_only: bool = False
) -> Target:
    """`written` counts the rows of each label as it is spelt, and `place` finds one. `table` may be just some rows."""
    assert data.target
    found = Distinct.of(written, table.origin.name, data.target, place, data.task == "multiclass")
    if len(found.counts) < 2:
        kind = "value" if data.task == "regression" else "class"
        held = f"only one {kind}, {listing(found.spellings.values())}" if found.counts else "no values"
        raise CatleafError(f"{found.where} has {held}. Add rows with other outcomes, or choose another column.")
    if data.task == "regression":
        return _quantity(table, data.target, "as set")
    if data.task == "multiclass":
        return Classes.of(found, "as set")
    if len(found.counts) > 2 and _has_strays(found):
        raise found.not_two("set task (--task) to multiclass or regression if they are meant")
    if len(found.counts) == 2 or data.positive is not None:
        return Labels.of(found, data.positive)
    if data.task == "binary":
        raise found.not_two("name the one to predict against the rest with --positive")
    if classes_only:
        return Classes.of(found, "for a classifier")
    is_number, reason = _number_or_classes(found, _type_of(table, data.target))
    return _quantity(table, data.target, reason) if is_number else Classes.of(found, reason)


def task_of(labels: Target, y: np.ndarray, weight: np.ndarray | None = None) -> Task:
    """From some labelled rows."""
    if isinstance(labels, Classes):
        return Multiclass.of(labels.names, np.bincount(y, minlength=len(labels.names)))
    if not isinstance(labels, Quantity):
        return BINARY
    mean = float(np.average(y, weights=weight))
    return Regression.of(mean, float(np.average(np.square(y - mean), weights=weight)) ** 0.5)


def _has_many_values(table: Table, target: str) -> bool:
    cells = table.column(target)
    flat = not (pa.types.is_nested(cells.type) or pa.types.is_timestamp(cells.type))
    return flat and len(cells[:: len(cells) // 5000 + 1].unique()) > 2 * MAX_CLASSES


def _type_of(table: Table, target: str) -> ColumnType:
    with quiet():  # a stray among numbers is about to be refused, and needs no warning first
        return infer_type(table, target)


def _quantity(table: Table, target: str, reason: str) -> Quantity:
    column = _type_of(table, target)
    if column.kind == "date":
        raise CatleafError(
            f"{table.origin.name}: the target {listing([target])} holds dates. Predict a number of days instead."
        )
    schema = Schema([ColumnType(target, "number", column.reason, unit=column.unit or "")], table.origin.delimiter)
    return Quantity(target, schema if column.reason == "text" else schema.settled(table)[0], reason)


def _number_or_classes(found: Distinct, column: ColumnType) -> tuple[bool, str]:
    many = len(found.counts) > _FEW_VALUES
    if column.kind == "category":
        misspelt = column.reason.startswith(("mostly numbers", "numbers with")) and many
        return misspelt, "its labels are codes" if column.digits else "its labels are text"
    words = set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", found.target).casefold()))
    if not all(map(_WHOLE.fullmatch, found.counts)):
        return True, "it has fractions or a unit"
    if bool(words & _CLASS) != bool(words & _AMOUNT):
        return bool(words & _AMOUNT), "by its name"
    if _counts_something(found.counts):
        return True, "it looks like a count"
    return many, f"it has {'many' if many else 'few'} values"


def _counts_something(counts: dict[str, int]) -> bool:
    """From zero up, each value is rarer than the last, and there are more than slips would make."""
    rows = [counts.get(str(value), 0) for value in range(4)]
    return rows == sorted(rows, reverse=True) and rows[2] >= max(10, rows[1] / 50) and 0 < rows[3] < rows[1] / 2


def _has_strays(found: Distinct) -> bool:
    """Two outcomes, with a few slips that must not pass for classes."""
    pair, others = list(found.counts)[:2], dict(list(found.counts.items())[2:])
    share = sum(others.values()) / sum(found.counts.values())
    if _counts_something(found.counts):
        return False
    if all(map(answers_yes_or_no, pair)) and (share <= _STRAY_SHARES[0] or all(map(answers_yes_or_no, others))):
        return True
    if share <= _STRAY_SHARES[1] and max(others.values()) < _ROWS_OF_A_CLASS:
        return True
    # In a tiny table, a code that occurs once is as likely a class as a slip.
    codes = all(map(_WHOLE.fullmatch, found.counts)) and set(pair) != {"0", "1"}
    if sum(others.values()) == len(others) < found.counts[pair[1]] and share <= (0.05 if codes else 0.2):
        return True
    return share <= 2 * _STRAY_SHARES[0] and all(any(_misspelt(one, own) for own in pair) for one in others)


def _misspelt(label: str, usual: str) -> bool:
    """As "chrun" is, and "type C" or "class3" is not."""
    words = [" ".join(sorted(set(one.split()) - set(other.split()))) for one, other in ((label, usual), (usual, label))]
    return (
        all(one.isalpha() and len(one) > 2 for one in words)
        and SequenceMatcher(None, words[0], words[1]).ratio() >= 0.75
    )
