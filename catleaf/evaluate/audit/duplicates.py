"""Duplicates among the training rows, and held-out rows that repeat them."""

from collections.abc import Collection

import numpy as np

from catleaf.leaks.finding import Finding
from catleaf.prepare.hashing import fingerprints
from catleaf.prepare.rows import Examples, Rows
from catleaf.prepare.seen import MinHash
from catleaf.validation.copies.exact import find_duplicates
from catleaf.validation.copies.together import of_some_outcomes

_HELD_OUT_SHARE = 0.02
# Fewer duplicates, once they are held out together, change no figure enough to warn of.
_TELLING_SHARE = 0.25


def row_prints(rows: Rows) -> np.ndarray:
    return fingerprints(_compared_columns(rows))


def exact_duplicates(training: Examples, held_out: Examples | None, time_columns: list[str]) -> list[Finding]:
    """Find training rows that repeat one another, or else held-out rows that repeat them."""
    if found := _among(training) or _at_other_times(training, time_columns):
        return found
    if held_out is None or not len(held_out) or not len(training):
        return []
    overlap = MinHash.of(row_prints(training.rows)).overlap(row_prints(held_out.rows))
    message = (
        f"{overlap.share:.0%} of the held-out rows copy a training row, more than chance explains. "
        "Remove the copies, or link them under groups and set split.by=group."
    )
    return [Finding("copies", [], message)] if overlap.share >= _HELD_OUT_SHARE else []


def _among(training: Examples) -> list[Finding]:
    y, rows, by = training.y, training.rows, training.split_by
    families = (
        find_duplicates(_compared_columns(rows), y, task=training.task) if rows.duplicates is None else rows.duplicates
    )
    if families is None or (families < 0).all():
        return []
    one_sided, share = of_some_outcomes(families, training), _share(families, training)
    by_design = by in ("time", "group")
    together = by_design or rows.duplicates is not None
    if together and (share < _TELLING_SHARE or (by_design and not one_sided)):
        return []
    if one_sided:
        evidence = f"{share:.0%} of the rows of {_some(training)} have a copy, as oversampling leaves them."
        effect = "the probabilities, log loss and accuracy follow the inflated rate"
    else:
        evidence, effect = f"{share:.0%} of the rows have a copy, more than chance explains.", "each of them counts"
    if together:
        return [Finding("copies", [], f"{evidence} They are held out together, but {effect}. Remove the copies.")]
    remedy = "Remove the copies, or keep them together with split.by=auto on the local engine."
    return [Finding("copies", [], f"{evidence} Validation rewards that. {remedy}")]


def _at_other_times(training: Examples, time_columns: list[str]) -> list[Finding]:
    """Find duplicates under other times. A log may honestly repeat its rows, but hardly those of one outcome alone."""
    if training.split_by != "time":
        return []
    y, columns = training.y, _compared_columns(training.rows, time_columns)
    measured = any((np.floor(values) < values).any() for values in columns)
    families = find_duplicates(columns, y, task=training.task) if measured else None
    if (
        families is None
        or not of_some_outcomes(families, training)
        or (share := _share(families, training)) < 2 * _TELLING_SHARE
    ):
        return []
    message = (
        f"{share:.0%} of the rows of {_some(training)} have a copy at another time, as oversampling leaves them. "
        "Validation rewards that. Remove the copies."
    )
    return [Finding("copies", [], message)]


def _some(training: Examples) -> str:
    return "one outcome" if training.task.name == "binary" else "some classes"


def _share(families: np.ndarray, training: Examples) -> float:
    """The share of rows that have a duplicate, among the outcomes that have any."""
    among = np.isin(training.y, training.y[families >= 0]) | (training.task.name == "regression")
    return float(np.mean(families[among] >= 0))


def _compared_columns(rows: Rows, without: Collection[str] = ()) -> list[np.ndarray]:
    """The columns but for row numbers, since a duplicate has one of its own."""
    columns = [values for feature, values in rows.without(without).by_feature if feature.name not in rows.id_ranks]
    return columns or [np.arange(len(rows))]
