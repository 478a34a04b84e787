"""Dates that are rewritten, columns that are written with a later date, and links to later rows."""

from collections.abc import Iterator

import numpy as np

from catleaf.core.chance import beyond_chance, binomial_surprise, normal_surprise
from catleaf.core.column_names import named_like_rewritten
from catleaf.core.errors import quote
from catleaf.core.settings.durations import DAY
from catleaf.database.frame import Link
from catleaf.database.linked import Database
from catleaf.database.times import ends, period_start
from catleaf.leaks.overwritten.curves import correlations_at_one_age, ranked
from catleaf.leaks.overwritten.sample import MIN_LEVEL_ROWS, Children, Sample, levels_of
from catleaf.prepare.vocabulary import numbers_of

_MOST = 0.8
_TRACKING = 0.3
_LATEST_ROWS = 20
_PERIODS, _CROWDED = (10, 40), 2.0
_SWITCHES_LEFT = 0.25


def leads_to_later_rows(database: Database, table: str, link: Link) -> bool:
    """Whether a link was filled in when the row that it leads to came about.

    A booking names its flight in advance, but then every booking has one, and no flight names its booking.
    """
    frame, known = database[table], database.known(table)
    if known is None or not database[link.table].layout.is_timed or link.gives_time:
        return False
    links_back = any(other.table == table for other in database[link.table].layout.links)
    if not links_back and frame.columns[link.columns[0]].null_count < (1 - _MOST) * len(frame):
        return False
    rows = np.flatnonzero((parents := database.parent_rows(table, link)) >= 0)
    is_later = np.asarray(database.happened(link.table))[parents[rows]] > known[rows]
    return len(rows) >= MIN_LEVEL_ROWS and bool(is_later.mean() > 0.5)


def rewritten_dates(rows: Sample, parents: Sample, end: float) -> Iterator[tuple[str, str]]:
    """The dates that move on. One that is written once is safe, as it is hidden until it has passed."""
    for name, date in rows.dates.items():
        if np.sum(date > rows.start) < MIN_LEVEL_ROWS:
            continue
        for children in parents.children:
            if _follows(parents, name, children):
                yield name, f"the date keeps up with the latest of its rows in {quote(children.frame.name)}"
        if _crowds_at_the_end(date, rows.start, end):
            yield name, "the dates of old rows crowd at the end of the data"
        if named_like_rewritten(name) and np.mean(date[~np.isnan(date)] > rows.start[~np.isnan(date)]) > 0.1:
            yield name, "the date is named as the latest of several, and lies after its row's time"


def _follows(sample: Sample, name: str, children: Children) -> bool:
    date = ends(sample.dates[name], sample.frame.layout.grains[name])
    first, last = (children.at(one, children.time, len(sample)) for one in (children.is_first, children.is_last))
    used = (last > first) & ~np.isnan(date)
    if used.sum() < _LATEST_ROWS or np.mean((date > (first + last) / 2)[used]) < _MOST:
        return False
    is_the_last = (sample.dates[name] <= last) & (date >= period_start(last, children.grain))
    if is_the_last[used].mean() > _MOST:
        return True
    # The date of leaving follows the last event too, but those who are still active have none.
    if np.isnan(date[np.argsort(-last)[:_LATEST_ROWS]]).mean() > 1 - _MOST:
        return False
    lags = [ranked((times - sample.start)[used])[:, None] for times in (date, last)]
    tracking = correlations_at_one_age(lags[0], lags[1], sample.age[used]).item()
    return tracking > _TRACKING and beyond_chance(normal_surprise(tracking, used.sum() ** -0.5))


def _crowds_at_the_end(date: np.ndarray, start: np.ndarray, end: float) -> bool:
    """Whether far more of the older rows have their date in the last period than in any of those near it."""
    middle = np.median(start)
    for periods in _PERIODS if end > middle else ():
        period = np.floor((end - date[start <= middle]) / (end - middle) * periods)
        # The last period takes in the one after it, since a dump is made a little after its last event.
        last = int(np.sum((period == 0) | (period == -1)))
        other = max(int(np.sum((period == at) | (period == at + 1))) for at in (-3, *range(1, periods - 1)))
        if last > _CROWDED * other and beyond_chance(binomial_surprise(last, last + other, 0.5)):
            return True
    return False


def filled_with_later_dates(sample: Sample, end: float) -> Iterator[tuple[str, str]]:
    """The columns that tell whether a later date is filled, as a reason for a return does."""
    for name, date in sample.dates.items():
        filled = ~np.isnan(date)
        lags, switches = (date - sample.start)[filled], np.count_nonzero(np.diff(filled))
        # Two fields that were brought in together switch from blank to filled just once.
        if switches < 2 * MIN_LEVEL_ROWS or np.mean(lags > 0) < 0.5 or _is_planned(sample, date, end):
            continue
        too_young = end - sample.start < np.median(lags)
        for column in sample.columns:
            levels = levels_of(sample.frame, column, sample.rows)
            if not sample.frame.is_category(column):
                levels[numbers_of(sample.frame.columns[column].take(sample.rows)) == 0] = levels.max() + 1
            if np.count_nonzero(np.diff(filled[np.argsort(levels, kind="stable")])) > _SWITCHES_LEFT * switches:
                continue
            # Only parcels are shipped, but a new order is known to be a parcel while its date is still blank.
            promised = (np.bincount(levels, filled) > np.bincount(levels) / 2)[levels] & too_young
            if np.sum(promised & ~filled) <= np.sum(promised) / 3:
                yield column, f"each tells whether the later date {quote(name)} is filled"


def _is_planned(sample: Sample, date: np.ndarray, end: float) -> bool:
    """Whether dates were set in advance, as a trial's end is: many lie ahead, or some do and the terms are fixed."""
    filled = ~np.isnan(date)
    ahead = np.mean(date[filled] > end)
    lags = (date - sample.start)[filled] / (DAY if sample.dated else 1)
    terms = np.sort(np.unique(np.round(lags), return_counts=True)[1])
    return bool(ahead > 1 - _MOST or (ahead > 0 and terms[-3:].sum() > _MOST * filled.sum()))
