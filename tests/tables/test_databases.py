"""Reading SQLite, DuckDB and a real PostgreSQL, directly and by way of a snapshot."""

import shutil
import socket
import sqlite3
import sys
import traceback
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

import duckdb
import pytest

from catleaf import CatleafError, pipeline
from catleaf.core.settings import workspace
from catleaf.core.settings.sections import ReadOptions
from catleaf.tables.limits import MAX_CELL_BYTES
from catleaf.tables.sources.databases import database, duck, postgres, sqlite
from catleaf.tables.sources.related import ForeignKey, tables_at

ODD = 'a/b "c"; 100%s.d'
SHOP = """
    CREATE TABLE people (id integer PRIMARY KEY, boss integer REFERENCES people);
    CREATE TABLE "a/b ""c""; 100%s.d" ("select" integer, "x ""y"" {}" text, PRIMARY KEY ("x ""y"" {}", "select"));
    CREATE TABLE sales (who integer REFERENCES PEOPLE (ID), n integer, t text,
        FOREIGN KEY (t, n) REFERENCES "a/b ""c""; 100%s.d");
    CREATE VIEW totals AS SELECT who, sum(n) AS n FROM sales GROUP BY who;
    INSERT INTO people VALUES (1, NULL), (2, NULL);
    INSERT INTO "a/b ""c""; 100%s.d" VALUES (5, 'x');
    INSERT INTO sales VALUES (1, 5, 'x'), (1, 5, 'x'), (2, 5, 'x');
"""
PASSWORD = "hun@ter/2?&%"


@dataclass
class Example:
    place: str
    run: object


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data/input").mkdir(parents=True)


@pytest.fixture(name="sqlite")
def in_sqlite():
    def run(script):
        with closing(sqlite3.connect("data/input/a #b?.db")) as connection:
            connection.executescript(script)

    return Example("data/input/a #b?.db", run)


@pytest.fixture(name="duckdb")
def in_duckdb():
    def run(script):
        with duckdb.connect("data/input/sales.db") as connection:
            connection.execute(script)

    return Example("data/input/sales.db", run)


@pytest.fixture(name="server")
def on_server(postgres, monkeypatch):
    # These would lead to the user's own databases.
    for name in ("PGSERVICE", "PGHOSTADDR", "PGOPTIONS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PGPASSWORD", postgres.password)
    postgres.query("DROP SCHEMA IF EXISTS public, other CASCADE; CREATE SCHEMA public")
    return Example(f"postgresql://catleaf@127.0.0.1:{postgres.port}/postgres", postgres.query)


@pytest.fixture(params=["sqlite", "duckdb", "server"])
def example(request):
    return request.getfixturevalue(request.param)


def found(place):
    return tables_at(place, ReadOptions())


def cells(place):
    return {name: table.load().cells.to_pydict() for name, table in found(place).items()}


def download(**params):
    return pipeline.download({"labels": {"events": "sales"}, **params})


def content(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_a_database_and_its_snapshot_give_the_same_tables_and_constraints(example):
    example.run(SHOP)
    before = content("data/input")
    download(related=example.place)
    for place in (example.place, workspace.RELATED):
        assert {name: (table.key, table.foreign_keys) for name, table in found(place).items()} == {
            ODD: (['x "y" {}', "select"], []),
            "people": (["id"], [ForeignKey(["boss"], "people", ["id"])]),
            "sales": ([], [ForeignKey(["who"], "people", ["id"]), ForeignKey(["t", "n"], ODD, ['x "y" {}', "select"])]),
            "totals": ([], []),
        }
        assert cells(place) == {
            ODD: {"select": [5], 'x "y" {}': ["x"]},
            "people": {"id": [1, 2], "boss": [None, None]},
            "sales": {"who": [1, 1, 2], "n": [5, 5, 5], "t": ["x", "x", "x"]},
            "totals": {"who": [1, 2], "n": [10, 5]},
        }
    assert content("data/input") == before


def test_an_unchanged_database_gives_the_same_bytes(example):
    example.run(SHOP)
    download(related=example.place)
    first = content(workspace.RELATED)
    if "://" in example.place:  # A file has an order of its own, but a server moves its rows about.
        example.run("UPDATE sales SET who = who WHERE who = 1")
    download(related=example.place)
    assert content(workspace.RELATED) == first
    example.run("DELETE FROM sales WHERE who = 2")
    download(related=example.place)
    assert content(workspace.RELATED) != first


def test_awkward_text_and_no_rows_survive_any_batches(example, monkeypatch):
    for module, name in ((sqlite, "BATCH_CELLS"), (duck, "BATCH_CELLS"), (postgres, "_BATCH_BYTES")):
        monkeypatch.setattr(module, name, 1)
    texts = ['a,"b"\nc', "\\.", "é", None, "z" * (MAX_CELL_BYTES + 1)]
    values = ", ".join("(NULL)" if text is None else f"('{text}')" for text in texts)
    example.run(f"CREATE TABLE empty (a integer); CREATE TABLE t (a text); INSERT INTO t VALUES {values}")
    read = cells(example.place)
    assert read["empty"] == {"a": []}
    assert sorted(read["t"]["a"], key=str) == sorted([*texts[:-1], "z" * (MAX_CELL_BYTES // 4)], key=str)


@pytest.mark.parametrize("example", ["duckdb", "server"], indirect=True)
def test_each_type_keeps_its_meaning(example, monkeypatch):
    monkeypatch.setenv("PGTZ", "Asia/Tokyo")
    monkeypatch.setenv("PGDATESTYLE", "German")
    uuid, day = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", datetime(2024, 1, 31)
    expected = {
        "1.25::numeric(8, 2)": 1.25,
        "9007199254740993::numeric(30, 4)": 9007199254740993,
        "123456789012345678901234::numeric(30, 4)": "123456789012345678901234",
        "0.1::float8 + 0.2::float8": 0.1 + 0.2,
        "'NaN'::float8": None,
        "7::smallint": 7,
        "true": True,
        f"'{uuid}'::uuid": uuid,
        "'pro'::plan": "pro",
        "'007'::varchar": "007",
        "'ab'::bytea": r"\x6162",
        "date '2024-01-31'": day,
        "date 'infinity'": None,
        "timestamp '-infinity'": None,
        "timestamptz 'infinity'": None,
        "timestamp '2024-01-31 10:00:00.000001'": day.replace(hour=10, microsecond=1),
        "timestamptz '2024-01-31 10:00:00+02'": day.replace(hour=8, tzinfo=UTC),
        "interval '90 minutes'": 5400,
        "time '10:30'": "10:30:00",
    }
    unread = ["'{}'::json", "ARRAY[1, 2]", "repeat('a', 99)::bytea"]
    columns = ", ".join(f'{sql} AS "{at}"' for at, sql in enumerate([*expected, *unread]))
    example.run(f"""
        CREATE TYPE plan AS ENUM ('pro'); CREATE TABLE t AS SELECT {columns};
        CREATE SCHEMA other; CREATE TABLE other.t AS SELECT ARRAY[1] AS a;
    """)
    read = cells(example.place)
    assert dict(zip(expected, (values[0] for values in read["t"].values()), strict=True)) == expected
    assert read["other.t"] == {"a": [None]}


def test_sqlite_columns_get_the_type_of_all_their_values(sqlite):
    sqlite.run("""
        CREATE TABLE t (mixed, number, gappy INT, long, day DATE, unix DATETIME, julian DATETIME, year DATE,
            photo BLOB, id BLOB, broken TEXT, twice AS (2 * number), parent REFERENCES absent);
        INSERT INTO t VALUES
            (1, 1, '', 9007199254740993, '2024-01-31', 1706659200, 2460340.5, 2024, zeroblob(99), x'00ff',
                CAST(x'61ff' AS TEXT), NULL),
            ('a', 1.5, 3, 0.5, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
        CREATE INDEX reversed ON t (number DESC); CREATE VIRTUAL TABLE words USING fts5(a); ANALYZE;
    """)
    day = [datetime(2024, 1, 31), None]
    expected = {"mixed": ["1", "a"], "number": [1, 1.5], "gappy": [None, 3], "long": ["9007199254740993", "0.5"]}
    expected |= {"day": ["2024-01-31", None], "unix": day, "julian": day, "year": [2024, None]}
    expected |= {"id": [r"\x00ff", None], "broken": ["a\ufffd", None], "twice": [2, 3], "parent": [None, None]}
    assert cells(sqlite.place) == {"t": expected}
    assert found(sqlite.place)["t"].foreign_keys == []


def test_sqlite_with_a_log_is_read_whole_and_left_as_it_was():
    with closing(sqlite3.connect("data/input/live.db")) as writer:
        writer.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (a); INSERT INTO t VALUES (1)")
        shutil.copytree("data/input", "with_index")
        shutil.copytree("data/input", "without_index", ignore=shutil.ignore_patterns("*-shm"))
        assert cells("data/input") == {"t": {"a": [1]}}
    for folder in ("data/input", "with_index", "without_index"):
        before = content(folder)
        assert cells(folder) == {"t": {"a": [1]}}
        assert content(folder) == before


@pytest.mark.parametrize("example", ["sqlite", "duckdb"], indirect=True)
def test_a_broken_view_or_file_is_named(example):
    example.run("CREATE TABLE gone (a integer); CREATE VIEW v AS SELECT a FROM gone; DROP TABLE gone")
    with pytest.raises(CatleafError, match=r"Cannot read table 'v' of .*gone.*under tables"):
        download(related=example.place)
    Path(example.place).write_bytes(Path(example.place).read_bytes()[:200])
    with pytest.raises(CatleafError, match=r"Cannot read data/input/.*copy the file again"):
        found(example.place)


def test_postgres_gives_partitions_as_one_table_and_its_own_types_as_plain_ones(server):
    server.run("""
        CREATE DOMAIN amount AS numeric;
        CREATE TABLE t (id int PRIMARY KEY, a amount, m money, c char(4), p point) PARTITION BY HASH (id);
        CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        CREATE TABLE child (id int REFERENCES t);
        CREATE MATERIALIZED VIEW later AS SELECT 1 WITH NO DATA;
        INSERT INTO t VALUES (3, 'NaN', 1200.5, 'a', '(1,2)'), (1, 0.5, NULL, NULL, NULL);
    """)
    t = {"id": [1, 3], "a": [0.5, None], "m": [None, 1200.5], "c": [None, "a"], "p": [None, "(1,2)"]}
    assert cells(server.place) == {"child": {"id": []}, "t": t}
    assert found(server.place)["child"].foreign_keys == [ForeignKey(["id"], "t", ["id"])]


def test_postgres_is_only_read(server):
    server.run("CREATE SEQUENCE s; CREATE VIEW v AS SELECT nextval('s')")
    with pytest.raises(CatleafError, match="read-only transaction"):
        cells(server.place)


def test_a_snapshot_shows_one_moment(server, monkeypatch):
    server.run("CREATE TABLE a (n int); CREATE TABLE b (n int)")
    write = database.Database.write

    def write_as_rows_arrive(*arguments):
        write(*arguments)
        server.run("INSERT INTO b VALUES (1)")

    monkeypatch.setattr(database.Database, "write", write_as_rows_arrive)
    download(related=server.place)
    assert cells(workspace.RELATED) == {"a": {"n": []}, "b": {"n": []}}


@pytest.mark.parametrize("password", [PASSWORD, quote(PASSWORD, safe="")])
@pytest.mark.parametrize("form", ["postgres://reader:{0}@{1}", "postgresql+psycopg2://reader@{1}?password={0}"])
def test_a_password_opens_the_server_and_is_shown_nowhere(server, postgres, form, password):
    server.run(f"""
        DROP ROLE IF EXISTS reader; CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}';
        CREATE TABLE t AS SELECT 1 AS a; CREATE TABLE private (a int);
        GRANT USAGE ON SCHEMA public TO reader; GRANT SELECT ON t TO reader;
    """)
    address = f"127.0.0.1:{postgres.port}/postgres"
    url = form.format(password, address)
    assert cells(url) == {"t": {"a": [1]}}
    said = [repr(found(url)), found(url)["t"].load().origin.name]
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        mistakes = {
            form.format(password + "x", address): "authentication failed",
            form.format(password, address + "x"): "does not exist",
            form.format(password, address + "%zz"): "percent-encoded",
            form.format(password, address.replace("/", "x/")): "not a valid URL",
            form.format(password, f"127.0.0.1:{unanswered.getsockname()[1]}/shop"): "refused",
            url.replace("postgres", "other", 1): "no kind of database",
        }
        for mistake, message in mistakes.items():
            with pytest.raises(CatleafError, match=message) as error:
                found(mistake)
            said += traceback.format_exception(error.value)
    for params in ({"related": url}, {"related": {"a": url}}, {"tables": {"t": {"from": url}}}, {"tables": [url]}):
        with pytest.raises(CatleafError, match=r"holds a password.*PGPASSWORD or ~/.pgpass") as error:
            download(**params)
        said += traceback.format_exception(error.value)
    assert not [text for text in said if "hun" in text or "ter/2" in text or "ter%2F" in text]


def test_an_absent_driver_is_named(server, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(CatleafError, match="needs catleaf's postgres extra"):
        found(server.place)
