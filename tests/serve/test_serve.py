"""What the server answers: scores, refusals, its own description and drift."""

import json
import re
from http.client import HTTPResponse

import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catleaf.cli.main import main
from catleaf.inference.score import drift_of
from catleaf.serve import recent
from catleaf.tables.frames import as_table
from tests.helpers import churn
from tests.servers import SAVED, records_of, saved_records, serving

pytestmark = pytest.mark.xdist_group("serve")
# Markup, Markdown, and what a Prometheus label must escape.
ODD = '<img src=x> *a* "b\\'
LIMIT = 200_000


def customers(rows, seed):
    return churn(rows, seed).rename(columns={"months": ODD})


NEW = customers(300, 1).drop(columns="Churn")
RECORD = records_of(NEW)[0]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serve")
    customers(1000, 0).to_csv(folder / "t.csv", index=False)
    (folder / "few.yaml").write_text("gb: {n_estimators: 10, max_leaves: 4}")
    flags = ["--target", "Churn", "--id", "customer", "--method", "leaf", "--no-validate", "--quiet"]
    main(["fit", f"{folder}/t.csv", *flags, "--config", f"{folder}/few.yaml", "-o", f"{folder}/model"])
    return folder / "model"


@pytest.fixture(scope="module")
def client(model):
    with serving(model, limit=LIMIT) as client:
        yield client


@pytest.mark.parametrize("name", ["blends2/binary", "blends2/multiclass", "blends2/regression", "format1/auto"])
def test_the_scores_are_exactly_those_of_predict(cli, name):
    path, records = SAVED / f"{name}.catleaf", saved_records(name.split("/")[0])
    number = "regression" in name
    cli("predict", path, path.with_name("rows.csv"), "-o", "out.parquet", *["--interval", 0.8] * number)
    expected, query = pq.read_table("out.parquet").to_pylist(), "interval=0.8" * number
    with serving(path) as client:
        assert client.predict(records, query) == expected
        assert client.predict(records * 20, query)[: len(records)] == expected  # long enough to go to a thread
        for record, prediction in list(zip(records, expected, strict=True))[:5]:
            assert client.predict(record, query) == [prediction | ({"row": 1} if "row" in prediction else {})]
        described = client.ask("/openapi.json").json["components"]["schemas"]["Prediction"]["properties"]
        assert client.predict(records[0], f"{query}&reasons=1")[0].keys() <= described.keys()


def test_reasons_are_those_of_explain(cli):
    path = SAVED / "blends2/multiclass.catleaf"
    cli("explain", path, path.with_name("rows.csv"), "-o", "out.parquet", "--top", 2, "--class", "sales")
    theirs = pq.read_table("out.parquet")
    with serving(path) as client:
        ours = [
            prediction["explanation"]
            for prediction in client.predict(saved_records("blends2"), "reasons=2&class=sales")
        ]
    assert ours == theirs.drop_columns(theirs.column_names[0]).to_pylist()


def test_json_numbers_and_nulls_score_as_a_file_does(cli, model, client):
    NEW.to_csv("new.csv", index=False)
    cli("predict", model, "new.csv", "-o", "out.parquet")
    assert client.predict(records_of(NEW)) == pq.read_table("out.parquet").to_pylist()
    assert client.predict([]) == []
    assert client.predict(RECORD | {"customer": 2**70})[0]["customer"] == 2**70


def test_a_warning_goes_to_the_caller(client):
    assert "warnings" not in client.ask("/predict", RECORD).json
    assert "'PRO' are scored as unseen" in client.ask("/predict", RECORD | {"plan": "PRO"}).json["warnings"][0]


@pytest.mark.parametrize(
    ("field", "cell", "problem"),
    [
        ("spend", '"lots"', "'lots' is not a number"),
        ("spend", "NaN", "Send null"),
        ("spend", "1e999", "too large"),
        ("spend", "9" * 5000, "too large"),
        ("spend", '1, "spend": 2', "given twice"),
        ("spend", "[1]", "a list is not"),
        ("joined", '"soon"', "'soon' is not a date"),
        ("plan", '"\\ud800"', "no character"),
        ("plan", '{"name": "pro"}', "needs this field"),
        ("plan", None, "needs this field"),
        ("customer", "[1]", "not an ID"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_record_gets_a_422_that_names_the_field(client, field, cell, problem):
    others = json.dumps({name: value for name, value in RECORD.items() if name != field})
    bad = others if cell is None else f'{others[:-1]}, "{field}": {cell}}}'
    answer = client.ask("/predict", f"[{json.dumps(RECORD)}, {bad}]".encode(), status=422).json
    assert (answer["record"], answer["field"]) == (1, field) and problem in answer["error"]


@pytest.mark.parametrize(
    ("path", "body", "status", "problem"),
    [
        ("/predict", b"", 400, "not JSON"),
        ("/predict", b"plan,spend\npro,3", 400, "not JSON"),
        ("/predict", json.dumps(RECORD).encode("utf-16"), 400, "not UTF-8"),
        ("/predict", b"[" * 100_000, 400, "nested too deeply"),
        ("/predict", b'{"a":' * 20 + b"1" + b"}" * 20, 422, "nested too deeply"),
        ("/predict", [list(RECORD.values())], 422, "not an object"),
        ("/predict", {"records": [RECORD]}, 422, "Send the list alone"),
        ("/predict?reason=3", RECORD, 422, "Did you mean 'reasons'"),
        ("/predict?reasons=yes", RECORD, 422, "a whole number"),
        ("/predict?reasons=-1", RECORD, 422, "0 or more"),
        ("/predict?reasons=1&reasons=2", RECORD, 422, "twice"),
        ("/predict?interval=0.9", RECORD, 422, "predicts classes"),
        ("/predict?reasons=1&class=Yes", RECORD, 422, "one score"),
        ("/predict", None, 405, "POST /predict"),
        ("/score", RECORD, 404, "POST /predict"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_gets_the_remedy(client, path, body, status, problem):
    assert problem in client.ask(path, body, status=status).json["error"]


def test_a_compressed_body_is_refused(client):
    client.ask("/predict", b"\x1f\x8b", {"Content-Encoding": "gzip"}, status=415)


_CELLS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | st.dates().map(str),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


@given(st.sampled_from(list(RECORD)), _CELLS)
def test_any_value_is_scored_or_refused_by_name(client, field, cell):
    reply = client.ask("/predict?reasons=1", RECORD | {field: cell}, status=None)
    assert reply.status == 200 or (reply.status == 422 and reply.json["field"].startswith(field)), reply.text


@pytest.mark.parametrize(
    "start",
    [
        b"Content-Length: 9000000000\r\n\r\n",
        b"Content-Length: 9000000000\r\nExpect: 100-continue\r\n\r\n",
        b"Transfer-Encoding: chunked\r\n\r\n" + b"%x\r\n%s\r\n" % (LIMIT + 1, b" " * (LIMIT + 1)),
    ],
    ids=["stated", "announced", "chunked"],
)
def test_a_413_does_not_wait_for_the_body_to_end(client, start):
    with client.connect() as connection:
        connection.sendall(b"POST /predict HTTP/1.1\r\nHost: localhost\r\n" + start)
        with HTTPResponse(connection) as response:
            response.begin()
            assert response.status == 413 and "200,000 bytes" in json.load(response)["error"]


def test_the_limit_is_exact_and_a_client_that_sends_it_all_still_hears_the_413(client):
    body = json.dumps(RECORD).encode().ljust(LIMIT)
    assert client.predict(body) == client.predict(iter([body[:50], body[50:]])) == client.predict(RECORD)
    for over in body + b" ", iter([body, b" "]), body * 50:
        client.ask("/predict", over, {"Connection": "close"}, status=413)


def test_the_description_is_made_from_the_models_columns(client):
    document = client.ask("/openapi.json").json
    record = document["components"]["schemas"]["Record"]
    assert set(record["properties"]) == set(RECORD) and set(record["required"]) == set(RECORD) - {"customer"}
    assert sorted(record["properties"]["plan"]["examples"]) == ["basic", "pro", "team"]
    assert record["properties"]["spend"]["type"][0] == "number"
    example = document["paths"]["/predict"]["post"]["requestBody"]["content"]["application/json"]["example"]
    assert None not in example[0].values() and list(client.ask("/predict", example).json) == ["predictions"]
    for path in document["paths"].keys() - {"/predict"}:
        client.ask(path)


def test_the_page_needs_nothing_from_another_host(client):
    page = client.ask("/docs")
    assert page.headers["Content-Security-Policy"].startswith("default-src 'self'")
    for name in re.findall(r'(?:href|src)="((?!data:)[^"]*)"', page.text):
        assert "://" not in client.ask(f"/{name}").text
    assert client.ask("/", status=307).headers["Location"] == "docs"


def test_drift_is_that_of_the_latest_records(model, monkeypatch):
    monkeypatch.setattr(recent, "SAMPLE_ROWS", len(NEW))
    in_days = NEW.assign(**{ODD: NEW[ODD] * 30})
    with serving(model) as client:
        assert client.ask("/drift").json == {"records": 0, "findings": []}
        client.predict(records_of(NEW))
        client.ask("/predict", [{}], status=422)
        calm = client.metrics()
        assert (calm["catleaf_drift_records",], calm["catleaf_drift_findings",]) == (300, 0)
        assert calm["catleaf_records_total",] == 300 and calm["catleaf_predict_seconds_count",] == 1
        assert [calm["catleaf_requests_total", "/predict", status] for status in ("200", "422")] == [1, 1]

        for start in range(0, 300, 100):
            client.predict(records_of(in_days[start : start + 100]))
        changed, expected = client.metrics(), drift_of(client.source.served.model, [as_table(in_days)])
        assert expected.findings[0].column == ODD and changed["catleaf_drift_finding", ODD, expected.findings[0].kind]
        assert [changed["catleaf_drift_distance", column.name] for column in expected.columns] == [
            column.distance for column in expected.columns
        ]
        assert changed["catleaf_drift_score_distance", expected.scores[0].name] == expected.scores[0].distance
        assert [finding["message"] for finding in client.ask("/drift").json["findings"]] == [
            finding.message for finding in expected.findings
        ]

        client.predict(records_of(NEW))
        assert client.ask("/drift").json == {"records": 300, "findings": []}


def test_a_model_with_no_profile_gives_no_drift_figures():
    with serving(SAVED / "format2/none_tree.catleaf") as client:
        client.predict(saved_records("format2"))
        client.ask("/made-up", status=404)
        names = client.metrics()
        assert ("catleaf_requests_total", "other", "404") in names and not any("drift" in name for name, *_ in names)
        assert "no profile" in client.ask("/drift", status=404).json["error"]
