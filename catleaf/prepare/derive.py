"""Columns made from other columns. They are declared as data, and nothing is evaluated."""

import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.settings.sections import Derived
from catleaf.prepare.calendar import as_dates
from catleaf.prepare.cuts import cut_of
from catleaf.prepare.periods import as_times
from catleaf.tables.text import TEXT
from catleaf.tables.types.keys import KEY_STEPS, as_keys, tidying_steps
from catleaf.tables.types.numbers import NumberSpellings
from catleaf.tables.types.schema import Columns
from catleaf.tables.types.steps import through_column

# A piece that is cut from a text is read as a cell of its own would be.
PIECE_STEPS = [*tidying_steps([]), *KEY_STEPS]


def derive(rule: Derived, columns: Columns) -> pa.Array:
    """The column that a rule makes. It is missing where the piece is absent or a source is missing."""
    if rule.periods:
        return as_times(columns[rule.sources[0]])
    if rule.kind == "date":
        return as_dates([columns[name] for name in rule.sources])
    texts = [as_keys(columns[name]) for name in rule.sources]
    if rule.join:
        made = pc.binary_join_element_wise(*texts, pa.scalar(joiner(rule), TEXT))
    else:
        encoded = texts[0].dictionary_encode()
        made = through_column(PIECE_STEPS, cut_of(rule).of_column(encoded.dictionary)).take(encoded.indices)
    return NumberSpellings.of(made).values(".") if rule.kind == "number" else made


def joiner(rule: Derived) -> str:
    return rule.separator or "|"
