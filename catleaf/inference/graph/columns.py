"""From raw columns to prepared features, in the graph's operations."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from catleaf.core.errors import quote
from catleaf.core.graph import (
    Kind,
    Node,
    UnportableError,
    clipped,
    digits_of,
    equal,
    filled,
    floor,
    if_missing,
    joined,
    picked,
    refused,
    required,
    where,
)
from catleaf.core.settings.sections import Derived
from catleaf.inference.graph.cells import cell_node, dressed_numbers, number_and_word, number_of, possible
from catleaf.inference.graph.dates import date_part, from_numbers
from catleaf.inference.graph.length import length_of
from catleaf.inference.graph.patterns import captured
from catleaf.model.preparation import Preparation
from catleaf.prepare.calendar import DAY_SECONDS
from catleaf.prepare.cuts import Capture, cut_of
from catleaf.prepare.derive import PIECE_STEPS, joiner
from catleaf.prepare.groups import ALONE
from catleaf.prepare.preparer import LARGEST_NUMBER, Maker
from catleaf.prepare.vocabulary import Vocabulary
from catleaf.tables.text import TEXT
from catleaf.tables.types.steps import through_node


class ColumnNodes:
    """Each raw and derived column as a node: a number, a category's text, or a date's seconds."""

    def __init__(self, preparation: Preparation, engine: str) -> None:
        self.preparer, self.engine, self.missing = preparation.preparer, engine, preparation.data.read.missing
        types = self.preparer.schema.types
        self.types = {column.name: column for column in types}
        self.nodes = {column.name: cell_node(column, self.missing) for column in types}
        self.kinds: dict[str, str] = {column.name: column.kind.replace("empty", "category") for column in types}
        for column in (column for column in types if column.words):
            self.nodes[column.name], self.nodes[column.word_column] = number_and_word(self.nodes[column.name], column)
            self.kinds[column.name] = "number or word"
        for column in types:
            self.nodes[column.name] = possible(self.nodes[column.name], column)
        for name, rule in self.preparer.derived.items():
            try:
                self.nodes[name] = self._derived(name, rule)
            except UnportableError as error:
                kind: Kind = "text" if rule.kind == "category" else "number"
                self.nodes[name] = refused(
                    kind, f"{error}, as in the derived column", "--drop", rule.sources if rule.periods else [name]
                )
            self.kinds[name] = rule.kind

    def vocabularies(self, name: str) -> list[Vocabulary]:
        """All vocabularies in which this column is looked up."""
        found = [
            maker.vocabulary for maker in self.preparer.makers if maker.column == name and maker.vocabulary is not None
        ]
        for link in self.preparer.groups.links if self.preparer.groups else []:
            found += [part for column, part in zip(link.columns, link.index.parts, strict=True) if column == name]
        return found

    def levels(self, name: str) -> list:
        return list(
            dict.fromkeys(level for vocabulary in self.vocabularies(name) for level in vocabulary.levels.to_pylist())
        )

    def _derived(self, name: str, rule: Derived) -> Node:
        if rule.periods:
            raise UnportableError("weeks, quarters and dates in words")
        if rule.kind == "date":
            sources = [self.nodes[source] for source in rule.sources]
            return sources[0] if self.kinds[rule.sources[0]] == "date" else from_numbers(sources, name)
        texts = [self._as_text(source) for source in rule.sources]
        if rule.join:
            made = joined(*[piece for text in texts for piece in (joiner(rule), text)][1:])
            for text in texts:
                made = where(equal(text, ""), "", made)
        elif isinstance(cut := cut_of(rule), Capture) and self.engine != "onnx":
            made = through_node(PIECE_STEPS, captured(texts[0], cut.pattern, self.engine))
        else:
            made = through_node(PIECE_STEPS, cut.of_node(texts[0], self._known_pieces(name, rule)))
        return number_of(made, self.known_numbers(rule), name) if rule.kind == "number" else made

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

    def _known_pieces(self, name: str, rule: Derived) -> list[str] | None:
        """Texts among which are all that this column's vocabularies know, or None if it is not only looked up."""
        if rule.kind != "category" or any(name in other.sources for other in self.preparer.derived.values()):
            return None
        keys = [key for vocabulary in self.vocabularies(name) for key in vocabulary.spellings]
        return [*keys, *(text for step in PIECE_STEPS for key in keys for text in step.examples(key))]

    def known_numbers(self, rule: Derived) -> dict[str, float]:
        """The numbers such as $1,200 or 12% that are cut from the values that the model knows."""
        if rule.join or self.kinds[source := rule.sources[0]] != "category":
            return {}
        texts, numbers = dressed_numbers(rule, {source: pa.array(self.levels(source), TEXT)})
        return {text: number for text, number in zip(texts, numbers, strict=True) if text}

    @cached_property
    def features(self) -> list[Node]:
        return [self._feature(maker) for maker in self.preparer.makers]

    def _feature(self, maker: Maker) -> Node:
        value = self.nodes[maker.column]
        if maker.length:
            return length_of(value, maker.column, self.engine)
        if maker.since:
            return (value - self.nodes[maker.since]) / DAY_SECONDS
        if maker.date_part:
            return date_part(value, maker.date_part)
        if maker.vocabulary is not None:
            return maker.vocabulary.node(value)
        return clipped(value if maker.scale == 1 else _scaled(value, maker.scale), -LARGEST_NUMBER, LARGEST_NUMBER)

    @cached_property
    def group(self) -> Node:
        """Each row's linked group. A row with keys in two groups joins the larger."""
        groups = self.preparer.groups
        assert groups is not None
        found = [
            picked(link.index.node([self.nodes[name] for name in link.columns]), np.append(link.groups, ALONE))
            for link in groups.links
        ]
        (best, largest), *others = [(group, picked(group, np.append(groups.sizes, 0))) for group in found]
        for group, size in others:
            best, largest = where(size > largest, group, best), where(size > largest, size, largest)
        return best


def _scaled(number: Node, scale: float) -> Node:
    """The product, kept from the overflow and the underflow at which PostgreSQL stops."""
    if scale > 1:
        return clipped(number, -2 * LARGEST_NUMBER / scale, 2 * LARGEST_NUMBER / scale) * scale
    least = 1e-300 / scale
    return where((filled(number, least) < least) & (number > -least), 0, number) * scale
