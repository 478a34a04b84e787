"""The names of the months in any language that is official somewhere, from Unicode's data in Babel."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from functools import cache

# Twelve months, each in full and cut short.
_MOST_WORDS = 24
_SHORTEST = 3
_OFFICIAL = ("official", "de_facto_official")


def month_numbers(words: Collection[str]) -> dict[str, int]:
    """Number the words from 1 to 12, in the first language in which all are months. Empty if there is none.

    One language must serve for all, since listopad is October in Croatian and November in Polish.
    """
    for language in _languages() if 0 < len(words) <= _MOST_WORDS else []:
        numbers = {word: _month(_plain(word), language) for word in words}
        if all(numbers.values()):
            return numbers
    return {}


def _month(word: str, language: str) -> int:
    """The month that a word names, begins, or is made of as Mrz is of März. 0 unless there is just one."""
    letters = list(map(re.escape, word))
    shortened = [f"{''.join(letters)}.*", f"{'.*'.join(letters)}.*"] * (len(word) >= _SHORTEST)
    for pattern in ("".join(letters), *shortened):
        if months := {month for name, month in _names(language).items() if re.fullmatch(pattern, name)}:
            return months.pop() if len(months) == 1 else 0
    return 0


@cache
def _languages() -> list[str]:
    """Those of most countries come first, as each takes time to load."""
    from babel import core, localedata

    spoken = (languages.items() for languages in core.get_global("territory_languages").values())
    official = Counter(
        name for languages in spoken for name, about in languages if about["official_status"] in _OFFICIAL
    )
    return [name for name, _ in official.most_common() if localedata.exists(name)]


@cache
def _names(language: str) -> dict[str, int]:
    from babel import Locale

    months = Locale.parse(language).months
    forms = (months[context][width] for context in ("format", "stand-alone") for width in ("wide", "abbreviated"))
    return {_plain(name): month for form in forms for month, name in form.items()}


def _plain(word: str) -> str:
    """The word's letters, in lower case and without accents."""
    return "".join(filter(str.isalpha, unicodedata.normalize("NFKD", word.casefold())))
