"""Rows to check an export on, made from the model alone: known, unseen and missing values, and those on its edges."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from catleaf.inference.graph.columns import ColumnNodes
from catleaf.model.fitted import Model
from catleaf.prepare.calendar import DAYS
from catleaf.tables.text import TEXT

_MISSING, _ODD = 0.07, 0.1
_ODD_NUMBERS = [0.0, -1.0, 1e-300, 1e35, np.inf, -np.inf]
_ODD_TEXTS = ["", "N/A", "TRUE", "1", "7.0", "never seen", "é'\"\\"]
_SPELLINGS = [" {} ", "{}.0", "{},00", "{}9", "{}x", "Z{}", "{}      "]


def probe_rows(model: Model, columns: ColumnNodes, names: dict[str, str], count: int) -> pa.Table:
    """Make up rows of these columns, as doubles and text."""
    random, edges = np.random.default_rng(0), split_edges(model)
    makers = {"number": _numbers, "number or word": _numbers_or_words, "date": _dates, "category": _texts}
    cells = {name: makers[kind](name, columns, edges, random, count) for name, kind in names.items()}
    # Drawn one by one, the columns would seldom form a combination that the model knows.
    for together, known in _combinations(model, random, count // 4):
        row = int(random.integers(count))
        for name, value in zip(together, known, strict=True):
            if names.get(name) in ("number", "category"):
                cells[name][row] = value
    cells = {name: [None if random.random() < _MISSING else cell for cell in values] for name, values in cells.items()}
    if columns.engine == "postgres":  # which cannot hold a NUL
        cells = {name: [None if "\0" in str(cell) else cell for cell in values] for name, values in cells.items()}
    return pa.table(
        {name: pa.array(values, pa.float64() if names[name] == "number" else TEXT) for name, values in cells.items()}
    )


def split_edges(model: Model) -> dict[tuple[str, str | None], list[float]]:
    """For each column and part of a date, the values at which the model splits it."""
    makers, trees = model.preparation.preparer.makers, model.encoder.trees
    learners = model.blend.learners + (model.blend.newcomers.learners if model.blend.newcomers else [])
    found = [edges for learner in learners for edges in learner.edges()]
    found.append(trees.nodes.edges if trees else (np.zeros(0, int), np.zeros(0)))
    features, thresholds = map(np.concatenate, zip(*found, strict=True))
    edges: dict[tuple[str, str | None], list[float]] = defaultdict(list)
    for feature, shown in enumerate(model.encoder.shown_columns):
        if shown and (maker := makers[shown.column]).vocabulary is None and not maker.since:
            values = thresholds[features == feature].astype(np.float64)
            if shown.knots is not None:
                values = np.interp(values, np.arange(len(shown.knots)), shown.knots)
            edges[maker.column, maker.date_part] += (values / maker.scale).tolist()
    for part in (part for key in model.encoder.statistics.keys for part in key.parts):
        if part.edges is not None and not (maker := makers[part.feature]).since:
            edges[maker.column, maker.date_part] += (part.edges / maker.scale).tolist()
    return edges


def around(edges: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Each edge, or a neighbour: the next double below, the next float32, or either side of halfway to that."""
    with np.errstate(over="ignore"):
        below = np.nextafter(edges.astype(np.float32), np.float32(-np.inf)).astype(np.float64)
    half = (edges + below) / 2
    options = [
        edges,
        edges,
        np.nextafter(edges, -np.inf),
        below,
        np.nextafter(half, np.inf),
        np.nextafter(half, -np.inf),
    ]
    return np.asarray(np.choose(random.integers(len(options), size=len(edges)), options))


def _numbers(name: str, columns: ColumnNodes, edges: dict, random: np.random.Generator, count: int) -> list[Any]:
    rules = [rule for rule in columns.preparer.derived.values() if name in rule.sources]
    usual = [*edges[name, None], *columns.levels(name)] or [0.0, 1.0]
    if any(rule.kind == "date" for rule in rules):
        usual = [*usual[:50], 2, 11, 29, 2024, 202402, 20240229, 1.7e9, 1.6e12]
    values = random.choice(usual, count)
    values = np.where(random.random(count) < 0.4, values, around(values, random))
    values = np.where(random.random(count) < _ODD / 2, random.choice(_ODD_NUMBERS, count), values)
    largest = columns.types[name].largest
    values = values.clip(-largest, largest)
    # What is cut or joined as text must be whole.
    return list((values.clip(-1e15, 1e15).round() if any(rule.kind != "date" for rule in rules) else values).tolist())


def _numbers_or_words(name: str, columns: ColumnNodes, edges: dict, random: np.random.Generator, count: int) -> list:
    words = columns.types[name].words
    numbers = _numbers(name, columns, edges, random, count)
    plain = [f"{number:.17e}" if number == 0 or 1e-99 < abs(number) < 1e99 else "" for number in numbers]
    return [words[random.integers(len(words))] if random.random() < 2 * _ODD else text for text in plain]


def _dates(name: str, columns: ColumnNodes, edges: dict, random: np.random.Generator, count: int) -> list[Any]:
    days = np.round(random.choice(edges[name, DAYS] or [19_000], count)).clip(-300_000, 300_000)
    days += random.choice([0, 0, -1, 1], count) * random.choice([1, 1, 40, 400], count)
    seconds = 86400 * days + random.choice([0, 1], count) * random.integers(86400, size=count)
    texts = seconds.astype(np.int64).astype("M8[s]").astype(str).tolist()
    odd = random.choice(["9999-12-31", "1969-12-31 23:59:59", "2024-02-29", "N/A"], count).tolist()
    return [
        odd_text if random.random() < _ODD / 2 else text.removesuffix("T00:00:00")
        for text, odd_text in zip(texts, odd, strict=True)
    ]


def _texts(name: str, columns: ColumnNodes, edges: dict, random: np.random.Generator, count: int) -> list[Any]:
    def some(values: list[Any]) -> list[Any]:
        return [values[at] for at in random.integers(len(values), size=count)]

    known = columns.levels(name)
    # A column whose own values the model did not keep is rebuilt from those of its parts.
    rules = {part: rule for part, rule in columns.preparer.derived.items() if name in rule.sources}
    parts = {
        part: some([str(level) for level in columns.levels(part) or np.round(edges[part, None] or [1]).astype(int)])
        for part in rules
    }
    if fields := sorted((rule.part, part) for part, rule in rules.items() if rule.separator and not rule.join):
        separator = rules[fields[0][1]].separator or ""
        known = [*some(known or [""]), *map(separator.join, zip(*(parts[part] for _, part in fields), strict=True))]
    for part in (part for part, rule in rules.items() if rule.pattern):
        known = [*some(known or [""]), *map(str.format, some(["{}", "{}12", "A{}", "a@{}", "http://{}/"]), parts[part])]
    if any(rule.kind == "date" for rule in rules.values()):
        known = [*some(known or [""]), *some(["2024-02", "March", "07", "20240229"])]
    if any(maker.length and maker.column == name for maker in columns.preparer.makers):
        lengths = np.round(some(edges[name, None] or [9])).clip(1, 10_000).astype(int) - random.integers(2, size=count)
        known = [
            *some(known or [""]),
            *(value.ljust(length, "ß") for value, length in zip(some(known or [""]), lengths, strict=True)),
        ]
    values = some(known or [""])
    forms = some([*(form.format for form in _SPELLINGS + _ODD_TEXTS), *[_in_another_case] * 2])
    odd = [form(value) for form, value in zip(forms, values, strict=True)]
    return [odd_value if random.random() < 2 * _ODD else value for value, odd_value in zip(values, odd, strict=True)]


def _in_another_case(text: str) -> str:
    return text.swapcase() if text.isascii() else text


def _combinations(model: Model, random: np.random.Generator, count: int) -> Iterator[tuple[list[str], list[Any]]]:
    """Columns, and values that they had together in training."""
    preparer = model.preparation.preparer
    for link in preparer.groups.links if preparer.groups else []:
        for code in random.integers(len(link.index), size=count) if len(link.index) else []:
            yield link.columns, link.index.values(int(code))
    for key in model.encoder.statistics.keys:
        if key.index is not None and len(key.parts) > 1:
            makers = [preparer.makers[part.feature] for part in key.parts]
            for code in random.integers(len(key.index), size=count // 8):
                pairs = zip(makers, key.index.values(int(code)), strict=True)
                known = {
                    maker.column: maker.vocabulary.levels[part_code].as_py()
                    for maker, part_code in pairs
                    if maker.vocabulary is not None and 0 <= part_code < len(maker.vocabulary)
                }
                yield list(known), list(known.values())
