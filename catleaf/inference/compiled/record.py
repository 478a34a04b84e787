"""One record's way to its features in plain Python, where Arrow would take longer to start than to finish."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from catleaf.core.settings.sections import Derived
from catleaf.features.blocks.text import Text
from catleaf.inference.compiled.encoder import CompiledEncoder
from catleaf.inference.compiled.text import TextReader
from catleaf.prepare.calendar import DATE_PARTS, DAY_SECONDS
from catleaf.prepare.cuts import cut_of
from catleaf.prepare.derive import PIECE_STEPS, derive
from catleaf.prepare.groups import ALONE, Groups
from catleaf.prepare.preparer import LARGEST_NUMBER, Maker, Preparer
from catleaf.prepare.roles import with_sources
from catleaf.prepare.unseen import warn_of_twin
from catleaf.tables.types.cells import NAME, RecordReader, Values, as_array
from catleaf.tables.types.keys import KEY_STEPS
from catleaf.tables.types.steps import through_text

# Each column's value, by name.
Cells = dict[str, Any]
# Of the values that had to go through Arrow, for each column.
_REMEMBERED = 10_000


class RecordEncoder:
    """Makes features from values as `reader` gives them. The schema's other columns are blank."""

    def __init__(self, preparer: Preparer, reader: RecordReader, encoder: CompiledEncoder) -> None:
        self.reader, self.encoder = reader, encoder
        unread = RecordReader(preparer.schema.only(set(preparer.schema.names) - set(reader.names)), reader.options)
        self.blanks = unread.by_name(unread.values(dict.fromkeys(unread.names), 0))
        kinds: dict[str, str] = {column.name: column.kind for column in preparer.schema.types}
        kinds |= {name: rule.kind for name, rule in preparer.derived.items()}
        makers = {at: maker for at, maker in enumerate(preparer.makers) if at in encoder.read}
        self.makers = [_making(makers[at]) if at in makers else _nothing for at in range(len(preparer.makers))]
        self.makers.append(_grouping(preparer.groups) if preparer.groups else _nothing)
        self.texts: list[tuple[str, TextReader, np.ndarray]] = []
        for block, places in encoder.others:
            assert isinstance(block, Text)
            for reading in block.readings:
                taken, places = places[: len(reading.features)], places[len(reading.features) :]
                self.texts.append((reading.column.name, TextReader(reading), np.array(taken)))
        read = [name for maker in makers.values() for name in (maker.column, maker.since) if name]
        read += [*(preparer.groups.columns if preparer.groups else []), *(name for name, _, _ in self.texts)]
        needed = with_sources(read, preparer.derived)
        self.derived = {name: _deriving(rule, kinds) for name, rule in preparer.derived.items() if name in needed}
        self.watched = [
            (at, makers[at].column, vocabulary, len(vocabulary)) for at, vocabulary in preparer.watched if at in makers
        ]

    @staticmethod
    def suits(encoder: CompiledEncoder) -> bool:
        """Whether the encoder can go record by record. History, and blocks of other kinds, need whole rows."""
        return all(type(block) is Text for block, _ in encoder.others)

    def by_feature(self, records: list[Values], source: str = NAME) -> np.ndarray:
        """The records' features, in the shape (features, records)."""
        each = [self._cells(values) for values in records]
        prepared = [[make(cells) for make in self.makers] for cells in each]
        for at, name, vocabulary, unseen in self.watched:
            for row_features, cells in zip(prepared, each, strict=True):
                if row_features[at] == unseen and warn_of_twin(cells[name], vocabulary, name, source):
                    break
        features = self.encoder.arithmetic.run(np.ascontiguousarray(np.array(prepared, float).T))
        for name, reader, places in self.texts:
            for row, cells in enumerate(each):
                features[places, row] = reader.features(cells[name])
        return features

    def _cells(self, values: Values) -> Cells:
        cells = self.reader.by_name(values) | self.blanks
        for name, make in self.derived.items():
            cells[name] = make(cells)
        return cells


def _nothing(cells: Cells) -> float:
    return 0.0


def _making(maker: Maker) -> Callable[[Cells], float]:
    """The function that does for one record what `Maker.make` does for a column."""
    name, since = maker.column, maker.since
    if maker.vocabulary is not None:
        code = maker.vocabulary.code
        return lambda cells: code(cells[name])
    if since:
        return lambda cells: (
            (cells[name] - cells[since]).total_seconds() / DAY_SECONDS if cells[name] and cells[since] else math.nan
        )
    if maker.length or maker.date_part:
        take: Callable[[Any], float] = DATE_PARTS[maker.date_part].of_value if maker.date_part else len
        return lambda cells: math.nan if cells[name] is None else take(cells[name])
    return lambda cells: (
        math.copysign(LARGEST_NUMBER, number) if abs(number := cells[name] * maker.scale) > LARGEST_NUMBER else number
    )


def _grouping(groups: Groups) -> Callable[[Cells], float]:
    """The function that does for one record what `Groups.assign` does for a table."""

    def group(cells: Cells) -> float:
        codes = ((link, link.index.code([cells[name] for name in link.columns])) for link in groups.links)
        found = [link.groups[code] for link, code in codes if code >= 0 and link.groups[code] != ALONE]
        return max(found, key=groups.sizes.__getitem__, default=ALONE)

    return group


def _deriving(rule: Derived, kinds: dict[str, str]) -> Callable[[Cells], Any]:
    """The function that derives one record's value. It leaves dates, joins and odd numbers to `derive`."""
    sources, cut = rule.sources, None if rule.kind == "date" or rule.join else cut_of(rule)

    @lru_cache(_REMEMBERED)
    def by_arrow(*values: Any) -> Any:
        columns = {name: as_array([value], kinds[name]) for name, value in zip(sources, values, strict=True)}
        made = derive(rule, columns)[0].as_py()
        return math.nan if made is None and rule.kind == "number" else made

    def derived(cells: Cells) -> Any:
        if cut and type(text := cells[sources[0]]) is str:
            piece = cut.of_text(through_text(KEY_STEPS, text)) or ""
            if rule.kind == "category":
                return through_text(PIECE_STEPS, piece) or None
            if piece.isascii() and piece.isdigit():
                return float(piece)
        return by_arrow(*(cells[name] for name in sources))

    return derived
