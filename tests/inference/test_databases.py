"""An SQL export among a database's own types, settings, roles and files."""

from dataclasses import replace
from functools import cache

import duckdb
import numpy as np
import pandas as pd
import pytest

from catleaf import CatLeafClassifier, CatleafError, export_model
from catleaf.inference.export import duckdb_script, sql_types
from catleaf.inference.export.formats import DIALECTS, Exported, Request
from catleaf.inference.export.postgres_server import PostgresError

pytestmark = pytest.mark.filterwarnings("ignore::catleaf.CatleafWarning")
LEVELS = {
    "member": ["yes", "no"],
    "shop": ["7", "12"],
    "big": ["7", "1234567"],
    "slot": ["08:00", "09:30"],
    "clock": ["08:00:00", "09:30:00"],
    "version": ["1.1", "1.10"],
    "zip": ["007", "120"],
    "host": ["10.0.0.1", "10.0.0.2"],
    "plan": ["pro", "PRO"],
    "age": [20.0, 30.0],
    "share": [0.0, 1.0],
    "at": ["2024-01-01 10:00:00", "2024-01-01 23:00:00"],
}


@cache
def model_of(*names):
    X = pd.DataFrame({name: np.array(LEVELS[name])[np.arange(80) >> at & 1] for at, name in enumerate(names)})
    codes = [name for name in names if name not in ("age", "share", "at")]
    model = CatLeafClassifier("none", model="logistic", C=1, categorical=codes, on_leak="ignore", split="random")
    return model.fit(X, np.arange(80) % 2 * (np.arange(80) < 60))


def script(model, dialect, name="typed"):
    return Exported.of(model._model, Request("sql", dialect, name)).content.decode()


def scored(dialect, postgres, model, setup):
    """The probabilities for the table t, which `setup` makes."""
    if dialect == "duckdb":
        rows = duckdb.connect().execute(f"{script(model, dialect)}{setup}; SELECT probability FROM typed_predict('t')")
        return [probability for (probability,) in rows.fetchall()]
    asking = "SELECT p.probability FROM t, typed_predict(t.*) AS p;"
    return list(map(float, postgres.query(f"{script(model, dialect)}{setup}; {asking}").split()))


def expected(model, **cells):
    return pytest.approx(model.predict_proba(pd.DataFrame(cells))[:, 1].tolist())


@pytest.mark.parametrize(
    ("column", "kind", "holds"),
    [
        ("member", "boolean", True),
        ("shop", "integer", True),
        ("shop", "float8", True),
        ("clock", "time", True),
        ("plan", "char(9)", True),
        ("share", "boolean", True),
        ("age", "decimal(5, 3)", True),
        ("big", "real", False),
        ("slot", "time", False),
        ("version", "float8", False),
        ("version", "decimal(5, 3)", False),
        ("zip", "bigint", False),
        ("shop", "json", False),
        ("shop", "bytea", False),
        ("age", "text", False),
        ("at", "timestamptz", False),
    ],
)
@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_column_in_another_type_scores_the_same_or_stops(postgres, dialect, column, kind, holds):
    model, cell = model_of(column), LEVELS[column][1]
    table = f"CREATE TEMP TABLE t AS SELECT CAST('{str(cell).removesuffix('.0')}' AS {kind}) AS \"{column}\""
    if holds:
        assert scored(dialect, postgres, model, table) == expected(model, **{column: [cell]})
    else:
        with pytest.raises((duckdb.Error, PostgresError), match=f"column '{column}' is a "):
            scored(dialect, postgres, model, table)


@pytest.mark.parametrize(
    ("dialect", "column", "cell"),
    [("postgres", "host", "inet '10.0.0.2'"), *((dialect, "age", "true") for dialect in DIALECTS)],
)
def test_an_address_and_a_boolean_among_numbers_stop(postgres, dialect, column, cell):
    with pytest.raises((duckdb.Error, PostgresError), match=f"column '{column}' is a "):
        scored(dialect, postgres, model_of(column), f"CREATE TEMP TABLE t AS SELECT {cell} AS {column}")


@pytest.mark.parametrize(
    ("dialect", "setup", "kind"),
    [
        ("duckdb", "", "text COLLATE nocase"),
        ("duckdb", "SET default_collation = 'nocase';", "text"),
        ("duckdb", "", "enum('pro', 'PRO', 'Pro')"),
        ("postgres", "CREATE TYPE pg_temp.plan AS enum('pro', 'PRO', 'Pro');", "pg_temp.plan"),
        ("postgres", "CREATE DOMAIN pg_temp.plan AS varchar(9);", "pg_temp.plan"),
    ],
)
def test_text_is_exact_under_any_collation_and_in_an_enum(postgres, dialect, setup, kind):
    setup += f"CREATE TEMP TABLE t (plan {kind}); INSERT INTO t VALUES ('pro'), ('PRO'), ('Pro')"
    assert scored(dialect, postgres, model_of("plan"), setup) == expected(model_of("plan"), plan=["pro", "PRO", "Pro"])


@pytest.mark.parametrize("zone", ["Europe/Paris", "UTC"])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_an_instant_scores_the_same_in_any_zone(postgres, dialect, zone):
    X = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=200, freq="43h", tz=zone)})
    model = CatLeafClassifier("none", model="logistic", C=1, on_leak="ignore", split="random")
    model.fit(X, X["at"].dt.hour.to_numpy() > 11)
    cells = ", ".join(f"('{instant}')" for instant in X["at"][::20])
    table = f"SET TimeZone = 'Asia/Tokyo'; CREATE TEMP TABLE t (\"at\" timestamptz); INSERT INTO t VALUES {cells}"
    assert scored(dialect, postgres, model, table) == expected(model, at=X["at"][::20])


def test_duckdb_scores_with_a_model_in_an_attached_file(tmp_path):
    model = model_of("plan", "age")
    with duckdb.connect(tmp_path / "models.duckdb") as connection:
        connection.execute(script(model, "duckdb"))
    connection = duckdb.connect()
    connection.execute(script(model_of("shop"), "duckdb"))
    connection.execute(f"ATTACH '{tmp_path}/models.duckdb' (READ_ONLY); CREATE TABLE t AS SELECT 'PRO' plan, 25 age")
    found = connection.sql("SELECT probability FROM models.typed_predict('t')").fetchall()
    assert list(found[0]) == expected(model, plan=["PRO"], age=[25])


def test_postgres_takes_subqueries_of_different_types_in_one_session(postgres):
    model = model_of("shop", "age")
    asking = "SELECT p.probability FROM (SELECT {}) AS t, typed_predict(t.*) AS p;".format
    rows = [
        "12 AS shop, 25 AS age",
        "ARRAY[1] AS x, NULL AS y, 25.0 AS age, '12' AS shop",
        "12 AS shop, real '25' AS age",
    ]
    found = postgres.query(script(model, "postgres") + "".join(map(asking, rows)))
    assert list(map(float, found.split())) == expected(model, shop=["12"] * 3, age=[25] * 3)
    for row, message in ("12 AS shop", 'lacks the column "age"'), ("12.5 AS shop, 1 AS age", "'shop' is a category"):
        with pytest.raises(PostgresError, match=message):
            postgres.query(asking(rows[0]) + asking(row))


def test_a_reload_keeps_who_may_score_and_no_table_of_the_earlier_model(postgres):
    small, large = (script(model, "postgres", "granted") for model in (model_of("shop"), model_of("shop", "plan")))
    asking = "SELECT p.probability FROM (SELECT 12 AS shop, 'pro' AS plan) AS t, granted_predict(t.*) AS p;"
    postgres.query(
        f'{small} CREATE ROLE "a reader"; CREATE ROLE other; GRANT SELECT ON granted_dictionary_1 TO "a reader";'
    )
    found = postgres.query(f'{large} SET ROLE "a reader"; {asking}')
    assert [float(found)] == expected(model_of("shop", "plan"), shop=["12"], plan=["pro"])
    with pytest.raises(PostgresError, match="permission denied"):
        postgres.query(f"SET ROLE other; {asking}")
    tables = postgres.query(f"{small} SELECT tablename FROM pg_tables WHERE tablename LIKE 'granted%';")
    assert tables.split() == ["granted_dictionary_1"]


def test_the_check_stops_an_export_that_allows_a_type_which_respells(tmp_path, monkeypatch):
    export_model(model_of("slot"), tmp_path, "sql")
    monkeypatch.setattr(sql_types, "TIME", replace(sql_types.TIME, keeps=".*"))
    with pytest.raises(CatleafError, match="differs from catleaf"):
        export_model(model_of("slot"), tmp_path, "sql")


def test_the_check_stops_an_export_that_follows_a_collation(tmp_path, monkeypatch):
    monkeypatch.setattr(duckdb_script, "_EXACTLY", " COLLATE nocase")
    with pytest.raises(CatleafError, match="differs from catleaf"):
        export_model(model_of("plan"), tmp_path, "sql")
