"""The fitted way from a table to prepared rows."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.errors import listing, quote
from catleaf.core.saved.records import saved
from catleaf.core.settings.sections import Derived
from catleaf.prepare.calendar import DATE_PARTS, DAY_SECONDS, DAYS
from catleaf.prepare.code_parts import structured_parts
from catleaf.prepare.derive import derive
from catleaf.prepare.groups import Groups
from catleaf.prepare.hashing import digest
from catleaf.prepare.roles import original_columns, with_sources
from catleaf.prepare.rows import Feature, Rows
from catleaf.prepare.texts import TextColumn, Texts, kind_of
from catleaf.prepare.unseen import warn_of_unseen
from catleaf.prepare.vocabulary import Vocabulary
from catleaf.tables.table import Table
from catleaf.tables.text import TEXT
from catleaf.tables.types.inference import MIN_ROWS_TO_TELL_AN_ID
from catleaf.tables.types.schema import Columns, Schema

# Trees work in float32, so infinities and the numbers near them are held at this bound.
LARGEST_NUMBER = 1e30
_MAX_DATES = 5
_SIZE_ROWS = 5000
# A column of usually smaller or larger numbers is scaled. scikit-learn's trees see no difference under 1e-7.
_USUAL_SIZES = (1e-7, 1e20)


@saved("maker")
@dataclass
class Maker:
    """How one feature is made from one typed column."""

    feature: Feature
    column: str
    date_part: str | None = None
    vocabulary: Vocabulary | None = None
    # The share of training rows whose value stood alone, which is how many new rows should be unseen.
    novelty: float = 1.0
    # Another date column, from which the days to this one are counted.
    since: str | None = None
    # The number of characters in a text.
    length: bool = False
    # A power of ten that brings a column's numbers into the range of float32.
    scale: float = 1.0

    @property
    def knows_nothing(self) -> bool:
        """Whether it is a category without levels."""
        return self.vocabulary is not None and not len(self.vocabulary)

    def without_levels(self) -> "Maker":
        """A copy to which every value of a category is unseen, as it is expected to be."""
        if self.vocabulary is None:
            return self
        empty = Vocabulary(self.vocabulary.levels.take(np.zeros(0, int)))
        return replace(self, feature=replace(self.feature, levels=0), vocabulary=empty, novelty=1.0)

    def make(self, columns: Columns) -> np.ndarray:
        values = columns[self.column]
        if self.since:
            values = pc.divide(pc.seconds_between(columns[self.since], values).cast(pa.float64()), DAY_SECONDS)
        if self.length:
            values = pc.utf8_length(values)
        if self.date_part:
            values = DATE_PARTS[self.date_part].of_column(values)
        if self.vocabulary is not None:
            return self.vocabulary.codes(values)
        numbers = np.asarray(values.to_numpy(zero_copy_only=False), np.float64)
        if self.scale != 1:
            with np.errstate(over="ignore"):
                numbers = numbers * self.scale
        return np.asarray(numbers.clip(-LARGEST_NUMBER, LARGEST_NUMBER))


@saved("preparer")
@dataclass
class Preparer:
    schema: Schema
    derived: dict[str, Derived]
    makers: list[Maker]
    groups: Groups | None
    # Columns that gave no feature, each with the reason.
    ignored: dict[str, str]
    texts: list[TextColumn] = field(default_factory=list)

    def ignored_in_words(self) -> list[str]:
        cut = {name for rule in self.derived.values() for name in rule.sources}
        reasons_of = {name: why + "; its parts may still count" * (name in cut) for name, why in self.ignored.items()}
        return [
            f"ignored {listing(name for name, why in reasons_of.items() if why == reason)}: {reason}"
            for reason in dict.fromkeys(reasons_of.values())
        ]

    def columns(self, table: Table) -> Columns:
        return with_derived(self.schema.convert(table), self.derived)

    def transform(self, table: Table, columns: Columns | None = None) -> Rows:
        """The table's prepared rows, with warnings of unseen values. Give its `columns` if they are at hand."""
        columns = columns or self.columns(table)
        rows = self.rows(columns)
        for at, vocabulary in self.watched:
            maker = self.makers[at]
            where = f"{table.origin.name}, column {quote(maker.column)}"
            warn_of_unseen(where, vocabulary, maker.novelty, columns[maker.column], rows.columns[at])
        return rows

    @property
    def watched(self) -> list[tuple[int, Vocabulary]]:
        """The features whose unseen values deserve a warning."""
        read = {text.name for text in self.texts if text.wanted or text.kind == "text"}
        return [
            (at, maker.vocabulary)
            for at, maker in enumerate(self.makers)
            if maker.vocabulary is not None and not maker.feature.optional and maker.column not in read
        ]

    def rows(self, columns: Columns) -> Rows:
        rows = Rows([maker.feature for maker in self.makers], [maker.make(columns) for maker in self.makers])
        rows.texts = {text.name: Texts.of(text, columns[text.name]) for text in self.texts}
        if self.groups is not None:
            rows.group = self.groups.assign(columns)
            rows.group_sources = original_columns(self.groups.columns, self.derived)
        return rows

    def digest(self, columns: Columns, y: np.ndarray) -> int:
        return digest([columns[name] for name in self.schema.names], y)

    def extended(self, columns: Columns, features: set[int], groups: bool, max_key_rows: int | None) -> "Preparer":
        """A copy with codes for later rows' new values in these features and, if asked, with their groups."""
        makers = list(self.makers)
        for at in features:
            if (known := makers[at].vocabulary) is not None:
                vocabulary = known.extended(columns[makers[at].column])
                feature = replace(makers[at].feature, levels=len(vocabulary))
                makers[at] = replace(makers[at], feature=feature, vocabulary=vocabulary)
        linked = self.groups.extended(columns, max_key_rows) if groups and self.groups is not None else self.groups
        return replace(self, makers=makers, groups=linked)

    def only(self, features: Collection[int], texts: Collection[str], groups: bool) -> "Preparer":
        """A copy that knows the values of only these features, reads only these texts, and links rows only if asked.

        Every feature keeps its place.
        """
        makers = [maker if at in features else maker.without_levels() for at, maker in enumerate(self.makers)]
        read = [replace(text, wanted=True) for text in self.texts if text.name in texts]
        linked = self.groups if groups else None
        known = [maker.column for at, maker in enumerate(self.makers) if at in features]
        known = original_columns([*known, *texts, *(linked.columns if linked else [])], self.derived)
        # The reason for a column's type may quote one of its values.
        types = [column if column.name in known else replace(column, reason="") for column in self.schema.types]
        return replace(self, schema=replace(self.schema, types=types), makers=makers, groups=linked, texts=read)

    @classmethod
    def fit(
        cls,
        schema: Schema,
        derived: dict[str, Derived],
        training: Columns,
        groups: Groups | None,
        factorize: str,
        repeats: dict[str, np.ndarray] | None = None,
        time: str | None = None,
        texts: dict[str, bool] | None = None,
    ) -> "Preparer":
        """Chooses the features that each column gives, and fits their codes.

        `training` holds the training rows of the columns that may become features, or else their value counts.
        `factorize` is as in the settings. A log's `time` adds the days between its dates, which come again though
        the dates themselves do not.
        `texts` has the columns that may be read by their words, each with whether the user insists.
        """
        preparer = cls(schema, dict(derived), [], groups, {})
        for name, values in training.items():
            preparer._add(name, values, repeats[name] if repeats else None, factorize, False, texts or {})
        for column in (column for column in schema.types if column.words and column.name in training):
            words = Feature(column.word_column, [column.name], "code", len(column.words))
            preparer.makers.append(Maker(words, words.name, vocabulary=Vocabulary(pa.array(column.words, TEXT))))
        for maker in preparer.makers:
            if time and maker.column in with_sources([time], derived):
                maker.novelty = 1.0  # every later month is a new one
        dates = dict.fromkeys(maker.column for maker in preparer.makers if maker.date_part and time)
        for start, end in combinations(sorted(dates, key=lambda name: name == time)[-_MAX_DATES:], 2):
            feature = Feature(f"days from {start} to {end}", original_columns([start, end], derived), "number")
            preparer.makers.append(Maker(replace(feature, optional=True), end, since=start))
        used = [maker.column for maker in preparer.makers] + (groups.columns if groups else [])
        used += [text.name for text in preparer.texts]
        needed = with_sources(used, preparer.derived)
        preparer.schema = schema.only(needed)
        preparer.derived = {name: rule for name, rule in preparer.derived.items() if name in needed}
        return preparer

    def _add(
        self,
        name: str,
        values: pa.Array,
        repeats: np.ndarray | None,
        factorize: str,
        part: bool,
        texts: dict[str, bool],
    ) -> None:
        sources = original_columns([name], self.derived)
        if values.null_count == len(values):
            self.ignored[name] = "no values"
        elif pa.types.is_timestamp(values.type):
            parts = [unit for unit, take in DATE_PARTS.items() if len(take.of_column(values).drop_null().unique()) > 1]
            self.makers += [
                Maker(Feature(f"{name} ({unit})", sources, "number"), name, unit) for unit in parts or [DAYS]
            ]
        elif pa.types.is_floating(values.type) and factorize != "all":
            size = _usual_size(values)
            usual = _USUAL_SIZES[0] <= size <= _USUAL_SIZES[1]
            scale = 1.0 if usual else 10.0 ** -max(-300, round(np.log10(size)))
            feature = Feature(
                name if usual else f"{name} (times {scale:g})", sources, "number", optional=part, part=part
            )
            self.makers.append(Maker(feature, name, scale=scale))
        else:
            vocabulary, codes = Vocabulary.fit(values)
            text = not pa.types.is_floating(values.type)
            sizes = np.bincount(codes + 1, repeats)
            if text and len(vocabulary) == sizes.sum() >= MIN_ROWS_TO_TELL_AN_ID:
                self.ignored[name] = "a different value in every row"
            else:
                feature = Feature(name, sources, "code", len(vocabulary), optional=part, part=part)
                novelty = float((sizes[1:] == 1).sum() / sizes[1:].sum())
                # A flag should not flip with the order of the rows, unless the classic recipe is followed.
                sort = factorize == "sorted" or (len(vocabulary) == 2 and factorize != "all")
                in_order = Vocabulary(vocabulary.levels.sort()) if sort else vocabulary
                self.makers.append(Maker(feature, name, vocabulary=in_order, novelty=novelty))
            if text and name in texts:
                self._add_text(name, vocabulary.levels, sizes[1:], texts[name])
            if text and name not in self.derived:
                self._add_parts(name, values, repeats, vocabulary)

    def _add_text(self, name: str, levels: pa.Array, sizes: np.ndarray, wanted: bool) -> None:
        if found := kind_of(levels, sizes, wanted):
            self.texts.append(column := TextColumn(name, original_columns([name], self.derived), *found, wanted))
            if self.ignored.pop(name, None) or column.kind == "text":
                feature = Feature(column.length, column.sources, "number", optional=True)
                self.makers.append(Maker(feature, name, length=True))

    def _add_parts(self, name: str, values: pa.Array, repeats: np.ndarray | None, vocabulary: Vocabulary) -> None:
        for part, rule in structured_parts(name, vocabulary.levels).items():
            made = derive(rule, {name: values})
            # A part is a key only if it gathers what the whole value keeps apart.
            if 1 < len(made.drop_null().unique()) < 0.95 * len(vocabulary) and part not in (
                *self.derived,
                *self.schema.names,
            ):
                self.derived[part] = rule
                self._add(part, made, repeats, "sorted", part=True, texts={})


def _usual_size(numbers: pa.Array) -> float:
    """The size that nine in ten of the distinct numbers stay under, which no stand-in or outlier moves."""
    sizes = np.abs(numbers[:: len(numbers) // _SIZE_ROWS + 1].to_numpy(zero_copy_only=False))
    sizes = np.unique(sizes[np.isfinite(sizes) & (sizes > 0)])
    return float(np.quantile(sizes, 0.9, method="lower")) if len(sizes) else 1.0


def tally(values: pa.Array, repeats: np.ndarray | None = None) -> tuple[pa.Array, np.ndarray]:
    """The value counts that `Preparer.fit` needs of a column. Those of several parts merge by a further call."""
    if pa.types.is_floating(values.type):
        values, repeats = pa.array([_usual_size(values)] * (values.null_count < len(values)), pa.float64()), None
    elif pa.types.is_timestamp(values.type):
        known = values.drop_null()
        parts = [part.of_column(known).to_numpy() for part in DATE_PARTS.values() if len(known)]
        ends = [end for part in parts for end in (part.argmin(), part.argmax())]
        values, repeats = known.take(np.array(ends, int)), None
    encoded = values.dictionary_encode(null_encoding="encode")
    return encoded.dictionary, np.bincount(encoded.indices.to_numpy(), repeats).astype(np.int64)


def with_derived(columns: Columns, derived: dict[str, Derived]) -> Columns:
    columns = dict(columns)
    for name, rule in derived.items():
        columns[name] = derive(rule, columns)
    return columns
