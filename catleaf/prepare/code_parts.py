"""Choosing how to cut a column of codes or addresses, from the shape of its values. No label has a say."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.settings.sections import Derived
from catleaf.prepare.cuts import (
    BETWEEN_LEVELS,
    MOST_DIGITS,
    AfterLast,
    Cut,
    DigitsAfterLetters,
    Field,
    FirstCharacters,
    FirstFields,
    Host,
    Letters,
    cut_of,
)

_SEPARATORS = "/_-|:,.@ "
_MAX_PARTS = 4
_MIN_LEVELS = 20
_MOSTLY = 0.8
_CODE = r"^[\w./:-]+( [\w./:-]+)?$"
_URL = r"^\w+://"
_HASH = r"^[0-9a-fA-F]{8}[0-9a-fA-F-]*$"
_NUMBER = f"[0-9]{{1,{MOST_DIGITS}}}"


def structured_parts(name: str, levels: pa.Array) -> dict[str, Derived]:
    """Rules that cut a column, by the name of each part, if most of its values have one shape."""
    if len(levels) < _MIN_LEVELS:
        return {}
    sample = levels.take(np.unique(np.linspace(0, len(levels) - 1, 2000).astype(int)))
    rules = {} if _share(sample, _URL) >= _MOSTLY else _fields(name, sample) or _letters_and_number(name, sample)
    known = [sample, *(cut_of(rule).of_column(sample) for rule in rules.values())]
    for title, cut in (_of_addresses(sample) or _beginnings(sample)).items():
        pieces = cut.of_column(sample)
        if len(pieces.drop_null().unique()) > 1 and not any(pc.all(pc.equal(pieces, other)).as_py() for other in known):
            rules[f"{name} ({title})"] = Derived(column=name, **cut.stored)
            known.append(pieces)
    return rules


def _fields(name: str, sample: pa.Array) -> dict[str, Derived]:
    for separator in _SEPARATORS:
        cuts, count = Counter(pc.count_substring(sample, separator).to_pylist()).most_common(1)[0]
        if 0 < cuts < _MAX_PARTS and count >= 0.95 * len(sample):
            rules = {}
            for part in range(cuts + 1):
                cut = Field(separator, part)
                digits = _share(cut.of_column(sample), f"^{_NUMBER}$") >= 0.95
                rules[f"{name} (part {part + 1})"] = Derived(
                    column=name, kind="number" if digits else "category", **cut.stored
                )
            return rules
    return {}


def _letters_and_number(name: str, sample: pa.Array) -> dict[str, Derived]:
    letters = pc.extract_regex(sample, f"^(?P<letters>[A-Za-z]{{1,4}}){_NUMBER}$").drop_null().field(0)
    if len(letters) < _MOSTLY * len(sample) or not 1 < len(letters.unique()) <= len(letters) / 3:
        return {}
    return {
        f"{name} (letters)": Derived(column=name, **Letters().stored),
        f"{name} (number)": Derived(column=name, kind="number", **DigitsAfterLetters().stored),
    }


def _of_addresses(sample: pa.Array) -> dict[str, Cut]:
    if _share(sample, r"^\S+@\S+$") >= _MOSTLY:
        return {"after '@'": AfterLast("@"), "after the last '.'": AfterLast(".@")}
    if _share(sample, _URL) >= _MOSTLY:
        return {"host": Host(folder=False), "host and first folder": Host(folder=True)}
    return {}


def _beginnings(sample: pa.Array) -> dict[str, Cut]:
    """Cuts for the beginnings of codes. Most codes go from the coarse to the fine, though a hash does not."""
    if _share(sample, _CODE) < _MOSTLY or (_share(sample, _HASH) >= _MOSTLY and _share(sample, "[a-fA-F]") > 0.5):
        return {}
    cuts: dict[str, Cut] = {}
    numbered = _share(sample, r"\d") >= _MOSTLY
    # Without digits, a space or a hyphen stands between the words of a name.
    separator = max(BETWEEN_LEVELS if numbered else "./:", key=lambda mark: pc.match_substring(sample, mark).true_count)
    for count, place in enumerate(("first", "second", "third"), 1):
        if pc.greater_equal(pc.count_substring(sample, separator), count).true_count >= 0.3 * len(sample):
            cuts[f"before the {place} '{separator}'"] = FirstFields(separator, count)
    if numbered and len(pc.utf8_slice_codeunits(sample, 0, 1).unique()) > 2:
        if _share(sample, "^[A-Za-z]") >= _MOSTLY:
            cuts["letters"] = Letters()
        for count, title in enumerate(("first character", "first 2 characters", "first 3 characters"), 1):
            if _share(sample, f"^[A-Za-z0-9]{{{count + 1}}}") >= _MOSTLY:
                cuts[title] = FirstCharacters(count)
    return cuts


def _share(sample: pa.Array, pattern: str) -> float:
    return float(pc.match_substring_regex(sample, pattern).true_count / len(sample))
