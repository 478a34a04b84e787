"""New rows beside a model's training rows, as text and as a page."""

import textwrap

from catleaf.core.errors import listing, plural
from catleaf.evaluate.report.page import render
from catleaf.evaluate.report.text_table import plain_table, printable
from catleaf.model.drift.column_sample import MIN_ROWS
from catleaf.model.drift.findings import Compared, Drift
from catleaf.model.drift.histograms import CROWD

_WIDTH, _CELL = 110, 36
_MOST_LISTED = 25
# In the library: the messages that are printed, and the columns in a notebook's table.
_TOLD, _IN_A_CARD = 3, 8
_DISTANCE = "A distance runs from 0, for the same distribution, to 1. Few rows give some by luck."


def verdict(drift: Drift) -> str:
    named = sum(finding.column is not None for finding in drift.findings)
    changed = [plural(named, "column")] * bool(named) + ["the scores"] * (len(drift.findings) > named)
    if not drift.rows:
        return "There are no rows, so nothing was compared."
    if not changed and drift.rows < MIN_ROWS:
        return "No drift was found, but the rows are too few to rule it out."
    if not changed:
        return f"No drift was found in {plural(len(drift.columns), 'column')} or in the scores."
    broken = [finding.column for finding in drift.findings if finding.broken]
    stop = f" The values of {listing(broken)} seem to be wrong, so `catleaf predict` would stop." * bool(broken)
    return f"Drift was found in {' and in '.join(changed)}.{stop}"


def _level(drift: Drift) -> str:
    return "alarm" if drift.broken else "notice" if drift.drifted or drift.notes or drift.rows < MIN_ROWS else "clear"


def caveats(drift: Drift) -> list[str]:
    lines = []
    if drift.sampled < drift.rows:
        lines.append(f"An even sample of {drift.sampled:,} of them was compared.")
    if 0 < drift.rows < MIN_ROWS:
        lines.append(f"With under {MIN_ROWS} rows, only values that training hardly had can count as drift.")
    if drift.time_has_moved:
        lines.append("They may be of another time, so each column may move as far as it did during training.")
    return lines


def as_text(drift: Drift, source: str) -> str:
    kinds = _kinds(drift)
    head = " ".join([f"{source} has {plural(drift.rows, 'row')}.", *caveats(drift), verdict(drift)])
    messages = [finding.message for finding in drift.findings] + drift.notes
    listed = [column for at, column in enumerate(drift.columns) if at < _MOST_LISTED or column.name in kinds]
    rows = [["column", "reliance", "distance", "drift", "training", "now"]]
    rows += [_cells(column, kinds.get(column.name, "")) for column in listed]
    rows += [_cells(score, kinds.get(None, "")) for score in drift.scores]
    more = len(drift.columns) - len(listed)
    foot = f"{plural(more, 'more column')} did not drift; --json and --report have all. " * bool(more) + _DISTANCE
    if not drift.rows:
        return _wrapped(head) + "\n"
    parts = [
        _wrapped(head),
        "\n".join(_wrapped(message, "- ") for message in messages),
        plain_table(rows),
        _wrapped(foot),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def as_page(drift: Drift, source: str, model: str) -> str:
    words = {"verdict": verdict(drift), "caveats": caveats(drift), "on_distance": _DISTANCE, "level": _level(drift)}
    facts = {"drift": drift, "kinds": _kinds(drift), "source": source, "model": model}
    return render("drift.html", **facts, **words, crowd=CROWD)


def in_brief(drift: Drift) -> str:
    messages = [finding.message for finding in drift.findings] + drift.notes
    lines = [_wrapped(f"{verdict(drift)} {_about(drift)}"), *(_wrapped(message, "- ") for message in messages[:_TOLD])]
    if more := len(messages[_TOLD:]):
        lines.append(f"- and {more} more, in .findings" + " and .notes" * bool(drift.notes))
    return "\n".join(lines)


def as_card(drift: Drift) -> str:
    """A small table: the columns that drifted, then those that the model relies on most, then the scores."""
    kinds = _kinds(drift)
    columns = sorted(drift.columns, key=lambda column: column.name not in kinds)[:_IN_A_CARD]
    listed = [(column, kinds.get(column.name, "")) for column in columns]
    listed += [(score, kinds.get(None, "")) for score in sorted(drift.scores, key=lambda score: -score.distance)[:1]]
    more = len(drift.columns) - len(columns)
    return render(
        "drift_card.html",
        verdict=verdict(drift),
        about=_about(drift),
        level=_level(drift),
        listed=listed * (drift.rows >= CROWD),
        foot=f"{plural(more, 'more column')} in .columns. " * bool(more) + _DISTANCE,
        messages=drift.for_a_page,
    )


def _about(drift: Drift) -> str:
    return " ".join([f"X has {plural(drift.rows, 'row')}.", *caveats(drift)]) * bool(drift.rows)


def _kinds(drift: Drift) -> dict[str | None, str]:
    return {finding.column: finding.kind for finding in drift.findings}


def _cells(column: Compared, kind: str) -> list[str]:
    reliance = "" if column.reliance is None else f"{column.reliance:.1%}"
    cells = [column.name, reliance, f"{column.distance:.2f}", kind, column.before, column.now]
    return [cell if len(cell) <= _CELL else f"{cell[: _CELL - 1]}…" for cell in cells]


def _wrapped(text: str, mark: str = "") -> str:
    indent = " " * len(mark)
    return textwrap.fill(printable(text), _WIDTH, initial_indent=mark, subsequent_indent=indent, break_on_hyphens=False)
