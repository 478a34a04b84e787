"""Lengths of time, as users write them and as we say them."""

import re
from datetime import timedelta
from typing import Any

MINUTE, HOUR, DAY = 60, 3600, 86400
_UNITS = {
    "s(?:ec(?:ond)?s?)?": 1,
    "min(?:ute)?s?": MINUTE,
    "h(?:(?:ou)?rs?)?": HOUR,
    "d(?:ays?)?": DAY,
    "w(?:eeks?)?": 7 * DAY,
    "mo(?:nth)?s?": 30 * DAY,
}
_AMOUNT = r"(\d{1,12}(?:\.\d+)?) *"
_WORDS = {"day": DAY, "hour": HOUR, "minute": MINUTE, "second": 1}


def checked_duration(value: Any) -> str:
    text = f"{value.total_seconds():f}s" if isinstance(value, timedelta) else str(value).strip().lower()
    if not re.fullmatch(f"{_AMOUNT}(?:{'|'.join(_UNITS)})?", text):
        raise ValueError("should be a length of time such as 30s, 15min, 12h, 7d, 2w or 6mo")
    return text


def read_duration(text: str) -> tuple[float, bool]:
    """Parse a duration into seconds and True, or a bare number into the time column's own units and False."""
    for unit, seconds in _UNITS.items():
        if match := re.fullmatch(_AMOUNT + unit, text):
            return float(match[1]) * seconds, True
    return float(text), False


def checked_activity(value: Any) -> str:
    """A length of time, which may follow a table's name and a colon."""
    table, colon, length = value.rpartition(":") if isinstance(value, str) else ("", "", value)
    return f"{table}{colon}{checked_duration(length)}"


def in_whole_months(text: str | None) -> bool:
    return bool(re.match(r"\d+ *mo", text or ""))


def in_words(*lengths: float, dated: bool) -> str:
    """Put lengths into words, such as "7 days" or "7 to 14 days", in the largest unit that keeps each whole."""
    units = _WORDS if dated else {"period": 1}
    word, size = next(
        (pair for pair in units.items() if all(length % pair[1] == 0 for length in lengths)),
        min(units.items(), key=lambda pair: pair[1]),
    )
    return f"{' to '.join(f'{length / size:,.10g}' for length in lengths)} {word}{'' if lengths[-1] == size else 's'}"


def span_in_words(span: float, dated: bool) -> str:
    """Put a log's span into words, in whole days if it has any."""
    return in_words(span - span % DAY if dated and span > DAY else span, dated=dated)
