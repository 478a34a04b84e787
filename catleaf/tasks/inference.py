"""Which task a target column poses."""

import re
from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from catleaf.core.column_names import named_like_amount, named_like_label
from catleaf.core.console import quiet
from catleaf.core.errors import CatleafError, listing
from catleaf.core.settings.sections import Dataset
from catleaf.tables.table import Table
from catleaf.tables.text import is_text
from catleaf.tables.types.inference import ColumnType, infer_type
from catleaf.tables.types.numbers import NumberSpellings
from catleaf.tables.types.schema import Schema
from catleaf.tasks import Target, Task
from catleaf.tasks.binary import BINARY
from catleaf.tasks.classes import MAX_CLASSES, Classes
from catleaf.tasks.labels import LabelCounts, Labels, label_counts, place_of_label
from catleaf.tasks.multiclass import Multiclass
from catleaf.tasks.quantity import Quantity
from catleaf.tasks.rare_labels import WHOLE, counts_something, has_rare_labels
from catleaf.tasks.regression import Regression

# Up to this many whole numbers are taken for classes, unless their name or their counts say otherwise.
_FEW_VALUES = 10
_MOST_CODES = 100
_ABBREVIATED = re.compile(r"[$€£¥₹]? ?\d[\d.,]* ?(?:k|m|mn|b|bn|million|billion) ?[$€£¥₹]?", re.IGNORECASE)


def fit_labels(table: Table, data: Dataset, classes_only: bool = False) -> Target:
    """Decide how the target is read. With `classes_only`, it is a number only if the task says so."""
    assert data.target
    place = partial(place_of_label, table, data.target)
    number = plainly_a_number(table, data, classes_only)
    return number or target_of(label_counts(table, data.target), table, data, place, classes_only)


def plainly_a_number(table: Table, data: Dataset, classes_only: bool = False) -> Quantity | None:
    """Recognise a number at a glance.

    Counting millions of prices label by label would take longer than reading them.
    """
    assert data.target
    may_be_number = data.task == "regression" or (data.task is None and data.positive is None and not classes_only)
    if may_be_number and _has_many_values(table, data.target):
        column = _type_of(table, data.target)
        if data.task or (_holds_numbers(column) and named_like_amount(data.target) is not False):
            return _quantity(table, column, "as set" if data.task else "it has many values")
    return None


def target_of(
    written: Counter[str], table: Table, data: Dataset, place: Callable[[str], str], classes_only: bool = False
) -> Target:
    """Decide how the target is read, from the rows of each label as it is `written`.

    `place` finds a label, and `table` may be just some rows.
    """
    assert data.target
    found = LabelCounts.of(written, table.origin.name, data.target, place, data.task)
    if len(found.counts) < 2:
        kind = "value" if data.task == "regression" else "class"
        contents = f"only one {kind}, {listing(found.spellings.values())}" if found.counts else "no values"
        raise CatleafError(f"{found.where} has {contents}. Add rows with other outcomes, or choose another column.")
    if data.task == "regression":
        return _quantity(table, _type_of(table, data.target), "as set")
    if data.task == "multiclass":
        return Classes.of(found, "as set")
    if len(found.counts) > 2 and has_rare_labels(found.counts, data.task == "binary" and data.positive is not None):
        # One class against the rest may have rare classes among the rest, if the user says so twice.
        tasks = "multiclass or regression" if has_rare_labels(found.counts, True) or data.positive is None else "binary"
        raise found.not_two(f"set task (--task) to {tasks} if they are meant")
    if len(found.counts) == 2 or data.positive is not None:
        return Labels.of(found, data.positive)
    if data.task == "binary":
        raise found.not_two("name the one to predict against the rest with --positive")
    if classes_only:
        return Classes.of(found, "for a classifier")
    is_number, reason = _number_or_classes(found, column := _type_of(table, data.target))
    return _quantity(table, column, reason) if is_number else Classes.of(found, reason)


def task_of(labels: Target, y: np.ndarray, weight: np.ndarray | None = None) -> Task:
    """Make the task from some labelled rows."""
    if isinstance(labels, Classes):
        return Multiclass.of(labels.names, np.bincount(y, minlength=len(labels.names)))
    return rescaled(Regression() if isinstance(labels, Quantity) else BINARY, y, weight)


def rescaled(task: Task, y: np.ndarray, weight: np.ndarray | None) -> Task:
    """For a number, the task with these rows' mean and deviation."""
    if not isinstance(task, Regression):
        return task
    mean = float(np.average(y, weights=weight))
    return Regression.of(mean, float(np.average(np.square(y - mean), weights=weight)) ** 0.5)


def _has_many_values(table: Table, target: str) -> bool:
    cells = table.column(target)
    flat = not (pa.types.is_nested(cells.type) or pa.types.is_timestamp(cells.type))
    return flat and len(cells[:: len(cells) // 5000 + 1].unique()) > 2 * MAX_CLASSES


def _type_of(table: Table, target: str) -> ColumnType:
    with quiet():  # text among numbers is about to be refused, and needs no warning first
        return infer_type(table, target, words=False)


def _holds_numbers(column: ColumnType) -> bool:
    """Whether the column holds numbers, or would but for some cells that reading it as a number will name."""
    return column.kind == "number" or column.reason.startswith(("mostly numbers", "numbers with"))


def _quantity(table: Table, column: ColumnType, reason: str) -> Quantity:
    target = column.name
    if column.kind == "date":
        raise CatleafError(
            f"{table.origin.name}: the target {listing([target])} holds dates. Predict a number of days instead."
        )
    types = [ColumnType(target, "number", column.reason, unit=column.unit or "", largest_share=column.largest_share)]
    if is_text(cells := table.column(target)):
        some = NumberSpellings.of(cells[:: len(cells) // 5000 + 1], measures=bool(column.unit))
        if some.ambiguous.any() and not some.proven_marks:
            # Whether 1.200 is about one or about a thousand may show in the other columns, as for any of them.
            texts = [name for name in table.names if name != target and is_text(table.column(name))]
            types += [other for other in (_type_of(table, name) for name in texts) if other.kind == "number"]
    return Quantity(target, Schema(types, table.origin.delimiter).settled(table)[0].only([target]), reason)


def _number_or_classes(found: LabelCounts, column: ColumnType) -> tuple[bool, str]:
    many = len(found.counts) > _FEW_VALUES
    if column.kind == "category" and many and all(map(_ABBREVIATED.fullmatch, found.counts)):
        raise CatleafError(
            f"{found.where} holds amounts such as {listing(list(found.spellings.values())[:2])}. Write them out in "
            "full to predict a number, or set task (--task) to multiclass if they are classes."
        )
    if column.kind == "category":
        return _holds_numbers(column) and many, "its labels are codes" if column.digits else "its labels are text"
    if not all(map(WHOLE.fullmatch, found.counts)):
        return True, "it has fractions or a unit"
    if (named := named_like_amount(found.target)) is not None:
        return named, "by its name"
    if counts_something(found.counts):
        return True, "it looks like a count"
    if many and _numbers_the_classes(found):
        return False, "its labels look like codes"
    return many, f"it has {'many' if many else 'few'} values"


def _numbers_the_classes(found: LabelCounts) -> bool:
    """Whether the values run from 0 or 1 with no gap, and are called labels or are all as common, unlike amounts."""
    values, rows = sorted(map(int, found.counts)), list(found.counts.values())
    unbroken = values[0] in (0, 1) and values[-1] - values[0] + 1 == len(values) <= _MOST_CODES
    return unbroken and (named_like_label(found.target) or (rows[0] <= 1.25 * rows[-1] and rows[-1] >= 10))
