"""How one value of a parameter is read and checked."""

import codecs
import re
import zoneinfo
from datetime import date
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from catleaf.core.errors import listing
from catleaf.core.imports import files_of


def _as_text(value: Any) -> Any:
    """Turn a name back into text. YAML reads the column 2024 as a number and the label true as a boolean."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def as_list(value: Any) -> Any:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def date_as_text(value: Any) -> Any:
    """YAML reads 2024-01-31 as a date."""
    return value.isoformat() if isinstance(value, date) else value


def _no_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError("should name a text encoding, such as utf-8, cp1252 or shift_jis") from None
    return codecs.lookup(name).name


def one_character(text: str) -> str:
    text = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(text.encode()) != 1 or text in '"\r\n':
        raise ValueError("should be one ASCII character, 'tab' or 'space'")
    return text


def known_zone(name: str) -> str:
    if not re.fullmatch(r"UTC|[+-](0\d|1[0-4]):[0-5]\d", name):
        try:
            zoneinfo.ZoneInfo(name)
        except (KeyError, OSError, ValueError):
            raise ValueError("should be a time zone, such as UTC, Europe/Berlin or +05:30") from None
    return name


def _unquoted(value: Any) -> Any:
    """Read "0.5" as a number, as pydantic does where no word is allowed beside it."""
    return float(value) if isinstance(value, str) and re.fullmatch(r"\d*\.?\d+", value) else value


def checked_smoothing(value: Any) -> Any:
    value = _unquoted(value)
    if value != "auto" and not (type(value) in (int, float) and 0 <= value < float("inf")):
        raise ValueError("should be 'auto' or a number of rows, 0 or more")
    return value


def checked_refit(value: Any) -> Any:
    if value != "auto" and not isinstance(value, bool):
        raise ValueError("should be true, false or 'auto'")
    return value


def checked_outcome(text: str) -> str:
    if not re.fullmatch(r"(any|none|count)(:.*\S.*)?|(sum|mean):.*\S.*", text, re.DOTALL):
        raise ValueError("should be any, none, count, sum:COLUMN or mean:COLUMN")
    return text


def checked_learner(name: str) -> str:
    if name not in (known := files_of("catleaf.learners")):
        raise ValueError(f"should be one of {listing(known)}")
    return name


def checked_device(value: str) -> str:
    if not re.fullmatch(r"cpu|cuda(:\d+)?", value):
        raise ValueError("should be 'cpu', 'cuda' or 'cuda:N'")
    return value


def checked_memory(value: Any) -> str:
    """Accept what Dask does: 3GB, 3g, 3 GiB, a number of bytes, a share of the memory, 0 for no limit, or auto."""
    found = re.fullmatch(r"((?:\d+\.?\d*|\.\d+)(?:e\+?\d\d?)?) *([kmgtp]i?)?(b)?", str(value), re.IGNORECASE)
    if found:
        number, multiple, in_bytes = float(found[1]), found[2], found[3]
        # A bare 4 is meant as gigabytes, but Dask would allow a worker four bytes.
        if (number > 0 if multiple else number >= 1e6) or (number <= 1 and not multiple and not in_bytes):
            return str(value)
    if value != "auto":
        raise ValueError("should be an amount such as 3GB or 500MB, a share such as 0.25, or auto")
    return "auto"


Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[list[Text], BeforeValidator(as_list)]
Key = Annotated[list[Text], Field(min_length=1), BeforeValidator(as_list)]
Keys = Annotated[list[Key], BeforeValidator(as_list)]
Whole = Annotated[int, BeforeValidator(_no_boolean)]
Real = Annotated[float, BeforeValidator(_no_boolean)]
Count = Annotated[int, Field(ge=1, lt=2**31), BeforeValidator(_no_boolean)]
Seed = Annotated[int, Field(ge=0, lt=2**31), BeforeValidator(_no_boolean)]
Share = Annotated[float, Field(gt=0, le=1), BeforeValidator(_no_boolean)]
Amount = Annotated[float, Field(ge=0, le=1e30), BeforeValidator(_no_boolean)]
