"""Comparing a sample of new rows with a profile."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from catleaf.core.errors import quote
from catleaf.model.drift.categories import category_change, respelling
from catleaf.model.drift.column_sample import CLEAR, ColumnSample, filled_in, gone_missing
from catleaf.model.drift.evidence import SURE, evidence, shares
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
_CHECKS = {"number": number_change, "category": category_change, "words": text_change, "length": text_change}


def compare(
    profile: Profile, known: dict[str, Vocabulary], threshold: float | None, sample: Sample, rows: int, detail: bool
) -> Drift:
    column_samples = [ColumnSample.of(view, sample.columns[view.name], known.get(view.name)) for view in profile.views]
    scores = [
        ColumnSample(view, None, None, values)
        for view, values in zip(profile.scores, by_class(sample.predictions), strict=False)
    ]
    span = _span(profile, column_samples)
    for seen in (*column_samples, *scores):
        seen.swing = 0.0 if span is None else seen.view.swings[span]
    changes: dict[str, tuple[ColumnSample, Change, int | None]] = {}
    for seen in column_samples:
        # Most columns have not changed at all, and end here.
        if (seen.view.name not in changes or seen.view.measure == "words") and _is_suspect(seen):
            part, change, start = _located(seen, span is not None)
            if change and (seen.view.name not in changes or changes[seen.view.name][1].kind == "length"):
                row = start and int(sample.records[start * len(sample.records) // len(seen.values)]) + 1
                changes[seen.view.name] = part, change, row
    reliance = profile.reliance
    changes = dict(sorted(changes.items(), key=lambda item: -reliance[item[0]]))
    swapped = _swaps([seen for seen, _, _ in changes.values()][:_MOST_PAIRED])
    findings = [
        DriftFinding.of(name, swapped.get(name, change), reliance[name], row)
        for name, (_, change, row) in changes.items()
    ]
    for seen in scores if changes else []:
        seen.swing = 0.0  # time is no longer the likely cause
    by_distance = sorted(scores, key=lambda seen: -seen.change[0])
    if change := next(filter(None, (score_change(seen, threshold, len(scores)) for seen in by_distance)), None):
        findings.append(DriftFinding.of(None, change, None))
    columns: dict[str, Compared] = {}
    for seen in sorted(column_samples, key=lambda seen: -reliance[seen.view.name]):
        first = columns.setdefault(seen.view.name, pictured(seen, reliance[seen.view.name], detail))
        if seen.view.measure == "words":
            columns[first.name] = replace(first, distance=max(first.distance, seen.distance))
    scored = [pictured(seen, None, detail) for seen in scores]
    notes = [note for seen in column_samples if seen.view.name not in changes and (note := respelling(seen))]
    return Drift(rows, len(sample.records), findings, list(columns.values()), scored, span is not None, notes)


def _span(profile: Profile, column_samples: list[ColumnSample]) -> int | None:
    """Which of the swings applies: 0 for a few days and 1 for longer, or None for rows of the training rows' times."""
    clocks = [seen for seen in column_samples if seen.view.role == "clock" and seen.present]
    if any(seen.view.measure == "date" and too_early(seen) for seen in clocks):
        return None
    main = next((seen for seen in clocks if seen.view.name == profile.clock), None)
    if main is None and profile.clock is not None:  # the model does not read it, so the rows may be of any time
        return 0
    if not any(seen.change[0] >= CLEAR and seen.change[1] >= SURE / 2 for seen in clocks):
        return None
    dated = main is not None and main.view.measure == "date"
    return int(dated and main is not None and np.nanmax(main.values) - np.nanmin(main.values) > _SHORT_DAYS)


def _is_suspect(seen: ColumnSample) -> bool:
    unseen = seen.view.measure == "category" and seen.counts[-2] > 0
    return bool(len(seen.values)) and (unseen or seen.change[1] >= SURE / 2 or seen.by_bin.max() >= SURE / 2)


def _change(seen: ColumnSample, time_has_moved: bool) -> Change | None:
    view = seen.view
    if view.measure != "words" and (change := gone_missing(seen)):
        return change
    if view.measure == "date":
        return too_early(seen)
    if view.role in ("clock", "id") or (view.role == "dated" and time_has_moved):
        return None
    return _CHECKS[view.measure](seen) or (None if view.measure == "words" else filled_in(seen))


def _located(seen: ColumnSample, time_has_moved: bool) -> tuple[ColumnSample, Change | None, int | None]:
    """The rows that have changed, how, and where they start if that is not at the first."""
    if start := _start(seen):
        # The last rows of a log are a short stretch of time.
        late = replace(seen.after(start), swing=seen.view.swings[0])
        if change := _change(late, time_has_moved):
            return late, change, start
    return seen, _change(seen, time_has_moved), None


def _start(seen: ColumnSample) -> int | None:
    """Where the bins that have too many rows begin to fill, if the rows before are as they should be.

    A sorted file has late rows that are unlike the rest too, but no bin of it has too many.
    """
    rows, expected = len(seen.values), shares(seen.known)
    too_full = (seen.counts > rows * expected) & (seen.by_bin >= SURE / 3)
    if not too_full.any() or rows < 3:
        return None
    hits, usual, heads = np.cumsum(too_full[seen.bins]), expected[too_full].sum(), np.arange(1, rows)
    proof = evidence(hits[-1] - hits[:-1], rows - heads, hits[:-1], heads)
    start = int(proof.argmax()) + 1
    early, late = hits[start - 1] / start, (hits[-1] - hits[start - 1]) / (rows - start)
    excess = (late - usual) * (rows - start)
    explained = early - usual < (late - usual) / 4 and hits[-1] - usual * rows > excess / 2
    return start if late > early and proof[start - 1] >= SURE and explained else None


def _swaps(changed: list[ColumnSample]) -> dict[str, Change]:
    """Pairs of changed columns, each of which is like what the other was."""

    def fits(one: ColumnSample, other: ColumnSample) -> bool:
        assert one.cells is not None
        crossed = ColumnSample.of(other.view, one.cells, other.vocabulary)
        unseen = [shares(seen.counts)[-2] * (seen.view.measure == "category") for seen in (crossed, one)]
        return max(crossed.distance, unseen[0]) < max(one.distance, unseen[1]) / 3

    found: dict[str, Change] = {}
    for one, other in combinations(changed, 2):
        if one.view.measure == other.view.measure and fits(one, other) and fits(other, one):
            for own, theirs in ((one, other), (other, one)):
                what = f"seems to have changed places with {quote(theirs.view.name)}: each is like what the other was"
                found.setdefault(own.view.name, Change("swapped", what, "Check the order of the file's columns"))
    return found
