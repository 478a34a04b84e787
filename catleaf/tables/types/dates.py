"""Dates in the usual spellings. Whether 01/02 is January or February is left for the caller to say."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.graph import in_any_case
from catleaf.tables.table import as_mask
from catleaf.tables.text import TEXT, TextBytes
from catleaf.tables.types.keys import local_times, without_markers

DATE = pa.timestamp("s")
_NO_DATE = np.datetime64("NaT", "s")
_SAMPLE_ROWS = 10_000
# All the days of a year would pass for the months of 31 years.
_FEWEST_MONTHS, _MOST_MONTHS, _FILLED = 4, 27 * 12, 0.8
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_NAME = (
    r"(?P<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
POSIX_LAST_YEAR = 2068
# The years that databases store for "never" and "not known", and the texts that they and spreadsheets write for it.
PLACEHOLDER_YEARS = [1, 3000, 4712, 8888, 9998, 9999]
PLACEHOLDER_TEXT = (
    "(?:0+[-/.]0+[-/.]0+|1900-01-00|0?0[/.]0?1[/.]1900|0?1/0?0/1900)(?:[ tT][0:.]+[zZ]?)?"
    f"|-?{in_any_case(['infinity'])}"
)
YEAR = f"(?:[12][0-9]{{3}}|{'|'.join(f'{year:04}' for year in PLACEHOLDER_YEARS)})"
# The largest value of each field of a time and of its offset. A day may end at 24:00, and a minute on a leap second.
CLOCK_LIMITS = {"hour": 24, "minute": 59, "second": 60, "east": 23, "east_minutes": 59}
# Hours east of Greenwich. CST is the American one, BST the British and IST the Indian.
_ZONES: dict[str, float] = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2}
_ZONES |= {"eet": 2, "eest": 3, "sast": 2, "msk": 3, "ist": 5.5, "sgt": 8, "hkt": 8, "jst": 9, "kst": 9}
_ZONES |= {"awst": 8, "acst": 9.5, "acdt": 10.5, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13}
_ZONES |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_ZONES |= {"akst": -9, "akdt": -8, "hst": -10, "brt": -3}
_ZONE = (
    rf" ?(?P<zone>{'|'.join(_ZONES)})?(?:(?P<sign>[+-])(?P<east>\d\d?):?(?P<east_minutes>\d\d)?)?"
    # Go, JavaScript and Java name the zone once more.
    r"(?: [a-z]{3,4}| \([a-z ]+\)|\[[a-z_/]+\])??"
)
_HALF = r"(?:[ \x{202f}]?(?P<half>[ap])\.?m\.?)?"
# Oracle and DB2 put dots between hours and minutes.
_CLOCK = rf"(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?:[.,:]\d+)?)?{_HALF}{_ZONE}"
# SAS and web logs put a colon before the time.
_TIME = rf"(?:(?:[t:_-]|,? +(?:at |@ )?){_CLOCK})?"
_FORMS = [
    rf"(?P<year>{YEAR})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?){_TIME}",
    rf"(?P<year>{YEAR})年(?P<month>\d\d?)月(?P<day>\d\d?)日{_TIME}",
    rf"(?P<first>\d\d?)[-/.] ?(?P<next>\d\d?)[-/.] ?(?P<year>{YEAR}){_TIME}",
    rf"(?P<first>\d\d?)/(?P<next>\d\d?)/(?P<short>\d\d){_TIME}",
    # With dots or dashes and a short year, only full width tells a date from the version 1.2.10.
    rf"(?P<first>\d\d)[-.](?P<next>\d\d)[-.](?P<short>\d\d)(?:(?:t|,? +){_CLOCK})?",
    rf"{_DAY}\.?[-/ ]?{_NAME},?[-/ ]?(?:(?P<year>{YEAR})|(?P<short>\d\d)){_TIME}",
    rf"{_NAME}(?:[-/]| +){_DAY},?[-/ ](?:(?P<year>{YEAR})|(?P<short>\d\d)){_TIME}",
    rf"(?P<year>{YEAR})[-/ ]{_NAME}[-/ ]{_DAY}{_TIME}",
    # A month, which is read as its first day. Dec-11 could be a day, and 2011-12 a season.
    rf"{_NAME},?[-/ ]?(?P<year>{YEAR})",
    # Unix's date: Sat Jan 29 15:09:59 UTC 2022.
    rf"{_NAME} +{_DAY} {_CLOCK} (?P<year>{YEAR})",
    rf"(?P<year>{YEAR})(?P<month>\d\d)(?P<day>\d\d)"
    rf"[t ](?P<hour>\d\d):?(?P<minute>\d\d):?(?P<second>\d\d)(?:\.\d+)?{_ZONE}",
]
# The commonest spelling of the first form has each field in a fixed place, which spares the slow extraction.
_ISO = rf"^{YEAR}-\d\d-\d\d(?:[ t]\d\d:\d\d(?::\d\d)?)?$"
_ISO_PLACES = {
    "year": (0, 4),
    "month": (5, 7),
    "day": (8, 10),
    "hour": (11, 13),
    "minute": (14, 16),
    "second": (17, 19),
}
_FIELDS = ["year", "short", "month", "day", "first", "next", "hour", "minute", "second", "east", "east_minutes"]


@dataclass
class DateSpellings:
    """A column's distinct texts, read day, month and year first. NaT where a reading is no date."""

    readings: dict[str, np.ndarray]
    present: np.ndarray
    dotted: bool
    index: pa.Array
    short_years: np.ndarray
    # Minutes east of Greenwich, NaN where the text states no zone.
    offsets: np.ndarray

    @classmethod
    def of(cls, cells: pa.Array, last_year: int = POSIX_LAST_YEAR, short_months: bool = False) -> "DateSpellings":
        """Read the cells. With `short_months`, Jan-19 is January 2019, as a spreadsheet shows a month."""
        encoded = cells.dictionary_encode()
        texts = pc.ascii_lower(without_markers(encoded.dictionary))
        if short_months:
            texts = pc.replace_substring_regex(texts, rf"^{_NAME}[-/ ']?(\d\d)$", r"1-\1-\2")
        fields = _extract(texts)
        open_order, short = fields["first"] > 0, fields["has short"] > 0

        def in_full(years: np.ndarray) -> dict[str, np.ndarray]:
            return fields | {"year": np.where(short, last_year - (last_year - years) % 100, fields["year"])}

        first, second = fields["first"], fields["next"]
        readings = {"dmy": _assemble(in_full(fields["short"]), fields["month"] + second, fields["day"] + first)}
        readings["mdy"] = readings["ymd"] = readings["dmy"]
        if (second > 0).any():
            readings["mdy"] = _assemble(in_full(fields["short"]), fields["month"] + first, fields["day"] + second)
            year_first = _assemble(in_full(first), second * short, fields["short"])
            readings["ymd"] = np.where(second > 0, year_first, readings["dmy"])
        dotted = pc.match_substring_regex(texts.filter(open_order), r"^\d+\.").true_count
        placeholders = np.isin(fields["year"], PLACEHOLDER_YEARS)
        if (unread := np.isnat(readings["dmy"])).any():
            placeholders[unread] |= as_mask(pc.match_substring_regex(texts.filter(unread), f"^(?:{PLACEHOLDER_TEXT})$"))
        readings = {order: np.where(placeholders, _NO_DATE, dates) for order, dates in readings.items()}
        present = as_mask(texts.is_valid()) & ~placeholders
        offsets = np.where(present, _offsets(fields), np.nan)
        return cls(readings, present, 0 < dotted == open_order.sum(), encoded.indices, short & present, offsets)

    def fits(self, order: str) -> np.ndarray:
        return np.asarray(~np.isnat(self.readings[order]))

    @property
    def unparsed(self) -> np.ndarray:
        return self.present & ~self.fits("dmy") & ~self.fits("mdy") & ~self.fits("ymd")

    @property
    def ambiguous(self) -> np.ndarray:
        return self.fits("dmy") & self.fits("mdy") & (self.readings["dmy"] != self.readings["mdy"])

    @property
    def proven_orders(self) -> set[str]:
        pairs = (("dmy", "mdy"), ("mdy", "dmy"))
        return {order for order, other in pairs if (self.fits(order) & ~self.fits(other)).any()}

    @property
    def month_by_month(self) -> bool:
        """Whether the dates fill nearly every month of a few years. Days such as Jan-19, taken for months, do not."""
        months = np.unique(self.readings["dmy"][self.fits("dmy")].astype("M8[M]")).astype(int)
        return len(months) >= _FEWEST_MONTHS and np.ptp(months) < min(len(months) / _FILLED, _MOST_MONTHS)

    def closer_year_first(self, order: str) -> bool:
        """Whether the dates lie closer when read year first. Read wrongly, such as 24-01-31 scatter over decades."""
        if (self.present & ~self.fits("ymd")).any() or not self.present.any():
            return False
        year_first, other = (self.readings[reading][self.present] for reading in ("ymd", order))
        return bool(np.isnat(other).any() or 2 * np.ptp(year_first) < np.ptp(other))

    def per_row(self, mask: np.ndarray) -> pa.Array:
        return pa.array(mask).take(self.index)

    def usual_zone(self) -> str:
        """The offset that most of the texts state, such as +01:00, or nothing."""
        offsets, counts = np.unique(self.offsets[~np.isnan(self.offsets)], return_counts=True)
        if not len(offsets):
            return ""
        minutes = int(offsets[counts.argmax()])
        return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"

    def values(self, order: str, zone: str | None) -> pa.Array:
        """The dates as clocks in `zone` show them. A text that states no zone is taken to be in that one."""
        dates, stated = self.readings[order], ~np.isnan(self.offsets)
        values = pa.array(dates, DATE, from_pandas=True)
        if zone and stated.any():
            instants = dates - np.nan_to_num(self.offsets).astype("m8[m]")
            moved = local_times(pa.array(instants, DATE, from_pandas=True).cast(pa.timestamp("s", zone)))
            values = pc.if_else(stated, moved, values)
        return values.take(self.index)


def without_placeholders(dates: pa.Array) -> pa.Array:
    """Blanks stored dates such as 9999-12-31. In another zone, that may fall in 10000, and year 1 in year 0."""
    ends = pc.min_max(dates)
    years = pc.year(pa.array([ends["min"], ends["max"]], dates.type)).fill_null(POSIX_LAST_YEAR)
    if years[0].as_py() > 1 and years[1].as_py() < 3000:
        return dates
    unreal = np.isin(pc.year(dates).fill_null(POSIX_LAST_YEAR).to_numpy(), [0, 10_000, *PLACEHOLDER_YEARS])
    return pc.if_else(unreal, None, dates)


def century_around(dates: pa.Array) -> int:
    """The last of the hundred years in whose middle these dates lie."""
    known = dates[:: len(dates) // _SAMPLE_ROWS + 1].drop_null()
    return int(np.median(pc.year(known).unique().to_numpy())) + 50 if len(known) else POSIX_LAST_YEAR


def _extract(texts: pa.Array) -> dict[str, np.ndarray]:
    fields = {name: np.zeros(len(texts), np.int64) for name in [*_FIELDS, "am", "pm", "has short", "sign"]}
    fields["zone"] = np.full(len(texts), np.nan)
    if (iso := as_mask(pc.match_substring_regex(texts, _ISO))).any():
        digits = TextBytes(pc.ascii_rpad(texts.filter(iso), 19, "0")).all.reshape(-1, 19) - ord("0")
        for name, (start, end) in _ISO_PLACES.items():
            fields[name][iso] = digits[:, start:end] @ 10 ** np.arange(end - start)[::-1]
    unread = as_mask(pc.match_substring_regex(texts, r"\d")) & ~iso
    for form in _FORMS:
        # Matching is many times quicker than extracting.
        pattern, rows = rf"^\[?{_WEEKDAY}{form}\]?$", np.flatnonzero(unread)
        rows = rows[as_mask(pc.match_substring_regex(texts.take(rows), pattern))] if len(rows) else rows
        if not len(rows):
            continue
        unread[rows] = False
        found = pc.extract_regex(texts.take(rows), pattern)
        fields["day"][rows] = "<day>" not in form and "<first>" not in form
        for field, part in zip(found.type, found.flatten(), strict=True):
            if len(TextBytes(part).all):
                for name, values in _numbered(field.name, part).items():
                    fields[name][rows] = values
    return fields


def _numbered(name: str, part: pa.Array) -> dict[str, np.ndarray]:
    if name == "name":
        return {"month": pc.index_in(pc.utf8_slice_codeunits(part, 0, 3), pa.array(MONTHS, TEXT)).to_numpy() + 1}
    if name == "half":
        return {f"{half}m": as_mask(pc.equal(part, half)) for half in "ap"}
    if name == "sign":
        return {name: as_mask(pc.equal(part, "+")).astype(int) - as_mask(pc.equal(part, "-"))}
    if name == "zone":
        hours = pa.array(list(_ZONES.values()), pa.float64()).take(pc.index_in(part, pa.array(list(_ZONES), TEXT)))
        return {name: hours.to_numpy(zero_copy_only=False)}
    numbers = {name: pc.ascii_lpad(part, 1, "0").cast(pa.int64()).to_numpy()}
    return numbers | ({"has short": TextBytes(part).lengths} if name == "short" else {})


def _offsets(fields: dict[str, np.ndarray]) -> np.ndarray:
    stated = fields["sign"] * (60 * fields["east"] + fields["east_minutes"])
    return np.where(fields["sign"] != 0, stated, 60 * fields["zone"])


def _assemble(fields: dict[str, np.ndarray], month: np.ndarray, day: np.ndarray) -> np.ndarray:
    year, hour = fields["year"], fields["hour"]
    hour = np.where(fields["am"] | fields["pm"], hour % 12 + 12 * fields["pm"], hour)
    months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1).astype("m8[D]")
    valid = (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
    for name, limit in CLOCK_LIMITS.items():
        valid &= fields[name] <= limit
    seconds = (hour * 60 + fields["minute"]) * 60 + fields["second"]
    return np.where(valid, days.astype("M8[s]") + seconds.astype("m8[s]"), _NO_DATE)
