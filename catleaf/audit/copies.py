"""Rows that copy one another, and held-out rows that copy training rows."""

import numpy as np

from catleaf.audit.finding import Finding
from catleaf.prepare.copies import find_copies, of_one_outcome
from catleaf.prepare.hashing import fingerprints
from catleaf.prepare.rows import Examples, Rows
from catleaf.prepare.seen import Sketch

_HELD_SHARE = 0.02
# Fewer copies, once they are held out together, change no figure enough to warn of.
_TELLING_SHARE = 0.25


def row_prints(rows: Rows) -> np.ndarray:
    return fingerprints(_compared_columns(rows))


def copies(training: Examples, held: Examples | None) -> list[Finding]:
    if found := _among(training):
        return found
    if held is None or not len(held) or not len(training):
        return []
    overlap = Sketch.of(row_prints(training.rows)).overlap(row_prints(held.rows))
    message = (
        f"{overlap.share:.0%} of the held-out rows copy a training row, more than chance explains. "
        "Remove the copies, or link them under groups and set split.by=group."
    )
    return [Finding("copies", [], message)] if overlap.share >= _HELD_SHARE else []


def _among(training: Examples) -> list[Finding]:
    y, rows, by = training.y, training.rows, training.split_by
    families = find_copies(_compared_columns(rows), y) if rows.copies is None else rows.copies
    if families is None or (families < 0).all():
        return []
    one_sided = of_one_outcome(families, y)
    share = np.mean(families[y == y[families.argmax()]] >= 0) if one_sided else np.mean(families >= 0)
    by_design = by in ("time", "group")
    together = by_design or rows.copies is not None
    if together and (share < _TELLING_SHARE or (by_design and not one_sided)):
        return []
    if one_sided:
        evidence = f"{share:.0%} of the rows of one outcome have a copy, as oversampling leaves them."
        effect = "the probabilities, log loss and accuracy follow the inflated rate"
    else:
        evidence, effect = f"{share:.0%} of the rows have a copy, more than chance explains.", "each of them counts"
    if together:
        return [Finding("copies", [], f"{evidence} They are held out together, but {effect}. Remove the copies.")]
    remedy = "Remove the copies, or keep them together with split.by=auto on the local engine."
    return [Finding("copies", [], f"{evidence} Validation rewards that. {remedy}")]


def _compared_columns(rows: Rows) -> list[np.ndarray]:
    """A copy has a row number of its own."""
    columns = [
        values for feature, values in zip(rows.features, rows.columns, strict=True) if feature.name not in rows.id_ranks
    ]
    return columns or [np.arange(len(rows))]
