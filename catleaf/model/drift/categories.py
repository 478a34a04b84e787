"""What has happened to a column of categories."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.errors import listing, quote
from catleaf.model.drift.column_sample import LEAST_RISE, MIN_ROWS, REFIT, ColumnSample
from catleaf.model.drift.discretion import value_of
from catleaf.model.drift.evidence import SURE, rose, shares
from catleaf.model.drift.findings import Change, percent
from catleaf.model.drift.histograms import Levels
from catleaf.model.drift.profile import UNSEEN
from catleaf.prepare.unseen import twins_of

# A column with fewer new values than this is a closed list, where even one that is respelt is no accident.
_CLOSED = 0.001
_RESPELT = 0.01
# With more, it holds entities, whose rows may come in bursts.
_OPEN = 0.02
_RESTORE = "If they are the same, restore their case or leading zeros"


def category_change(column: ColumnSample) -> Change | None:
    return (_unseen(column) or _other_mix(column)) if column.present else None


def respelling(column: ColumnSample) -> str | None:
    """A note on known values in another spelling. Too few to be drift, they still get the wrong scores."""
    if column.view.measure != "category" or not column.counts[-2]:
        return None
    assert column.cells is not None and column.vocabulary is not None
    twins = twins_of(column.cells.filter(column.values == UNSEEN), column.vocabulary)
    return f"In {quote(column.name)}, {_about(column, *twins)}. {_RESTORE}." if twins else None


def unseen_as_usual(column: ColumnSample) -> bool:
    """Whether a column of entities has no more new ones than it should. A sorted file may have them all at its end."""
    histogram = column.view.histogram
    return isinstance(histogram, Levels) and histogram.novelty > _OPEN and not (_unseen(column) or respelling(column))


def _about(column: ColumnSample, new: str, known: str) -> str:
    twin = quote(known) if known in level_names(column) else value_of(1, quote(known))
    return f"values such as {_quoted(column, new)} are scored as unseen, though training had {twin}"


def _quoted(column: ColumnSample, value: str) -> str:
    assert column.cells is not None
    return value_of(pc.equal(column.cells, value).true_count, quote(value))


def level_names(column: ColumnSample) -> list[str]:
    assert isinstance(column.view.histogram, Levels) and column.vocabulary is not None
    return list(column.vocabulary.levels.take(np.array(column.view.histogram.codes, int)).to_pylist())


def _unseen(column: ColumnSample) -> Change | None:
    histogram, count = column.view.histogram, int(column.counts[-2])
    assert isinstance(histogram, Levels) and column.cells is not None and column.vocabulary is not None
    usual, known, share = histogram.novelty, column.known[:-1].sum(), count / column.present
    if not count or not (share > usual + LEAST_RISE / 2 or usual < _CLOSED):
        return None
    values = column.cells.filter(column.values == UNSEEN)
    # New entities grow commoner as a model ages.
    least = min(LEAST_RISE + usual, max((1 - usual) / 2, LEAST_RISE))
    many = rose(count, column.present, usual * known, known, least)
    if many and usual > _OPEN and column.swing:
        # One new customer's hundred rows are one piece of evidence.
        distinct = len(column.cells.drop_null().unique())
        many = rose(share * distinct, distinct, usual * known, known, least) or (distinct == 1 and share > usual + 0.9)
    if not many and not (usual < _CLOSED and share >= _RESPELT):
        return None
    if twins := twins_of(values, column.vocabulary):
        what = f"is spelt another way in {percent(share)} of its rows: {_about(column, *twins)}"
        return Change("spelling", what, _RESTORE)
    if not many:
        return None
    names = listing(level_names(column)[:2]) or value_of(1, listing(column.vocabulary.levels[:1].to_pylist()))
    expected = f"against an expected {percent(usual)}; training had {names} and others"
    new = _commonest(values)
    pile = new[0], pc.equal(values, new[0]).true_count / column.present, 0.0
    if len(new) == 1 and count == column.present >= MIN_ROWS:
        what = f"has gone constant: every row has {quote(new[0])}, which is scored as unseen"
        return Change("constant", what, "Check whether a default has taken the place of its values", pile=pile)
    examples = ", ".join(_quoted(column, value) for value in new)
    what = f"has unseen categories, such as {examples}, in {percent(share)} of its rows, {expected}"
    remedy = "If they are old ones under new names, map them back. If not, fit the model again"
    return Change("unseen", what, remedy, pile=pile)


def _commonest(values: pa.Array) -> list[str]:
    counted = values.value_counts()
    order = pc.array_sort_indices(counted.field("counts"), "descending")
    return list(counted.field("values").take(order[:2]).to_pylist())


def _other_mix(column: ColumnSample) -> Change | None:
    distance, proof = column.change
    if proof < SURE:
        return None
    before, now = shares(Levels.mix(column.known)), shares(Levels.mix(column.counts))
    up, down = int((now - before).argmax()), int((now - before).argmin())
    names = [*map(quote, level_names(column)), "the rarer values"]
    single = column.present and np.ptp(column.values[column.values != -1]) == 0 and column.counts[-2] == 0
    if single and column.is_clear(distance, proof, 2 * LEAST_RISE):
        assert column.cells is not None
        share = f"which {percent(before[up])} had in training" if up < len(names) - 1 else "which was rare in training"
        what = f"has gone constant: every row has {quote(column.cells.drop_null()[0])}, {share}"
        return Change("constant", what, "Check whether a default or a filter has taken the place of its other values")
    # Luck alone puts each level's share off by about this much.
    luck = np.sqrt(before * (1 - before) / (2 * np.pi * column.present)).sum()
    if not column.is_clear(distance - luck / 2, proof):
        return None
    moves = [f"{names[at]} from {percent(before[at])} to {percent(now[at])}" for at in (up, down)]
    undone = now.copy()
    undone[[up, down]] = now[[down, up]]
    if max(up, down) < len(names) - 1 and abs(undone - before).sum() / 2 < distance / 4 + luck:
        what = f"has two categories that seem to have changed places: {moves[0]} of its rows, and {moves[1]}"
        return Change("recoded", what, f"Check its coding. {REFIT}")
    return Change("mix", f"has another mix of categories: {moves[0]} of its rows, and {moves[1]}", REFIT)
