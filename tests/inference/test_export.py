"""The exports on their real engines, beside catleaf's own answers."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pyarrow as pa
import pytest
from google.protobuf.message import EncodeError
from hypothesis import example, given, settings
from hypothesis import strategies as st
from onnx.reference import ReferenceEvaluator

from catleaf import CatLeafClassifier, CatleafError, export_model, load, read_table
from catleaf.core.graph import Forest, Program, column, filled, items, leaves, packed, trimmed
from catleaf.inference.export import formats
from catleaf.inference.export.check import TOLERANCE, differences, own_answers
from catleaf.inference.export.engines import in_onnxruntime
from catleaf.inference.export.formats import Exported, largest_difference
from catleaf.inference.export.onnx_model import as_onnx
from catleaf.inference.export.postgres_server import PostgresError
from catleaf.inference.graph.length import length_of
from catleaf.model.fitted import Model
from tests.helpers import ROOT, churn, every_kind, every_kind_model

pytestmark = pytest.mark.xdist_group("every kind")
SAVED = ROOT / "tests/saved"
AUTO = SAVED / "format2/auto.catleaf"


def assert_agrees(estimator, X, engine, interval=None):
    model, (request, server) = estimator._model, engine
    exported = Exported.of(model, replace(request, interval=interval))
    kinds = {name: pa.float64() if kind == "number" else pa.string() for name, kind in exported.program.inputs.items()}
    rows = pa.table({name: pa.array(X[name], kind, from_pandas=True) for name, kind in kinds.items()})
    expected, theirs = own_answers(model, rows, interval), exported.scorer(server)(rows)
    assert differences(model, expected, theirs).max() <= TOLERANCE
    return expected, theirs


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_every_kind_of_feature_and_learner_is_carried_over(engine, task):
    X, interval = every_kind(150, seed=1, spoilt=True)[0], 0.8 if task == "regression" else None
    expected, theirs = assert_agrees(every_kind_model(task), X, engine, interval)
    assert theirs.column_names == expected.column_names
    pd.testing.assert_frame_equal(theirs.to_pandas(), expected.to_pandas(), rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize(
    "path",
    [
        "format1/auto",
        "format1/leaf_sklearn_forest",
        "format1/loo_woe_xgboost",
        "format1/none_logistic",
        "format1_updated/auto_sampled",
        "format1_updated/leaf_xgboost",
        "format2/auto_in_time",
    ],
)
def test_saved_models_agree_on_the_edges_of_their_splits(engine, path):
    model = Model.load(SAVED / f"{path}.catleaf")
    assert largest_difference(model, Exported.of(model, engine[0]), engine[1], 150) <= TOLERANCE


def test_dates_and_parts_are_read_in_every_spelling(engine):
    random, rows = np.random.RandomState(0), 400
    days = pd.Timestamp("1969-06-01") + pd.to_timedelta(random.randint(20_000 * 86400, size=rows), "s")
    X = pd.DataFrame(
        {
            "at": days.strftime("%d/%m/%Y %H:%M"),
            "mail": [f"u{at}@host{at % 25}.{['org', 'de'][at % 2]}" for at in random.randint(300, size=rows)],
            "code": [f"{'ABC'[at % 3]}{at}" for at in random.randint(90, size=rows)],
        }
    )
    derived = {
        "domain": {"column": "mail", "pattern": "@([^@]+)$"},
        "letter": {"column": "code", "pattern": "^([A-Za-z]+)"},
        "digits": {"column": "code", "pattern": "^[A-Za-z]+([0-9]{1,7})", "kind": "number"},
        "both": {"join": ["domain", "code"]},
    }
    model = CatLeafClassifier("none", model="logistic", C=1, derived=derived, split="random", on_leak="ignore")
    model.fit(X, random.rand(rows) < 0.5)
    spellings = ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S", " %Y/%m/%d %H:%M ", "%d.%m.%Y", "N/A"]
    X["at"] = [day.strftime(spellings[at % 5]) for at, day in enumerate(days)]
    assert_agrees(model, X[:100], engine)
    with pytest.raises(Exception, match="column 'at' holds something other than a date"):
        Exported.of(model._model, engine[0]).scorer(engine[1])(pa.table(X[:3].assign(at="2023-02-29")))


HOSTILE = [
    "'",
    '"',
    "\\",
    "$body$",
    ";",
    "--",
    "/*",
    "{0}",
    "%s",
    "$1",
    ":x",
    "\n",
    "é",
    "😀",
    "select",
    "v1",
    "key",
    "~",
]
TEXTS = st.lists(st.sampled_from(HOSTILE), min_size=1, max_size=3).map(lambda parts: "".join(parts).strip() or "i")


@settings(max_examples=6)
@given(st.lists(TEXTS, min_size=3, max_size=3, unique=True), st.lists(TEXTS, min_size=3, max_size=3, unique=True))
@example(["given", "probability", "found"], ["x'); DROP TABLE given_rows; --", "\\'", "$body$"])
@example(['a"; DROP TABLE given_rows; --', "$1", "order"], ["E'\\n'", "a\\", "{}"])
@pytest.mark.filterwarnings("ignore::catleaf.CatleafWarning")
def test_names_and_values_stay_text(engine, names, values):
    random = np.random.RandomState(0)
    level, number = random.randint(3, size=90), random.randn(90)
    X = pd.DataFrame({names[0]: np.array(values)[level], names[1]: number})
    y = pd.Series(np.where(level + number > 1, f"<{values[0]}", f">{values[1]}"), name=names[2])
    model = CatLeafClassifier("none", model="logistic", C=1, on_leak="ignore").fit(X, y)
    expected, theirs = assert_agrees(model, X[:20], engine)
    assert (
        theirs.columns[-1].to_pylist() == expected.columns[-1].to_pylist() and len(expected.columns[-1].unique()) == 2
    )


def test_onnx_has_standard_operators_and_one_input_for_each_column(cli):
    assert "checked in ONNX" in cli("export", AUTO, "-o", "out", "--format", "onnx").err
    assert {node.domain for node in onnx.load("out/model.onnx").graph.node} <= {"", "ai.onnx.ml"}
    session, about = onnxruntime.InferenceSession("out/model.onnx"), json.loads(Path("out/model.onnx.json").read_text())
    assert [(port.name, port.shape, port.type) for port in session.get_inputs()] == [
        (port["name"], ["rows", 1], f"tensor({port['type']})") for port in about["inputs"]
    ]
    rows = read_table(AUTO.with_name("rows.csv"), as_text=True)
    inputs = {
        port["name"]: rows[[port["name"]]].astype(float).to_numpy()
        if port["type"] == "double"
        else rows[[port["name"]]].fillna("").to_numpy(object)
        for port in about["inputs"]
    }
    np.testing.assert_allclose(
        session.run(["probability"], inputs)[0][:, 0], load(AUTO).predict_proba(rows)[:, 1], atol=1e-6
    )


def test_duckdb_scores_a_typed_table_and_keeps_its_rows_and_columns(tmp_path):
    export_model(load(AUTO), tmp_path, "sql", name="churn")
    frame, connection = churn(3000, seed=5), duckdb.connect()
    connection.register("raw", frame)
    connection.execute((tmp_path / "model.sql").read_text() * 2)
    connection.execute("CREATE TABLE customers AS SELECT * REPLACE (CAST(joined AS date) AS joined) FROM raw")
    scored = connection.sql("SELECT * FROM churn_predict('customers')").df()
    assert list(scored) == [*frame.columns[:-1], "probability", "Churn"] and list(scored.customer) == list(
        frame.customer
    )
    np.testing.assert_allclose(scored.probability, load(AUTO).predict_proba(frame)[:, 1], atol=1e-6)


def test_postgres_scores_a_typed_table_whatever_the_session_s_settings(postgres, cli):
    said = cli("export", AUTO, "-o", "out", "--format", "sql", "--dialect", "postgres", "--name", "churn").err
    assert "checked in PostgreSQL" in said
    frame = churn(40, seed=5)
    columns = "customer text, plan varchar, store text, months int, spend numeric, joined date, outcome text"
    table = f"CREATE TEMP TABLE t ({columns});"
    rows = f"COPY t FROM STDIN (FORMAT csv);\n{frame.to_csv(index=False, header=False)}\\.\n"
    script = "SET standard_conforming_strings = off;" + Path("out/model.sql").read_text() * 2 + table + rows
    found = postgres.query(script + "SET DateStyle = 'SQL, DMY'; SELECT p.probability FROM t, churn_predict(t.*) AS p;")
    np.testing.assert_allclose(np.array(found.split(), float), load(AUTO).predict_proba(frame)[:, 1], atol=1e-6)
    with pytest.raises(PostgresError, match="months"):
        postgres.query(script + "ALTER TABLE t DROP months; SELECT p.* FROM t, churn_predict(t.*) AS p;")


@pytest.mark.parametrize("form", ["{:02}:{:02}", "{:02}:{:02}:30"])
def test_a_clock_time_is_exported(engine, form):
    random = np.random.RandomState(0)
    hour = random.randint(24, size=300)
    X = pd.DataFrame({"time": list(map(form.format, hour, random.randint(60, size=300)))})
    model = CatLeafClassifier(effort=1).fit(X, hour + 3 * random.randn(300) > 12)
    assert len(set(assert_agrees(model, X[:50], engine)[0]["probability"])) > 2


@cache
def model_of_a_length():
    random = np.random.RandomState(0)
    names = np.array(["ann", "bartholomew", "zoë", "christopher", "li", "maximilian", "eva", "konstantin"])
    X = pd.DataFrame({"email": [f"{'.'.join(random.choice(names, 4))}@example.org" for _ in range(300)]})
    model = CatLeafClassifier(effort=1).fit(X, X.email.str.len() + 3 * random.randn(300) > 42)
    assert [feature.name for feature in model._model.encoder.features] == ["email (length)"]
    return model, X


def test_a_text_of_which_only_the_length_is_used_is_exported(engine):
    model, X = model_of_a_length()
    assert len(set(assert_agrees(model, X[:50], engine)[0]["probability"])) > 2
    assert largest_difference(model._model, Exported.of(model._model, engine[0]), engine[1], 60) <= TOLERANCE


def test_onnx_counts_any_length_and_refuses_an_accent_that_stands_apart():
    program = Program({"text": "category"}, [("length", length_of(column("text", "text"), "text", "onnx"))])
    score, lengths = in_onnxruntime(as_onnx(program)), [*range(1, 70), 1000, 100_003]
    texts = [("a\né😀 " * length)[:length] for length in lengths]
    assert score(pa.table({"text": texts}))["length"].to_pylist() == lengths
    with pytest.raises(Exception, match="column 'text' holds an accent"):
        score(pa.table({"text": ["e\u0301"]}))


@given(st.lists(st.text(" a\té", max_size=6).filter(lambda text: text.strip() == text.strip(" ")), min_size=1))
def test_onnx_trims_as_the_standard_s_own_evaluator_does(texts):
    content = as_onnx(Program({"text": "category"}, [("trimmed", trimmed(column("text", "text")))]))
    for engine in ReferenceEvaluator(content), onnxruntime.InferenceSession(content):
        (found,) = engine.run(None, {"text": np.array(texts, object)[:, None]})
        assert found.ravel().tolist() == [text.strip() for text in texts]


def test_no_root_in_onnx_has_two_children_of_one_id():
    """onnxruntime 1.23 would take it for a leaf. The first root has split 1 and leaf 1, and the second is a leaf."""
    forest = Forest(np.array([0, 5]), np.zeros(2, int), np.array([2.0, 1.0]), np.array([[1, 3], [2, 4]]))
    found = items(leaves(packed([filled(column("x", "number"), 0)]), forest))
    content = as_onnx(Program({"x": "number"}, list(zip("ab", found, strict=True))))
    (trees,) = (node for node in onnx.load_from_string(content).graph.node if node.op_type == "TreeEnsemble")
    ids = {attribute.name: attribute.ints for attribute in trees.attribute}
    assert all(ids["nodes_truenodeids"][root] != ids["nodes_falsenodeids"][root] for root in ids["tree_roots"])
    assert in_onnxruntime(content)(pa.table({"x": [0.0, 1.0, 2.0]})).to_pydict() == {"a": [0, 2, 1], "b": [3, 3, 3]}


def test_a_model_too_large_for_onnx_is_refused(cli, monkeypatch):
    def overflowing(*_):
        raise EncodeError("Failed to serialize proto")

    for module, name, value in (onnx.checker, "MAXIMUM_PROTOBUF", 1000), (onnx.helper, "make_graph", overflowing):
        monkeypatch.setattr(module, name, value)
        assert "larger than the 2 GB" in cli("export", AUTO, "-o", "out", "--format", "onnx", status=1).err


@pytest.mark.parametrize(
    ("model", "flags", "written"),
    [
        ("format2/leaf_logistic", [], "model.json"),
        ("format2/auto", [], "model.onnx"),
        ("format2/leaf_logistic", ["--name", "churn"], "model.sql"),
    ],
)
def test_without_a_format_one_that_works_is_taken(cli, model, flags, written):
    assert written in cli("export", SAVED / f"{model}.catleaf", "-o", "out", *flags).err
    assert Path("out", written).exists()


def test_without_a_format_what_onnx_lacks_goes_to_sql(tmp_path):
    X = pd.DataFrame({"code": [f"a{at % 3}b{at}" for at in range(90)]})
    derived = {"middle": {"column": "code", "pattern": "a(.)b"}}
    model = CatLeafClassifier("none", model="logistic", C=1, derived=derived, on_leak="ignore")
    assert export_model(model.fit(X, np.arange(90) % 3 == 0), tmp_path)[0].name == "model.sql"


def test_text_is_refused_by_name_with_a_flag_that_works(cli):
    frame, words = churn(600), np.array(["late", "parcel", "refund", "thanks", "broken", "great", "price", "slow"])
    notes = [" ".join(note) for note in words[np.random.RandomState(0).randint(8, size=(600, 6))]]
    frame.assign(**{"my note": notes, "Churn": ["refund" in note for note in notes]}).to_csv("notes.csv", index=False)
    fit = ["fit", "notes.csv", "--target", "Churn", "--effort", 1, "-o", "m", "--on-leak", "ignore"]
    cli(*fit)
    said = cli("export", "m", "-o", "out", "--format", "onnx", status=1).err
    assert "free text in 'my note'" in said and "--categorical 'my note'" in said and not Path("out").exists()
    cli(*fit, "--categorical", "my note")
    cli("export", "m", "-o", "out", "--format", "onnx")


@pytest.mark.parametrize(
    ("model", "flags", "message"),
    [
        ("history", ["--format", "sql"], "history of earlier events. Fit it again with no --label-delay"),
        ("loo_groups_forest", ["--format", "onnx"], "the derived column 'year'"),
        ("auto", ["--format", "onnx", "--dialect", "postgres"], "Give --format sql"),
        ("auto", ["--format", "sql", "--name", "a;b"], "should be a small letter"),
        ("auto", ["--format", "onnx", "--interval", 0.9], "is for a number"),
    ],
)
def test_what_cannot_be_exported_is_refused(cli, model, flags, message):
    assert message in cli("export", SAVED / f"format2/{model}.catleaf", "-o", "out", *flags, status=1).err
    assert not Path("out").exists()


def test_columns_that_an_engine_takes_for_one_are_refused(tmp_path):
    X = pd.DataFrame(np.random.RandomState(0).randn(80, 2), columns=["x" * 63 + "a", "x" * 63 + "b"])
    model = CatLeafClassifier("none", model="logistic", C=1, on_leak="ignore").fit(X, X.sum(axis=1) > 0)
    with pytest.raises(CatleafError, match="PostgreSQL takes the columns"):
        export_model(model, tmp_path, "sql", dialect="postgres")


def test_an_export_that_differs_is_not_written(cli, monkeypatch):
    lowered = formats.lowered
    monkeypatch.setattr(
        formats,
        "lowered",
        lambda model, *more: lowered(
            replace(model, blend=replace(model.blend, offset=model.blend.offset + 0.001)), *more
        ),
    )
    assert "differs from catleaf" in cli("export", AUTO, "-o", "out", "--format", "sql", status=1).err
    assert not Path("out").exists()


def test_an_interval_s_end_near_zero_is_held_to_the_size_of_its_prediction():
    def apart(prediction, low):
        ours, theirs = (pa.table({"y": [y], "y_low": [end]}) for y, end in ((1.0, 1e-5), (prediction, low)))
        return differences(every_kind_model("regression")._model, ours, theirs).max()

    assert apart(1 + 2e-8, 1e-5 + 2e-8) < TOLERANCE < min(apart(1.0, 3e-5), apart(1 + 2e-5, 1e-5))


def test_without_its_engine_an_export_says_that_it_is_unchecked(cli, monkeypatch):
    monkeypatch.setattr(formats, "programs", lambda: None)
    assert "was not checked" in cli("export", AUTO, "-o", "out", "--format", "sql", "--dialect", "postgres").err
    assert "was not checked" in json.loads(Path("out/model.sql.json").read_text())["check"]
