"""Taking in a user's events, and saying when they would make a history mislead."""

import numpy as np

from catleaf.core.errors import CatleafError, plural, quote, warn
from catleaf.tables.table import Table, match
from catleaf.tasks import Target
from catleaf.temporal.events import Events
from catleaf.temporal.state import History

_TELLING_ROWS = 100
_OUTLYING_SHARE = 0.01
# A silence of so many times the training log's longest means that events are missing, or that a time is mistyped.
_STALE_PAUSES, _OUTLYING_PAUSES = 2, 50


def told(history: History, log: Table, labels: Target) -> History:
    """Add a log's events to the history, and their outcomes if it has the target."""
    source = log.origin.name
    events = history.events(log, labels.read(log) if match(labels.target, log.names, source) else None)
    if timeless := int(np.isnan(events.time).sum()):
        warn(f"{source}: {quote(history.time)} is empty in {plural(timeless, 'row')}, which the history leaves out.")
    known = ~np.isnan(events.outcome)
    overdue = ~known & (events.time < events.time[known].max(initial=-np.inf))
    if overdue.sum() >= _TELLING_ROWS and np.ptp(events.outcome[known]) == 0:
        warn(
            f"{source} has one outcome only, and {overdue.sum():,} earlier rows with none, so its outcomes would "
            f"skew every rate and are not used. If a blank means another outcome, fill in {quote(labels.target)}."
        )
        events = history.events(log)
    for track in history.tracks if history.recent and len(events) >= _TELLING_ROWS else []:
        assert history.recent
        if (
            len(track.keys) == 1
            and not np.isin(track.hashes(events), np.append(track.levels, track.hashes(history.recent))).any()
        ):
            column = quote(history.keys[track.keys[0]])
            warn(f"{source}: the model knows none of its values of {column}. Check their spelling.")
    return history.with_events(events)


def learnt(history: History, events: Events) -> History:
    """Add events to the history for good."""
    grown = history.with_events(events)
    assert grown.recent is not None
    labelled = grown.recent.time[~np.isnan(grown.recent.outcome)]
    require_no_outlying_times(labelled, history.time, history.clock.dated, _OUTLYING_PAUSES * history.pause)
    return grown.folded()


def require_no_outlying_times(times: np.ndarray, column: str, dated: bool, usual: float) -> None:
    """Refuse a few times far beyond the rest. One mistyped year would age every other event out of its windows."""
    times = times[~np.isnan(times)]
    if len(times) < _TELLING_ROWS:
        return
    low, high = np.quantile(times, [_OUTLYING_SHARE, 1 - _OUTLYING_SHARE], method="nearest")
    latest = np.sort(times[times >= high])
    if len(jumps := np.flatnonzero(np.diff(latest) > max(high - low, usual))):
        last, outliers = latest[jumps[0]], latest[jumps[0] + 1 :]
        raise CatleafError(
            f"{quote(column)} runs to {_shown(last, dated)}, and then has {plural(len(outliers), 'row')} at "
            f"{_shown(outliers[0], dated)} or later. The others would all leave their windows. Correct or remove it."
        )


def warn_of_gaps(history: History, rows: Events, source: str) -> None:
    """Warn if rows that are about to be scored have no time, are too old, or come after missing events."""
    clock, until, recent = history.clock, history.until, history.recent
    if timeless := int(np.isnan(rows.time).sum()):
        warn(f"{source}: {quote(history.time)} is empty in {plural(timeless, 'row')}, which so get no history.")
    if until is None or recent is None or timeless == len(rows):
        return
    if old := int((rows.time < until).sum()):
        warn(
            f"{source}: the model's history runs to {_shown(until, clock.dated)}, and that is after "
            f"{plural(old, 'row')} here. Those get part of their history or none. Score them with an earlier model."
        )
    first, due = np.nanmin(rows.time), np.nanmax(rows.time) - clock.delay
    times = np.concatenate([[until], np.sort(recent.time[(recent.time > until) & (recent.time < first)]), [first]])
    silence = times[np.diff(times).argmax() :][:2]
    known = np.nanmax(np.concatenate([events.time[~np.isnan(events.outcome)] for events in (recent, rows)]))
    if silence[1] - silence[0] > _STALE_PAUSES * history.pause:
        lack, ends = "no events between {} and {}", silence
    elif due - known > max(_STALE_PAUSES * history.pause, clock.outcome_horizons[0]):
        lack, ends = "outcomes up to {}, though the last row could know them up to {}", np.array([known, due])
    else:
        return
    warn(
        f"{source}: the history is stale. It has {lack.format(*(_shown(end, clock.dated) for end in ends))}. "
        f"Give the rest, with outcomes under {quote(history.target)}, as --history or to `catleaf update`."
    )


def _shown(time: float, dated: bool) -> str:
    return str(np.datetime64(int(time), "s")).replace("T", " ") if dated else f"{time:,.10g}"
