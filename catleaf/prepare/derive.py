"""Columns made from other columns. They are declared as data, and nothing is evaluated."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.settings.sections import Derived
from catleaf.prepare.calendar import as_dates
from catleaf.tables.table import as_mask
from catleaf.tables.text import TEXT
from catleaf.tables.types.keys import as_keys, tidy
from catleaf.tables.types.numbers import NumberSpellings
from catleaf.tables.types.schema import Columns

_SEPARATORS = "/_-|:,.@ "
_MAX_PARTS = 4
_MIN_LEVELS = 20
_MOSTLY = 0.8
_CODE = r"^[\w./:-]+( [\w./:-]+)?$"
_URL = r"^\w+://"
_HASH = r"^[0-9a-fA-F]{8}[0-9a-fA-F-]*$"
# In a code such as 10.2.3.4 or E11.9, each of these starts a finer level.
_BETWEEN_LEVELS = "./-:_ "


def derive(rule: Derived, columns: Columns) -> pa.Array:
    """Where the part is absent, the pattern does not match or a source is missing, so is the result."""
    if rule.kind == "date":
        return as_dates([columns[name] for name in rule.sources])
    texts = [as_keys(columns[name]) for name in rule.sources]
    if rule.join:
        made = pc.binary_join_element_wise(*texts, pa.scalar(rule.separator or "|", TEXT))
    else:
        encoded = texts[0].dictionary_encode()
        made = as_keys(tidy(_cut(encoded.dictionary, rule), [])).take(encoded.indices)
    return NumberSpellings.of(made).values(".") if rule.kind == "number" else made


def _cut(texts: pa.Array, rule: Derived) -> pa.Array:
    return (_by_separator if rule.pattern is None else _by_pattern)(texts, rule)


def _by_separator(texts: pa.Array, rule: Derived) -> pa.Array:
    parts = pc.split_pattern(texts, rule.separator)
    offsets = parts.offsets.to_numpy()
    starts, ends = offsets[:-1], offsets[1:]
    at = (starts if rule.part >= 0 else ends) + rule.part
    return parts.values.take(pa.array(at, mask=(at < starts) | (at >= ends)))


def _by_pattern(texts: pa.Array, rule: Derived) -> pa.Array:
    pattern = re.compile(rule.pattern or "")
    found = map(pattern.search, texts.to_pylist())
    return pa.array([match and match[min(1, pattern.groups)] for match in found], TEXT)


def structured_parts(name: str, levels: pa.Array) -> dict[str, Derived]:
    """Rules that cut codes and addresses, where most of a column's values have one shape. No label has a say."""
    if len(levels) < _MIN_LEVELS:
        return {}
    sample = levels.take(np.unique(np.linspace(0, len(levels) - 1, 2000).astype(int)))
    rules = {} if _share(sample, _URL) >= _MOSTLY else _fields(name, sample) or _letters_and_number(name, sample)
    known = [sample, *(_cut(sample, rule) for rule in rules.values())]
    for title, pattern in (_of_addresses(sample) or _beginnings(sample)).items():
        cut = _cut(sample, rule := Derived(column=name, pattern=pattern))
        if len(cut.drop_null().unique()) > 1 and not any(pc.all(pc.equal(cut, one)).as_py() for one in known):
            rules[f"{name} ({title})"] = rule
            known.append(cut)
    return rules


def _fields(name: str, sample: pa.Array) -> dict[str, Derived]:
    for separator in _SEPARATORS:
        cuts, count = Counter(pc.count_substring(sample, separator).to_pylist()).most_common(1)[0]
        if 0 < cuts < _MAX_PARTS and count >= 0.95 * len(sample):
            rules = {}
            for part in range(cuts + 1):
                rule = Derived(column=name, separator=separator, part=part)
                digits = as_mask(pc.match_substring_regex(_by_separator(sample, rule), r"^\d{1,7}$")).mean() >= 0.95
                rules[f"{name} (part {part + 1})"] = rule.model_copy(update={"kind": "number"}) if digits else rule
            return rules
    return {}


def _letters_and_number(name: str, sample: pa.Array) -> dict[str, Derived]:
    letters = pc.extract_regex(sample, r"^(?P<letters>[A-Za-z]{1,4})[0-9]{1,7}$").drop_null().field(0)
    if len(letters) < _MOSTLY * len(sample) or not 1 < len(letters.unique()) <= len(letters) / 3:
        return {}
    return {
        f"{name} (letters)": Derived(column=name, pattern="^([A-Za-z]+)"),
        f"{name} (number)": Derived(column=name, pattern="^[A-Za-z]+([0-9]{1,7})", kind="number"),
    }


def _of_addresses(sample: pa.Array) -> dict[str, str]:
    if _share(sample, r"^\S+@\S+$") >= _MOSTLY:
        return {"after '@'": "@([^@]+)$", "after the last '.'": r"\.([^.@]+)$"}
    if _share(sample, _URL) >= _MOSTLY:
        return {"host": r"://([^/?#]+)", "host and first folder": r"://([^/?#]+(?:/[^/?#]+)?)"}
    return {}


def _beginnings(sample: pa.Array) -> dict[str, str]:
    """Most codes go from the coarse to the fine, so their beginnings are wider categories. A hash's are not."""
    if _share(sample, _CODE) < _MOSTLY or (_share(sample, _HASH) >= _MOSTLY and _share(sample, "[a-fA-F]") > 0.5):
        return {}
    patterns, numbered = {}, _share(sample, r"\d") >= _MOSTLY
    # Without digits, a space or a hyphen stands between the words of a name.
    separator = max(_BETWEEN_LEVELS if numbered else "./:", key=lambda one: pc.match_substring(sample, one).true_count)
    field, mark = f"[^{separator}]*", f"[{separator}]"
    for more, place in enumerate(("first", "second", "third")):
        if pc.greater(pc.count_substring(sample, separator), more).true_count >= 0.3 * len(sample):
            patterns[f"before the {place} '{separator}'"] = f"^({field}(?:{mark}{field}){{0,{more}}})"
    if numbered and len(pc.utf8_slice_codeunits(sample, 0, 1).unique()) > 2:
        if _share(sample, "^[A-Za-z]") >= _MOSTLY:
            patterns["letters"] = "^([A-Za-z]+)"
        for count, title in enumerate(("first character", "first 2 characters", "first 3 characters"), 1):
            if _share(sample, f"^[A-Za-z0-9]{{{count + 1}}}") >= _MOSTLY:
                patterns[title] = f"^(.{{1,{count}}})"
    return patterns


def _share(sample: pa.Array, pattern: str) -> float:
    return float(pc.match_substring_regex(sample, pattern).true_count / len(sample))
