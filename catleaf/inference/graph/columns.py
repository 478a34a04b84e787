"""From raw columns to prepared features: prepare/preparer.py, derive.py and groups.py in the graph's operations."""

import math
import re
from functools import cached_property

import numpy as np
import pyarrow as pa

from catleaf.core.errors import quote
from catleaf.core.graph import (
    Kind,
    Node,
    clipped,
    column,
    digits_of,
    equal,
    field,
    filled,
    floor,
    if_missing,
    joined,
    lookup,
    mapped,
    picked,
    refused,
    required,
    trimmed,
    where,
)
from catleaf.core.settings.sections import Derived
from catleaf.inference.graph.cells import as_key, codes, number_cell, text_cell
from catleaf.inference.graph.dates import date_cell, date_part, from_numbers
from catleaf.inference.graph.patterns import UnportableError, captured, plain_number
from catleaf.model.preparation import Preparation
from catleaf.prepare.derive import derive
from catleaf.prepare.groups import ALONE
from catleaf.prepare.preparer import LARGEST_NUMBER, Maker
from catleaf.prepare.vocabulary import MISSING, PAIRING, KeyIndex, Vocabulary
from catleaf.tables.text import TEXT


def free_text(sources: list[str]) -> Node:
    return refused("number", "the free text in", "--categorical", sources)


class ColumnNodes:
    """Each raw and derived column as a node: a number, a category's text, or a date's seconds."""

    def __init__(self, preparation: Preparation, engine: str) -> None:
        self.preparer, self.engine, read = preparation.preparer, engine, preparation.data.read
        self.nodes: dict[str, Node] = {}
        self.kinds: dict[str, str] = {}
        for one in self.preparer.schema.types:
            self.kinds[one.name] = "category" if one.kind == "empty" else one.kind
            if one.kind == "number":
                self.nodes[one.name] = number_cell(column(one.name, "number"), read.missing)
                continue
            text = text_cell(column(one.name, "text"), read.missing, one.digits or one.kind == "date")
            message = f"column {quote(one.name)} holds something other than a date such as 2024-12-31 23:59:00"
            self.nodes[one.name] = date_cell(text, one, one.zone, message) if one.kind == "date" else as_key(text)
        for name, rule in self.preparer.derived.items():
            try:
                self.nodes[name] = self._derived(name, rule)
            except UnportableError as error:
                kind: Kind = "text" if rule.kind == "category" else "number"
                self.nodes[name] = refused(kind, f"{error}, as in the derived column", "--drop", [name])
            self.kinds[name] = rule.kind

    def vocabularies(self, name: str) -> list[Vocabulary]:
        """All in which this column is looked up."""
        found = [
            maker.vocabulary for maker in self.preparer.makers if maker.column == name and maker.vocabulary is not None
        ]
        for link in self.preparer.groups.links if self.preparer.groups else []:
            found += [part for own, part in zip(link.columns, link.index.parts, strict=True) if own == name]
        return found

    def levels(self, name: str) -> list:
        return list(dict.fromkeys(level for one in self.vocabularies(name) for level in one.levels.to_pylist()))

    def _derived(self, name: str, rule: Derived) -> Node:
        if rule.kind == "date":
            sources = [self.nodes[source] for source in rule.sources]
            return sources[0] if self.kinds[rule.sources[0]] == "date" else from_numbers(sources)
        texts = [self._as_text(source) for source in rule.sources]
        if rule.join:
            made = joined(*[piece for text in texts for piece in (rule.separator or "|", text)][1:])
            for text in texts:
                made = where(equal(text, ""), "", made)
        elif rule.pattern is None:
            made = as_key(trimmed(field(texts[0], rule.separator or "", rule.part)))
        else:
            made = as_key(trimmed(captured(texts[0], rule.pattern, self.engine, self._spellings(name, rule))))
        return plain_number(made, self._odd_numbers(made, rule)) if rule.kind == "number" else made

    def _as_text(self, name: str) -> Node:
        node = self.nodes[name]
        if self.kinds[name] == "date":
            raise UnportableError("dates that are cut or joined as text")
        if node.kind == "text":
            return node
        # Engines spell a fraction in their own ways.
        known = filled(node, 0)
        whole = equal(floor(known), known) & (known > -9e18) & (known < 9e18)
        checked = required(where(whole, known, 0), whole, f"column {quote(name)} must hold whole numbers")
        return if_missing(node, "", digits_of(checked))

    def _spellings(self, name: str, rule: Derived) -> list[str] | None:
        """All texts that this column's vocabularies know, if it is only looked up."""
        if rule.kind != "category" or any(name in other.sources for other in self.preparer.derived.values()):
            return None
        ends = ("", ".0", ",0", ".00", ",00")
        known = [one + end for one in self.levels(name) for end in ends if not end or re.fullmatch(r"-?\d+", one)]
        return [*known, "True", "TRUE", "False", "FALSE", "0", "1"]

    def _odd_numbers(self, made: Node, rule: Derived) -> Node | float:
        """Those such as $1,200 or 12% that are cut from the values that the model knows."""
        if rule.join or self.kinds[source := rule.sources[0]] != "category":
            return math.nan
        known = {source: pa.array(self.levels(source), TEXT)}
        texts, numbers = (derive(rule.model_copy(update={"kind": kind}), known) for kind in ("category", "number"))
        pairs = zip(texts.to_pylist(), numbers.to_pylist(), strict=True)
        odd = {text: number for text, number in pairs if number is not None and not re.fullmatch("[0-9]{1,99}", text)}
        return lookup(made, list(odd), list(odd.values()), math.nan) if odd else math.nan

    @cached_property
    def features(self) -> list[Node]:
        return [self._feature(maker) for maker in self.preparer.makers]

    def _feature(self, maker: Maker) -> Node:
        value = self.nodes[maker.column]
        if maker.length:
            return free_text(maker.feature.sources)
        if maker.since:
            return (value - self.nodes[maker.since]) / 86400
        if maker.date_part:
            return date_part(value, maker.date_part)
        if maker.vocabulary is not None:
            return codes(value, maker.vocabulary)
        return clipped(value, -LARGEST_NUMBER, LARGEST_NUMBER)

    @cached_property
    def group(self) -> Node:
        """A row with keys in two groups joins the larger."""
        groups = self.preparer.groups
        assert groups is not None
        sizes, best, largest = np.append(groups.sizes, 0), None, None
        for link in groups.links:
            found = picked(
                key_codes(link.index, [self.nodes[name] for name in link.columns]), np.append(link.groups, ALONE)
            )
            size = picked(found, sizes)
            if best is None or largest is None:
                best, largest = found, size
            else:
                best, largest = where(size > largest, found, best), where(size > largest, size, largest)
        assert best is not None
        return best


def key_codes(index: KeyIndex, values: list[Node]) -> Node:
    """A lookup of the values' combination, which gives -1 for one that was not seen."""
    parts = [_part_codes(*pair, index.missing_is_level) for pair in zip(values, index.parts, strict=True)]
    key = parts[0]
    for part, vocabulary, join in zip(parts[1:], index.parts[1:], index.joins, strict=True):
        # Paired anew, since catleaf's own pairs are too long for a double.
        (left, right), width = np.divmod(join.levels.to_numpy(), PAIRING), len(vocabulary) + 2
        key = lookup(key * width + part, left * width + right, np.arange(len(join)), MISSING)
    return key


def _part_codes(value: Node, vocabulary: Vocabulary, missing_is_level: bool) -> Node:
    return mapped(
        codes(value, vocabulary), lambda own: np.where(own == len(vocabulary), MISSING, own + missing_is_level)
    )
