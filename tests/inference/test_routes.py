"""Drawn tables get one answer from a file, a frame, a record, the server and each export, or else a refusal."""

import re
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from catleaf import CatleafError
from catleaf.core.settings.sections import ReadOptions
from catleaf.inference.export.formats import Exported, Request
from catleaf.inference.export.sql_types import TEXT, SqlType
from catleaf.inference.records import RecordScorer
from catleaf.inference.score import predicted, scored_batches
from catleaf.tables.frames import as_table
from tests.helpers import fitted, settings_for
from tests.servers import serving

pytestmark = pytest.mark.filterwarnings("ignore::catleaf.CatleafWarning")
REFUSED = "refused"
ARROW = {"float4": pa.float32(), "float8": pa.float64(), "bigint": pa.int64(), "boolean": pa.bool_()}
ARROW |= {"date": pa.date32(), "timestamp": pa.timestamp("s"), "timestamptz": pa.timestamp("s", "-05:00")}


@dataclass
class Column:
    levels: list[str]
    # Cells that every route scores, and those that an export, or else all routes, may refuse.
    odd: list[str]
    doubtful: list[str]
    # The types that hold the levels, and those that would respell them.
    types: list[str]
    respelling: tuple[str, ...] = ()


IDS = [str(UUID(int=7**45 + 11**n)) for n in range(30, 34)]
COLUMNS = {
    "price": Column(
        ["19.99", "0.1", "-3.35", "1234.56"], ["0", "7.77"], ["inf"], ["float4", "float8", "decimal(9, 2)"]
    ),
    "count": Column(["0", "3", "4000000001", "4000000002"], ["-1"], ["-inf"], ["bigint", "float8"]),
    "share": Column(["0", "1", "0.35"], ["1e-30", "1e30"], [], ["float4"]),
    "word": Column(["pro", "Pro", "é", "NA", "a b"], ["  pro   ", "PRO", "e\u0301", "'"], ["pro\t"], ["text"]),
    "shop": Column(["7", "12", "120"], ["7.0", "#N/A", "007", " 12"], [], ["bigint", "float4", "text"]),
    "zip": Column(["007", "7", "120"], ["07", "n/a"], [], ["text"], ("bigint", "float8")),
    "flag": Column(["true", "false"], ["Y", "0", "TRUE"], [], ["boolean", "text"]),
    "slot": Column(["14:05", "08:00"], ["14:05:00"], [], ["text"], ("time",)),
    "clock": Column(["14:05:09", "08:00:00"], ["8:00"], [], ["time"]),
    "key": Column(IDS, [IDS[0].upper()], [], ["uuid"]),
    "KEY 2": Column([key.upper() for key in IDS], [IDS[0]], [], ["text"], ("uuid",)),
    "day": Column(["2024-02-29", "1969-06-01", "2023-12-31"], ["9999-12-31", "N/A"], ["2023-02-29"], ["date"]),
    "at": Column(
        ["2024-02-29 23:30:00", "2023-01-01 00:10:00"], ["2024-03-01"], ["1 Feb 2024"], ["timestamp"], ("timestamptz",)
    ),
    "instant": Column(
        ["2024-02-29 23:30:00+01:00", "2023-07-01 00:10:00+01:00"], ["2024-02-29T22:30:00Z"], ["soon"], ["timestamptz"]
    ),
}
NUMBERS, CODES = ["price", "count", "share"], ["shop"]


@st.composite
def tables(draw):
    """Each column's type, the type that training had it in, and one doubtful cell or respelling type."""
    names = draw(st.lists(st.sampled_from(list(COLUMNS)), min_size=2, max_size=5, unique=True))
    types = {name: draw(st.sampled_from(COLUMNS[name].types)) for name in names}
    doubts = [(name, cell, None) for name in names for cell in COLUMNS[name].doubtful]
    doubts += [(name, None, kind) for name in names for kind in COLUMNS[name].respelling]
    return types, draw(st.booleans()), draw(st.lists(st.sampled_from(doubts), max_size=2)) if doubts else []


def typed(texts, types):
    """The texts in Arrow's types, where it has them. A date stays at its day, and an instant in any zone."""
    columns = dict(zip(texts.column_names, texts.columns, strict=True))
    return pa.table(columns | {name: columns[name].cast(ARROW[kind]) for name, kind in types.items() if kind in ARROW})


def drawn_rows(cells, count, random):
    return pa.table({name: pa.array(random.choice([*some, None], count), pa.string()) for name, some in cells.items()})


def model_of(types, trained_typed, random):
    """A linear model of statistics on every column, numbers too, so that no two values score alike."""
    rows = drawn_rows({name: COLUMNS[name].levels for name in types}, 120, random)
    rows = typed(rows, types if trained_typed else {}).append_column("y", [random.rand(120) < 0.5])
    keys = [[f"{name} (days since 1970)" if name in ("day", "at", "instant") else name] for name in types]
    linear = settings_for(
        {"categorical": [name for name in CODES if name in types]},
        encode={"method": "loo"},
        loo={"keys": keys},
        train={"model": "logistic", "C": 100},
        split={"by": "random"},
        audit={"on_leak": "ignore"},
    )
    return fitted(as_table(rows), linear, split=False)[0]


def own_routes(model, folder, client):
    """For each, a function from texts and their types to the probabilities."""

    def of_file(write, name, rows):
        write(rows.append_column("kept", [["x"] * len(rows)]), folder / name)  # since a blank row is skipped
        return next(scored_batches(model, folder / name, ReadOptions(), on_drift="ignore"))["probability"].to_pylist()

    def of_server(texts, types):
        numbers = {name: "float8" for name in NUMBERS if types.get(name, "text") != "text"}
        if (reply := client.ask("/predict", typed(texts, numbers).to_pylist(), status=None)).status == 422:
            raise CatleafError(reply.text)
        return [answer["probability"] for answer in reply.json["predictions"]]

    def of_frame(texts, types):
        frame = typed(texts, types).to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get)
        return predicted(model, as_table(frame), {})["probability"].to_pylist()

    return {
        "csv": lambda texts, types: of_file(pyarrow.csv.write_csv, "rows.csv", texts),
        "parquet": lambda texts, types: of_file(pyarrow.parquet.write_table, "rows.parquet", typed(texts, types)),
        "frame": of_frame,
        "record": lambda *given: [one["probability"] for one in RecordScorer(model).score(typed(*given).to_pylist())],
        "server": of_server,
    }


def exported_routes(model, postgres):
    def score(scorer, texts, types):
        numbers = typed(texts, {name: kind for name, kind in types.items() if name in NUMBERS})
        numbers = typed(numbers, {name: "float8" for name in types if name in NUMBERS})
        casts = {name: TEXT if kind == "text" else SqlType(kind, "") for name, kind in types.items()}
        return scorer(numbers, casts)["probability"].to_pylist()

    requests = Request("onnx"), Request("sql", "duckdb"), Request("sql", "postgres")
    return {request.engine: partial(score, Exported.of(model, request).scorer(postgres)) for request in requests}


def answers(routes, texts, types, culprit=None):
    """Each route's probabilities, or its refusal, which must name the culprit."""
    found = {}
    for route, score in routes.items():
        try:
            found[route] = score(texts, types)
        except Exception as error:  # each engine has its own kinds
            if not (culprit and re.search(rf"""['"]{culprit}\\?['"]""", str(error))):
                raise
            found[route] = REFUSED
    return found


def assert_one_answer(found):
    assert found == dict.fromkeys(found, REFUSED if found["csv"] == REFUSED else pytest.approx(found["csv"], abs=1e-6))


@settings(max_examples=6)
@given(tables())
@example(
    ({"price": "float4", "word": "text", "instant": "timestamptz", "key": "uuid"}, False, [("price", "inf", None)])
)
@example(
    (
        {"price": "float4", "KEY 2": "text", "at": "timestamp"},
        True,
        [("KEY 2", None, "uuid"), ("at", None, "timestamptz")],
    )
)
def test_every_route_gives_one_answer_or_refuses(postgres, table):
    (types, trained_typed, doubts), random = table, np.random.RandomState(0)
    model = model_of(types, trained_typed, random)
    plain = drawn_rows({name: COLUMNS[name].levels for name in types}, 20, random)
    odd = drawn_rows({name: COLUMNS[name].odd for name in types}, 20, random)
    as_text = {name: "float8" if name in NUMBERS else "text" for name in types}
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        with serving(path) as client:
            own, exported = own_routes(model, path.parent, client), exported_routes(model, postgres)
            assert_one_answer(found := answers(own | exported, plain, types))
            assert len(set(np.round(found["csv"], 4))) > 2
            assert_one_answer(answers(own | exported, odd, as_text))
            for name, cell, kind in doubts:
                rows = plain.set_column(list(types).index(name), name, [[cell] * len(plain)]) if cell else plain
                ours = answers(own, rows, dict.fromkeys(types, "text"), name)
                theirs = answers(exported, rows, as_text | ({name: kind} if kind else {}), name)
                assert_one_answer(ours | {route: answer for route, answer in theirs.items() if answer != REFUSED})
                assert_one_answer(answers({"csv": own["csv"], "frame": own["frame"]}, rows, as_text, name))
