"""Dates in the usual spellings. Whether 01/02 is January or February is left for the caller to say."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.tables.keys import without_markers
from catleaf.tables.table import as_mask
from catleaf.tables.text import TEXT

DATE = pa.timestamp("s")
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_NAME = (
    r"(?P<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?"
    r"(?:[ \x{202f}]?(?P<half>[ap])\.?m\.?)?"
    # The zone is passed over: the hour and the weekday that matter are the local ones.
    r" ?(?:z|utc|gmt)?(?:[+-]\d\d:?(?:\d\d)?)?)?"
)
_FORMS = [
    r"(?P<year>[12]\d{3})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    r"(?P<year>[12]\d{3})年(?P<month>\d\d?)月(?P<day>\d\d?)日",
    r"(?P<first>\d\d?)[-/.] ?(?P<next>\d\d?)[-/.] ?(?P<year>[12]\d{3})",
    r"(?P<first>\d\d?)/(?P<next>\d\d?)/(?P<year>\d\d)",
    # With dots or dashes and a short year, only full width tells a date from the version 1.2.10.
    r"(?P<first>\d\d)[-.](?P<next>\d\d)[-.](?P<year>\d\d)",
    rf"{_DAY}\.?[-/ ]?{_NAME},?[-/ ]?(?P<year>[12]\d{{3}}|\d\d)",
    rf"{_NAME}[-/ ]{_DAY},?[-/ ](?P<year>[12]\d{{3}}|\d\d)",
]
_FIELDS = ["year", "month", "day", "first", "next", "hour", "minute", "second"]


@dataclass
class DateSpellings:
    """A column's distinct texts, read day, month and year first. NaT where a reading is no date."""

    readings: dict[str, np.ndarray]
    present: np.ndarray
    dotted: bool
    index: pa.Array

    @classmethod
    def of(cls, cells: pa.Array) -> "DateSpellings":
        encoded = cells.dictionary_encode()
        texts = pc.ascii_lower(without_markers(encoded.dictionary))
        fields = _extract(texts)
        open_order = fields["first"] > 0
        readings = {
            order: _assemble(
                fields,
                np.where(open_order, fields[month], fields["month"]),
                np.where(open_order, fields[day], fields["day"]),
            )
            for order, day, month in (("dmy", "first", "next"), ("mdy", "next", "first"))
        }
        short = open_order & (fields["year"] < 100)
        year_first = _assemble(fields | {"year": fields["first"]}, fields["next"] * short, fields["year"])
        readings["ymd"] = np.where(open_order, year_first, readings["dmy"])
        dotted = pc.match_substring_regex(texts.filter(open_order), r"^\d+\.").true_count
        return cls(readings, as_mask(texts.is_valid()), 0 < dotted == open_order.sum(), encoded.indices)

    def fits(self, order: str) -> np.ndarray:
        return np.asarray(~np.isnat(self.readings[order]))

    @property
    def strangers(self) -> np.ndarray:
        return self.present & ~self.fits("dmy") & ~self.fits("mdy") & ~self.fits("ymd")

    @property
    def ambiguous(self) -> np.ndarray:
        return self.fits("dmy") & self.fits("mdy") & (self.readings["dmy"] != self.readings["mdy"])

    @property
    def proven_orders(self) -> set[str]:
        pairs = (("dmy", "mdy"), ("mdy", "dmy"))
        return {order for order, other in pairs if (self.fits(order) & ~self.fits(other)).any()}

    def closer_year_first(self, order: str) -> bool:
        """24-01-31 is a date either way, but read wrongly a column's dates scatter over decades."""
        if (self.present & ~self.fits("ymd")).any() or not self.present.any():
            return False
        own, other = (self.readings[one][self.present] for one in ("ymd", order))
        return bool(np.isnat(other).any() or 2 * np.ptp(own) < np.ptp(other))

    def per_row(self, mask: np.ndarray) -> pa.Array:
        return pa.array(mask).take(self.index)

    def values(self, order: str) -> pa.Array:
        return pa.array(self.readings[order], DATE, from_pandas=True).take(self.index)


def _extract(texts: pa.Array) -> dict[str, np.ndarray]:
    fields = {name: np.zeros(len(texts), np.int64) for name in [*_FIELDS, "am", "pm"]}
    unread = as_mask(pc.match_substring_regex(texts, r"\d"))
    for form in _FORMS:
        rows = np.flatnonzero(unread)
        if not len(rows):
            break
        found = pc.extract_regex(texts.take(rows), f"^{_WEEKDAY}{form}{_TIME}$")
        rows, found = rows[as_mask(found.is_valid())], found.drop_null()
        unread[rows] = False
        for field, part in zip(found.type, found.flatten(), strict=True):
            if field.name == "name":
                months = pc.index_in(pc.utf8_slice_codeunits(part, 0, 3), pa.array(_MONTHS, TEXT))
                fields["month"][rows] = months.to_numpy() + 1
            elif field.name == "half":
                fields["am"][rows], fields["pm"][rows] = (as_mask(pc.equal(part, half)) for half in "ap")
            else:
                fields[field.name][rows] = pc.ascii_lpad(part, 1, "0").cast(pa.int64()).to_numpy()
    return fields


def _assemble(fields: dict[str, np.ndarray], month: np.ndarray, day: np.ndarray) -> np.ndarray:
    year, hour = fields["year"], fields["hour"]
    # Short years follow POSIX: 69 is 1969 and 68 is 2068.
    year = year + np.where(year >= 100, 0, np.where(year < 69, 2000, 1900))
    hour = np.where(fields["am"] | fields["pm"], hour % 12 + 12 * fields["pm"], hour)
    months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1).astype("m8[D]")
    valid = (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
    valid &= (fields["hour"] <= 24) & (fields["minute"] < 60) & (fields["second"] <= 60)
    seconds = (hour * 60 + fields["minute"]) * 60 + fields["second"]
    return np.where(valid, days.astype("M8[s]") + seconds.astype("m8[s]"), np.datetime64("NaT", "s"))
