"""What each aggregate is called, in the user's own names for tables and columns."""

from catleaf.core.settings.durations import in_words
from catleaf.temporal.related.aggregates import Aggregate
from catleaf.temporal.related.streams import Stream

_NAMES = {
    "count": "number of {events}{window}",
    "days": "{unit}s with {events}{window}",
    "since_last": "{unit}s since the last of {events}",
    "since_first": "{unit}s since the first of {events}",
    "gap": "usual {unit}s between {events}{window}",
    "overdue": "time since the last of {events}, over the usual gap",
    "rate": "share of {unit}s with {events}, since the first",
    "recent": "{unit}s with {events}{window}, over all so far",
    "sum": "sum of {value} in {events}{window}",
    "mean": "mean of {value} in {events}{window}",
    "highest": "highest {value} in {events}{window}",
    "lowest": "lowest {value} in {events}{window}",
    "blank": "share of {events} with no {value}{window}",
    "per_day": "{value} in {events} per {unit}, since the first",
    "trend": "mean of {value} in {events}{window}, less its mean so far",
    "distinct": "different {value} in {events}{window}",
    "share": "share of {events} with {value} = {level}{window}",
}


def name_of(aggregate: Aggregate, stream: Stream, dated: bool) -> str:
    length, latest, window = aggregate.window.length, aggregate.window.latest, ""
    if length:
        window = f", last {in_words(length, dated=dated).removeprefix('1 ')}"
    elif latest:
        window = ", last time" if latest == 1 else f", last {latest} times"
    value = aggregate.value and aggregate.value.name
    words = {"events": stream.name, "unit": stream.unit_name, "value": value, "level": aggregate.level}
    return _NAMES[aggregate.statistic].format(window=window, **words)
