"""Copies that the prepare step cannot see: those in a table too large for one worker, and those in a test file."""

import numpy as np

from catleaf.leaks.copies import remaining_copies
from catleaf.leaks.finding import Finding
from catleaf.prepare.hashing import fingerprints
from catleaf.prepare.rows import Examples, Rows
from catleaf.prepare.seen import MinHash
from catleaf.validation.copies.families import Outcomes
from catleaf.validation.copies.search import among
from catleaf.validation.copies.space import Column

_HELD_OUT_SHARE = 0.02


def row_prints(rows: Rows) -> np.ndarray:
    return fingerprints([column.values for column in _compared_columns(rows)])


def copies_in_sample(sample: Examples) -> list[Finding]:
    """Name the copies in a sample of the training rows, unless they have been kept together."""
    if sample.rows.duplicates is not None:
        return []
    copies = among(_compared_columns(sample.rows), Outcomes(sample.y, sample.task))
    remedy = "That is in a sample. Remove the copies, or use the local engine with split.by=auto."
    return remaining_copies(copies, sample.split_by in ("random", "stratified"), remedy)


def held_out_copies(training: Examples, held_out: Examples | None) -> list[Finding]:
    """Find held-out rows that repeat training rows."""
    if held_out is None or not len(held_out) or not len(training):
        return []
    overlap = MinHash.of(row_prints(training.rows)).overlap(row_prints(held_out.rows))
    message = (
        f"{overlap.share:.0%} of the held-out rows copy a training row, more than chance explains. "
        "Remove the copies, or link them under groups and set split.by=group."
    )
    return [Finding("copies", [], message)] if overlap.share >= _HELD_OUT_SHARE else []


def _compared_columns(rows: Rows) -> list[Column]:
    """The columns but for row numbers, since a copy has one of its own."""
    named = [pair for pair in rows.by_feature if pair[0].name not in rows.id_ranks]
    return [Column(values, feature.kind == "code") for feature, values in named] or [Column(np.arange(len(rows)), True)]
