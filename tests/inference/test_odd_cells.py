"""A file, a record and each export give a cell one value, unless they refuse it."""

import csv
import re
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from catleaf.core.errors import CatleafError, CellError, RecordError
from catleaf.core.graph import SPACES
from catleaf.core.settings.sections import ReadOptions
from catleaf.inference.export.formats import Exported, Request, export
from catleaf.inference.records import RecordScorer
from catleaf.inference.score import scored_batches
from catleaf.prepare.cuts import AfterLast, DigitsAfterLetters, Field, FirstCharacters, FirstFields, Host, Letters
from catleaf.tables.types.keys import MARKERS, tidy
from catleaf.tables.types.steps import through_node
from tests.helpers import fitted, settings_for

pytestmark = [pytest.mark.filterwarnings("ignore::catleaf.CatleafWarning"), pytest.mark.xdist_group("odd cells")]
LEVELS = {
    "zip": ["007", "7", "120", "0"],
    "word": ["NA", "é", "true", "1,00", "12", "#WERT!"],
    "flag": ["yes", "no"],
    "at": ["29/02/2024 10:00+01:00", "13/01/2023 23:30+01:00", "01/06/1969 04:00+01:00", "05/12/2020 00:00+01:00"],
    "code": ["AB12-7.x", "A 1-$5", "C7-1,5", "true-12", "a@b.org", "http://b.org/c/d", "http://a"],
    "stamp": ["March", "2024-01", "20240131", "1700000000", "oct"],
}
CUTS = [
    *(FirstFields("-", 2), FirstCharacters(2), Letters(), AfterLast("@"), AfterLast(".@"), Host(False), Host(True)),
    Field(".", -1),
]
DERIVED = {f"cut {at}": {"column": "code", **cut.stored} for at, cut in enumerate(CUTS)} | {
    "digits": {"column": "code", "kind": "number", **DigitsAfterLetters().stored},
    "amount": {"column": "code", "kind": "number", **Field("-", 1).stored},
    "stamped": {"column": "stamp", "kind": "date"},
}
USUAL = {name: levels[0] for name, levels in LEVELS.items()}


def texts(*pieces, most=3):
    return st.lists(st.sampled_from(pieces), min_size=1, max_size=most).map("".join)


def cells_of(spaces, **columns):
    """A column's name, and one of its cells with or without white space around it."""
    padding = st.sampled_from(["", "", "", *spaces])
    return st.one_of(
        st.tuples(st.just(name), st.tuples(padding, cells, padding).map("".join)) for name, cells in columns.items()
    )


ERRORS = texts("WERT", "ИМЯ", "¡", "N", "/", "A", "div/0", " x", "#", "_", "é" * 19, "0").flatmap(
    lambda name: st.sampled_from([f"#{name}!", f"#{name}?", f"#{name}"])
)
MISSING = st.sampled_from([*MARKERS.examples(""), *MARKERS.words, "err:502", "gone", "-999", "-999,00", "Gone"])
KEYS = texts("007", "7", "0", "1", "12", "-", ".0", ",0", "0", "e\u0301", "é", "TRUE", "False", "true", "yes", "٣")
DATES = st.tuples(
    st.sampled_from(
        ["2024-02-29", "2023-02-29", "1969/6/1", "1.2.2024", "13/13/2024", "9999-12-31", "31/12/9999", "0999-01-01"] * 2
        + ["0000-00-00", "0/0/0", "1900-01-00", "-Infinity", "3001-01-01", "1 Feb 2024", "1/2/24"]
    ),
    st.sampled_from(["", " 0:00", "T23:59:60", " 24:00", " 25:00", " 10:60", "T03:04:05.678", " 00:00:00"]),
    st.sampled_from(["", "", "Z", "+09", "-05:45", "+24:00", "+01:60", " CET"]),
).map("".join)
CODES = texts(
    "A", "B", "12", "7", "-", "-", ".", ",", "000", "$", "%", "@", "b.org", "http://", "/", " ", "\t", "TRUE", most=5
)
STAMPS = texts("mar", "MÄRZ", "ch", "ξ", "2024", "-", "01", "31", "17", "0" * 8, "0" * 9, most=4)
ALWAYS_READ = st.one_of(
    cells_of(" ", zip=KEYS, word=KEYS, flag=KEYS, stamp=STAMPS),
    cells_of(" ", zip=ERRORS, at=ERRORS, **dict.fromkeys(["word", "code"], ERRORS | MISSING)),
    cells_of(" ", zip=MISSING, at=MISSING, stamp=MISSING),
)
# An export reads fewer spellings of dates and of numbers within text, and ONNX trims only spaces.
SOMETIMES_REFUSED = cells_of("", at=DATES, code=CODES) | cells_of("\t\n\u00a0", word=KEYS)


@cache
def model():
    """A linear model of every level, so that no two values score alike."""
    random, rows = np.random.RandomState(0), 600
    frame = pd.DataFrame({name: random.choice([*levels, None], rows) for name, levels in LEVELS.items()})
    data = {"derived": DERIVED, "read": {"missing": ["gone", "-999"]}}
    linear = settings_for(data, encode={"method": "none"}, train={"model": "logistic", "C": 1})
    return fitted(frame.assign(y=random.rand(rows) < 0.5), linear)[0]


@pytest.fixture(scope="module")
def exported(engine):
    scorer = Exported.of(model(), engine[0]).scorer(engine[1])
    return lambda odd: scorer(pa.Table.from_pylist([USUAL | dict([pair]) for pair in odd]))["probability"].to_pylist()


@cache
def own_answer(name, cell):
    """The one probability that a file and a record give, or None if both refuse the cell."""
    record, answers = USUAL | {name: cell}, [None, None]
    with tempfile.TemporaryDirectory() as folder, suppress(CellError):
        with (path := Path(folder, "rows.csv")).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, quoting=csv.QUOTE_ALL).writerows([USUAL, USUAL.values(), record.values(), USUAL.values()])
        answers[0] = next(scored_batches(model(), path, ReadOptions(), on_drift="ignore"))["probability"][1].as_py()
    with suppress(RecordError):
        answers[1] = record_scorer().score([record])[0]["probability"]
    assert answers[0] == pytest.approx(answers[1], abs=1e-12), record
    return answers[0]


@cache
def record_scorer():
    return RecordScorer(model())


@settings(max_examples=4)
@given(st.lists(ALWAYS_READ, min_size=25, max_size=25))
@example([("zip", "#WERT!"), ("at", "#¡VALOR!"), ("word", "e\u0301"), ("code", "A-1,25"), ("at", "1900-01-00")])
def test_every_route_gives_one_answer(exported, odd):
    readable = [("zip", "007"), *(pair for pair in odd if own_answer(*pair) is not None)]
    assert exported(readable) == pytest.approx([own_answer(*pair) for pair in readable], abs=1e-7)


@settings(max_examples=8)
@given(SOMETIMES_REFUSED)
@example(("word", "NA\t"))
@example(("at", "2024-02-29 10:00+24:00"))
@example(("code", "A-$7"))
def test_an_export_that_cannot_give_that_answer_stops_and_names_the_column(exported, odd):
    try:
        (answer,) = exported([odd])
    except Exception as error:  # each engine has its own kinds
        assert re.search(f"column '({odd[0]}|amount)' holds", str(error))
    else:
        assert answer == pytest.approx(own_answer(*odd), abs=1e-7)


def test_a_spreadsheets_error_among_digits_is_missing():
    error, empty, unseen = (own_answer("zip", cell) for cell in ("#WERT!", "", "#" + "W" * 21 + "!"))
    assert error == empty != unseen == own_answer("zip", "999")


def test_the_check_stops_an_export_that_knows_only_some_errors(tmp_path, monkeypatch):
    export(model(), tmp_path, Request("sql"))
    fewer = replace(MARKERS, error="#DIV/0!|#VALUE!")
    monkeypatch.setattr(
        "catleaf.inference.graph.cells.through_node",
        lambda steps, text: through_node([fewer if step is MARKERS else step for step in steps], text),
    )
    with pytest.raises(CatleafError, match="differs from catleaf"):
        export(model(), tmp_path, Request("sql"))


def test_arrow_python_and_the_exports_trim_the_same_characters():
    characters = [chr(point) for point in range(sys.maxunicode + 1) if not 0xD800 <= point < 0xE000]
    trimmed = pa.array(characters).filter(tidy(pa.array(characters), []).is_null())
    assert "".join(trimmed.to_pylist()) == "".join(filter(str.isspace, characters)) == SPACES
