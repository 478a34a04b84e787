"""What has happened to a column of categories."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.errors import listing, quote
from catleaf.model.drift.column_sample import MIN_ROWS, REFIT, STRAYS, ColumnSample
from catleaf.model.drift.evidence import SURE, rose, shares
from catleaf.model.drift.findings import Change, percent
from catleaf.model.drift.histograms import Levels
from catleaf.model.drift.profile import UNSEEN
from catleaf.prepare.unseen import about_twins, twins_of

# A column with fewer new values than this is a closed list, where even one that is respelt is no accident.
_CLOSED = 0.001
_RESPELT = 0.01
# With more, it holds entities, whose rows may come in bursts.
_OPEN = 0.02


def category_change(seen: ColumnSample) -> Change | None:
    return (_unseen(seen) or _other_mix(seen)) if seen.present else None


def respelling(seen: ColumnSample) -> str | None:
    """Too few to be drift, such values still get the wrong scores."""
    if seen.view.measure != "category" or not seen.counts[-2]:
        return None
    assert seen.cells is not None and seen.vocabulary is not None
    twins = twins_of(seen.cells.filter(seen.values == UNSEEN), seen.vocabulary)
    return f"In {quote(seen.view.name)}, {about_twins(*twins)}" if twins else None


def level_names(seen: ColumnSample) -> list[str]:
    assert isinstance(seen.view.tally, Levels) and seen.vocabulary is not None
    return list(seen.vocabulary.levels.take(np.array(seen.view.tally.codes, int)).to_pylist())


def _unseen(seen: ColumnSample) -> Change | None:
    tally, count = seen.view.tally, int(seen.counts[-2])
    assert isinstance(tally, Levels) and seen.cells is not None and seen.vocabulary is not None
    usual, known, share = tally.novelty, seen.known[:-1].sum(), count / seen.present
    if not count or not (share > usual + STRAYS / 2 or usual < _CLOSED):
        return None
    values = seen.cells.filter(seen.values == UNSEEN)
    # New entities grow commoner as a model ages.
    least = min(STRAYS + usual, max((1 - usual) / 2, STRAYS))
    many = rose(count, seen.present, usual * known, known, least)
    if many and usual > _OPEN and seen.swing:
        # One new customer's hundred rows are one piece of evidence.
        distinct = len(seen.cells.drop_null().unique())
        many = rose(share * distinct, distinct, usual * known, known, least) or (distinct == 1 and share > usual + 0.9)
    if not many and not (usual < _CLOSED and share >= _RESPELT):
        return None
    if twins := twins_of(values, seen.vocabulary):
        what = (
            f"is spelt another way in {percent(share)} of its rows: values such as {quote(twins[0])} are scored as "
            f"unseen, though training had {quote(twins[1])}"
        )
        return Change("spelling", what, "If they are the same, restore their case or leading zeros")
    if not many:
        return None
    names = level_names(seen)[:2] or seen.vocabulary.levels[:1].to_pylist()
    expected = f"against an expected {percent(usual)}; training had {listing(names)} and others"
    if len(new := _commonest(values)) == 1 and count == seen.present >= MIN_ROWS:
        what = f"has gone constant: every row has {quote(new[0])}, which is scored as unseen"
        return Change("constant", what, "Check whether a default has taken the place of its values")
    what = f"has unseen categories, such as {listing(new)}, in {percent(share)} of its rows, {expected}"
    return Change("unseen", what, "If they are old ones under new names, map them back. If not, fit the model again")


def _commonest(values: pa.Array) -> list[str]:
    counted = values.value_counts()
    order = pc.array_sort_indices(counted.field("counts"), "descending")
    return list(counted.field("values").take(order[:2]).to_pylist())


def _other_mix(seen: ColumnSample) -> Change | None:
    distance, proof = seen.change
    if proof < SURE:
        return None
    before, now = shares(Levels.mix(seen.known)), shares(Levels.mix(seen.counts))
    up, down = int((now - before).argmax()), int((now - before).argmin())
    names = [*map(quote, level_names(seen)), "the rarer values"]
    single = seen.present and np.ptp(seen.values[seen.values != -1]) == 0 and seen.counts[-2] == 0
    if single and seen.is_clear(distance, proof, 2 * STRAYS):
        assert seen.cells is not None
        share = f"which {percent(before[up])} had in training" if up < len(names) - 1 else "which was rare in training"
        what = f"has gone constant: every row has {quote(seen.cells.drop_null()[0])}, {share}"
        return Change("constant", what, "Check whether a default or a filter has taken the place of its other values")
    # Luck alone puts each level's share off by about this much.
    luck = np.sqrt(before * (1 - before) / (2 * np.pi * seen.present)).sum()
    if not seen.is_clear(distance - luck / 2, proof):
        return None
    moves = [f"{names[at]} from {percent(before[at])} to {percent(now[at])}" for at in (up, down)]
    undone = now.copy()
    undone[[up, down]] = now[[down, up]]
    if max(up, down) < len(names) - 1 and abs(undone - before).sum() / 2 < distance / 4 + luck:
        what = f"has two categories that seem to have changed places: {moves[0]} of its rows, and {moves[1]}"
        return Change("recoded", what, f"Check its coding. {REFIT}")
    return Change("mix", f"has another mix of categories: {moves[0]} of its rows, and {moves[1]}", REFIT)
