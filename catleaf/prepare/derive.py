"""Columns made from other columns. They are declared as data, and nothing is evaluated."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.prepare.calendar import as_dates
from catleaf.settings.sections import Derived
from catleaf.tables.keys import as_keys, tidy
from catleaf.tables.numbers import NumberSpellings
from catleaf.tables.schema import Columns
from catleaf.tables.table import as_mask
from catleaf.tables.text import TEXT

_SEPARATORS = "/_-|:,.@ "
_MAX_PARTS = 4
_MIN_LEVELS = 20


def derive(rule: Derived, columns: Columns) -> pa.Array:
    """Where the part is absent, the pattern does not match or a source is missing, so is the result."""
    if rule.kind == "date":
        return as_dates([columns[name] for name in rule.sources])
    texts = [as_keys(columns[name]) for name in rule.sources]
    if rule.join:
        made = pc.binary_join_element_wise(*texts, pa.scalar(rule.separator or "|", TEXT))
    else:
        encoded = texts[0].dictionary_encode()
        cut = _by_separator if rule.pattern is None else _by_pattern
        made = as_keys(tidy(cut(encoded.dictionary, rule), [])).take(encoded.indices)
    return NumberSpellings.of(made).values(".") if rule.kind == "number" else made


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
    """Rules that cut texts such as B/12/P or C85, where nearly all of a column's values have one shape."""
    if len(levels) < _MIN_LEVELS:
        return {}
    sample = levels.take(np.unique(np.linspace(0, len(levels) - 1, 2000).astype(int)))
    for separator in _SEPARATORS:
        cuts, count = Counter(pc.count_substring(sample, separator).to_pylist()).most_common(1)[0]
        if 0 < cuts < _MAX_PARTS and count >= 0.95 * len(sample):
            rules = {}
            for part in range(cuts + 1):
                rule = Derived(column=name, separator=separator, part=part)
                digits = as_mask(pc.match_substring_regex(_by_separator(sample, rule), r"^\d{1,7}$")).mean() >= 0.95
                rules[f"{name} (part {part + 1})"] = rule.model_copy(update={"kind": "number"}) if digits else rule
            return rules
    return _letters_and_number(name, sample)


def _letters_and_number(name: str, sample: pa.Array) -> dict[str, Derived]:
    letters = pc.extract_regex(sample, r"^(?P<letters>[A-Za-z]{1,4})[0-9]{1,7}$").drop_null().field(0)
    if len(letters) < 0.8 * len(sample) or not 1 < len(letters.unique()) <= len(letters) / 3:
        return {}
    return {
        f"{name} (letters)": Derived(column=name, pattern="^([A-Za-z]+)"),
        f"{name} (number)": Derived(column=name, pattern="^[A-Za-z]+([0-9]{1,7})", kind="number"),
    }
