"""Raw cells as nodes of a graph, by the steps and the patterns of tables/types/."""

import math

import pyarrow.compute as pc

from catleaf.core.errors import quote
from catleaf.core.graph import Node, among, column, field, filled, joined, lookup, matches, number_in, required, where
from catleaf.core.settings.sections import Derived
from catleaf.inference.graph.dates import date_cell
from catleaf.prepare.derive import derive
from catleaf.tables.types.inference import ColumnType
from catleaf.tables.types.keys import MARKERS, numbers_among, tidying_steps
from catleaf.tables.types.numbers import MAY_BE_A_NUMBER, NUMBER_BY_MARK
from catleaf.tables.types.schema import Columns
from catleaf.tables.types.steps import through_node

# Bounded, since an engine stops at a number that is too large or too small for a double.
_DIGITS = "[0-9]{1,99}"
_PLAIN_NUMBER = f"[+-]?(?:{_DIGITS}(?:[.][0-9]{{0,99}})?|[.]{_DIGITS})(?:[eE][+-]?[0-9][0-9]?)?"


def cell_node(column_type: ColumnType, missing: list[str]) -> Node:
    """A column's value: a number, a category's key, or a date's seconds. `missing` has the user's own markers.

    A number with words comes as text, which `number_and_word` takes apart.
    """
    if column_type.kind == "number" and not column_type.words:
        number, markers = column(column_type.name, "number"), numbers_among(missing)
        return where(among(number, markers), math.nan, number) if markers else number
    text = through_node(tidying_steps(missing), column(column_type.name, "text"))
    if column_type.kind == "date":
        return date_cell(MARKERS.of_node(text), column_type)
    return through_node(column_type.key_steps, text)


def number_and_word(text: Node, column_type: ColumnType) -> tuple[Node, Node]:
    """A cell's number and its word, of which one at most is there. Any other text stops the engine."""
    is_word = among(text, column_type.words)
    plain = where(is_word, "", MARKERS.of_node(text))
    if column_type.convention == ",":
        pointed = joined(field(plain, ",", 0), ".", field(plain, ",", 1))
        # 1.234 is a thousand and more, and so no plain number.
        plain = where(matches(plain, "-?[1-9][0-9]{0,2}[.][0-9]{3}"), "?", plain)
        plain = where(matches(plain, f"-?{_DIGITS},{_DIGITS}"), pointed, plain)
    message = f"column {quote(column_type.name)} holds neither a plain number, as -1234.5 is, nor a word of training"
    number = required(number_in(plain, _PLAIN_NUMBER), matches(plain, f"(?:{_PLAIN_NUMBER})?"), message)
    return number, where(is_word, text, "")


def possible(number: Node, column_type: ColumnType) -> Node:
    """The number, unless it is too large for a share or is an infinity that training lacked. Those stop the engine."""
    if (largest := column_type.largest) == math.inf:
        return number
    too_large = "a number that is too large for a share; 12% is 0.12"
    fault = too_large if column_type.largest_share else "an infinity, which training did not"
    known, message = filled(number, 0), f"column {quote(column_type.name)} holds {fault}"
    return required(number, ~((known > largest) | (known < -largest)), message)


def dressed_numbers(rule: Derived, columns: Columns) -> tuple[list[str | None], list[float]]:
    """For each row, the text of a derived number unless it is plain or no number, and its value."""
    texts, numbers = (derive(rule.model_copy(update={"kind": kind}), columns) for kind in ("category", "number"))
    number, plain = (pc.match_substring_regex(texts, f"^(?:{form})$") for form in (MAY_BE_A_NUMBER, _PLAIN_NUMBER))
    dressed = pc.if_else(pc.and_not(number, plain), texts, None)
    return dressed.to_pylist(), numbers.to_numpy(zero_copy_only=False).tolist()


def number_of(text: Node, known: dict[str, float], name: str) -> Node:
    """The number in a derived column's text, if it is plain or `known`. Any other, such as $1,200, stops the engine."""
    with_comma = matches(text, f"-?{_DIGITS},{_DIGITS}") & ~matches(text, NUMBER_BY_MARK["."])
    plain = where(with_comma, joined(field(text, ",", 0), ".", field(text, ",", 1)), text)
    readable = matches(plain, _PLAIN_NUMBER) | ~matches(text, MAY_BE_A_NUMBER)
    otherwise: Node | float = math.nan
    if known:
        otherwise = lookup(text, list(known), list(known.values()), math.nan)
        readable |= lookup(text, list(known), [1] * len(known), 0) > 0
    message = f"the derived column {quote(name)} holds a number that is not written plainly, as -1234.5 is"
    return required(number_in(plain, _PLAIN_NUMBER, otherwise), readable, message)
