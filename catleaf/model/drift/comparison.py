"""Comparing a sample of new rows with a profile."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from catleaf.core.errors import quote
from catleaf.model.drift.categories import category_change, respelling, unseen_as_usual
from catleaf.model.drift.column_sample import CLEAR, ColumnSample, filled_in, gone_missing
from catleaf.model.drift.discretion import discreetly, in_full
from catleaf.model.drift.evidence import SURE, evidence, shares
from catleaf.model.drift.faults import Fault, fault_of
from catleaf.model.drift.findings import Change, Compared, Drift, DriftFinding
from catleaf.model.drift.numbers import number_change, text_change, too_early
from catleaf.model.drift.pictures import pictured
from catleaf.model.drift.profile import Profile, by_class
from catleaf.model.drift.sample import Sample
from catleaf.model.drift.scores import score_change
from catleaf.prepare.vocabulary import Vocabulary

# Rows that span no more days than this may be of one weekend, or of one night.
_SHORT_DAYS = 7
_MOST_PAIRED = 12
# A fault in a column with a smaller share is only named, unless the scores have shifted.
_RELIED_ON = 0.05
_NO_WORD = "without a word"
_CHECKS = {"number": number_change, "category": category_change, "words": text_change, "length": text_change}
# For each column that has changed: the rows that have, how, and the file's row where they start.
_Changes = dict[str, tuple[ColumnSample, Change, int | None]]


def compare(
    profile: Profile,
    known: dict[str, Vocabulary],
    word_columns: dict[str, str],
    threshold: float | None,
    sample: Sample,
    rows: int,
    detail: bool,
) -> Drift:
    """Find how a `sample` of so many `rows` differs from the profile. `known` has each category's vocabulary."""
    column_samples = [ColumnSample.of(view, sample.columns[view.name], known.get(view.name)) for view in profile.views]
    scores = [
        ColumnSample(view, None, None, values)
        for view, values in zip(profile.scores, by_class(sample.predictions), strict=False)
    ]
    span = _span(profile, column_samples)
    for column in (*column_samples, *scores):
        column.swing = 0.0 if span is None else column.view.swings[span]
        column.later = span is not None
    by_name = {column.name: column for column in column_samples}
    for name, words in word_columns.items():
        if name in by_name and words in by_name:
            by_name[name].words, by_name[name].gap, by_name[words].gap = by_name[words], "without a number", _NO_WORD
    reliance, changes = profile.reliance, _changes(column_samples, sample.records)
    changes = dict(sorted(changes.items(), key=lambda item: -reliance[item[0]]))
    swapped = _swaps([column for column, _, _ in changes.values()][:_MOST_PAIRED])
    changes |= {name: (changes[name][0], change, changes[name][2]) for name, change in swapped.items()}
    for column in scores if changes else []:
        column.swing = 0.0  # time is no longer the likely cause
    by_distance = sorted(scores, key=lambda column: -column.change[0])
    moved = next(filter(None, (score_change(column, threshold, len(scores)) for column in by_distance)), None)
    if not changes and scores and scores[0].later and scores[0].view.role == "dated":
        moved = None
    least = 0 if moved else min(_RELIED_ON, 1 / (len(reliance) + 1))
    broken = {name for name in _broken(changes, column_samples) if reliance[name] > least}
    findings = [
        DriftFinding.of(name, change, reliance[name], row, name in broken) for name, (_, change, row) in changes.items()
    ]
    notes = [note for column in column_samples if column.name not in changes and (note := respelling(column))]
    # An older profile does not know how the model scores its own rows, and these may be they.
    if moved and (findings or scores[0].view.own):
        findings.append(DriftFinding.of(None, moved, None))
    elif moved:
        notes.append(DriftFinding.of(None, moved, None).message)
    columns: dict[str, Compared] = {}
    shown = (column for column in column_samples if column.gap != _NO_WORD or column.name in changes)
    for column in sorted(shown, key=lambda column: -reliance[column.name]):
        first = columns.setdefault(column.name, pictured(column, reliance[column.name], detail))
        if column.view.measure == "words":
            columns[first.name] = replace(first, distance=max(first.distance, column.distance))
    scored = [pictured(column, None, detail) for column in scores]
    for_a_page = list(map(discreetly, [*(finding.message for finding in findings), *notes]))
    findings, notes = [replace(found, message=in_full(found.message)) for found in findings], list(map(in_full, notes))
    return Drift(rows, len(sample), findings, list(columns.values()), scored, span is not None, notes, for_a_page)


def _broken(changes: _Changes, columns: list[ColumnSample]) -> list[str]:
    """The changed columns whose data is at fault."""
    faults = {name: fault for name, (part, change, _) in changes.items() if (fault := fault_of(part, change))}
    others = (column for column in columns if column.name not in faults and column.view.role in ("plain", "id"))
    of_a_segment = any(_is_selected(column) for column in others)
    return [name for name, fault in faults.items() if fault == Fault.SURE or not of_a_segment]


def _is_selected(column: ColumnSample) -> bool:
    """Whether the column's values are those of some of the rows only. New IDs are no sign of that."""
    if column.view.role == "id":
        return column.present > 1 and np.nanmin(column.values) == np.nanmax(column.values)
    return column.change[0] >= CLEAR and column.change[1] >= SURE / 2


def _changes(columns: list[ColumnSample], records: np.ndarray) -> _Changes:
    changes: _Changes = {}
    for column in columns:
        # Most columns have not changed at all, and end here.
        if (column.name not in changes or column.view.measure == "words") and _is_suspect(column):
            part, change, start = _located(column)
            if change and (column.name not in changes or changes[column.name][1].kind == "length"):
                row = start and int(records[start * len(records) // len(column.values)]) + 1
                changes[column.name] = part, change, row
    return changes


def _span(profile: Profile, column_samples: list[ColumnSample]) -> int | None:
    """Which of the swings applies: 0 for a few days and 1 for longer, or None for rows of the training rows' times."""
    clocks = [column for column in column_samples if column.view.role == "clock" and column.present]
    if any(column.view.measure == "date" and too_early(column) for column in clocks):
        return None
    main = next((column for column in clocks if column.name == profile.clock), None)
    if main is None and profile.clock is not None:  # the model does not read it, so the rows may be of any time
        return 0
    if not any(column.change[0] >= CLEAR and column.change[1] >= SURE / 2 for column in clocks):
        return None
    dated = main is not None and main.view.measure == "date"
    return int(dated and main is not None and np.nanmax(main.values) - np.nanmin(main.values) > _SHORT_DAYS)


def _is_suspect(column: ColumnSample) -> bool:
    unseen = column.view.measure == "category" and column.counts[-2] > 0
    return bool(len(column.values)) and (unseen or column.change[1] >= SURE / 2 or column.by_bin.max() >= SURE / 2)


def _change(column: ColumnSample) -> Change | None:
    view = column.view
    has_gaps = view.measure != "words" and column.gap != _NO_WORD
    if has_gaps and (change := gone_missing(column)):
        return change
    if view.measure == "date":
        return too_early(column)
    if view.role in ("clock", "id"):
        return None
    change = _CHECKS[view.measure](column) or (filled_in(column) if has_gaps else None)
    if change and view.role == "dated" and column.later:
        return change if fault_of(column, change) == Fault.SURE else None
    return change


def _located(column: ColumnSample) -> tuple[ColumnSample, Change | None, int | None]:
    """The rows that have changed, how, and where they start if that is not at the first."""
    if start := _start(column):
        # The last rows of a log are a short stretch of time.
        late = replace(column.after(start), swing=column.view.swings[0])
        if change := _change(late):
            return late, change, start
    return column, _change(column), None


def _start(column: ColumnSample) -> int | None:
    """Where the bins that have too many rows begin to fill, if the rows before are as they should be.

    A sorted file has late rows that are unlike the rest too, but no bin of it has too many.
    """
    rows, expected = len(column.values), shares(column.known)
    too_full = (column.counts > rows * expected) & (column.by_bin >= SURE / 3)
    if too_full[-2] and unseen_as_usual(column):
        too_full[-2] = False
    if not too_full.any() or rows < 3:
        return None
    hits, usual, heads = np.cumsum(too_full[column.bins]), expected[too_full].sum(), np.arange(1, rows)
    proof = evidence(hits[-1] - hits[:-1], rows - heads, hits[:-1], heads)
    start = int(proof.argmax()) + 1
    early, late = hits[start - 1] / start, (hits[-1] - hits[start - 1]) / (rows - start)
    excess = (late - usual) * (rows - start)
    explained = early - usual < (late - usual) / 4 and hits[-1] - usual * rows > excess / 2
    return start if late > early and proof[start - 1] >= SURE and explained else None


def _swaps(changed: list[ColumnSample]) -> dict[str, Change]:
    """Pairs of changed columns, each of which is like what the other was."""

    def fits(column: ColumnSample, other: ColumnSample) -> bool:
        assert column.cells is not None
        crossed = ColumnSample.of(other.view, column.cells, other.vocabulary)
        unseen = [shares(read.counts)[-2] * (read.view.measure == "category") for read in (crossed, column)]
        return max(crossed.distance, unseen[0]) < max(column.distance, unseen[1]) / 3

    found: dict[str, Change] = {}
    for first, other in combinations(changed, 2):
        if first.view.measure == other.view.measure and fits(first, other) and fits(other, first):
            for column, theirs in ((first, other), (other, first)):
                what = f"seems to have changed places with {quote(theirs.name)}: each is like what the other was"
                found.setdefault(column.name, Change("swapped", what, "Check the order of the file's columns"))
    return found
