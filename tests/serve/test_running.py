"""Starting and stopping the server, who may ask it, and replacing its model."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from pathlib import Path
from threading import Event

import pyarrow.parquet as pq
import pytest

from catleaf import load
from catleaf.serve import access
from catleaf.serve.source import ModelFile
from tests.helpers import ROOT, churn
from tests.servers import SAVED, TOKEN, Client, saved_records, serving

OLD, NEW = SAVED / "format2/none_logistic.catleaf", SAVED / "format2/leaf_logistic.catleaf"
RECORDS = saved_records("format2")[:2]


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv(access.TOKEN_VARIABLE, raising=False)


@pytest.fixture
def addresses(monkeypatch):
    """Where the command would have listened. No socket is opened."""
    asked = []

    def refuse(address, **_):
        asked.append(address)
        raise OSError("this test opens no socket")

    monkeypatch.setattr(socket, "create_server", refuse)
    return asked


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "0", "192.0.2.1", "localhost.example", "127.0.0.1.example"])
def test_any_host_but_loopback_needs_a_token(cli, addresses, monkeypatch, host):
    assert "needs a token" in cli("serve", OLD, "--host", host, status=1).err and not addresses
    monkeypatch.setenv(access.TOKEN_VARIABLE, TOKEN)
    assert "opens no socket" in cli("serve", OLD, "--host", host, status=1).err and addresses == [(host, 8000)]


def test_loopback_is_the_default(cli, addresses):
    for flags in [], ["--host", "localhost"], ["--host", "::1"]:
        cli("serve", OLD, *flags, status=1)
    assert addresses == [("127.0.0.1", 8000), ("127.0.0.1", 8000), ("::1", 8000)]


def test_a_token_that_is_empty_or_short_is_refused(cli, addresses, monkeypatch):
    for token in "", "secret":
        monkeypatch.setenv(access.TOKEN_VARIABLE, token)
        assert "16 or more" in cli("serve", OLD, status=1).err
    assert "Cannot open absent" in cli("serve", OLD, "--token-file", "absent", status=1).err and not addresses
    Path("token").write_bytes(f"\ufeff{TOKEN}\r\n".encode())
    assert access.read_token("token") == TOKEN


def test_a_bad_start_gets_one_message(cli, monkeypatch):
    with access.listen("127.0.0.1", 0, None) as taken:
        assert "is in use" in cli("serve", OLD, "--port", taken.getsockname()[1], status=1).err
    assert "65535" in cli("serve", OLD, "--port", 70000, status=1).err
    assert "--max-body is 0" in cli("serve", OLD, "--port", 0, "--max-body", 0, status=1).err
    assert "Cannot open absent" in cli("serve", "absent", "--port", 0, status=1).err
    assert "not a plain file" in cli("serve", OLD, "--port", 0, "--history", "-", status=1).err
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert "serve extra" in cli("serve", OLD, "--port", 0, status=1).err


def test_with_a_token_nothing_of_the_model_is_shown_without_it():
    with serving(OLD, TOKEN) as client:
        for path, body in ("/predict", RECORDS), ("/metrics", None), ("/drift", None), ("/openapi.json", None):
            for given in "", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", f"Basic {TOKEN}", "Bearer é":
                reply = client.ask(path, body, {"Authorization": given} if given else {}, status=401)
                assert reply.headers["WWW-Authenticate"] == "Bearer"
        assert client.ask("/health").json == {"status": "ok"} and "Churn" not in client.ask("/docs").text
        headers = {"Authorization": f"bearer {TOKEN}", "Host": "scores.example"}
        assert client.ask("/predict", RECORDS, headers).json["predictions"] == load(OLD).predict_records(RECORDS)
        assert client.ask("/health", None, headers).json["model"] == client.source.served.version


def test_with_no_token_other_sites_pages_are_refused():
    with serving(OLD) as client:
        for headers in {"Host": "site.example"}, {"Origin": "http://site.example"}, {"Origin": "null"}:
            client.ask("/predict", RECORDS, headers, status=403)
        for host in "localhost:8000", "[::1]:8000", "127.0.0.1":
            client.ask("/predict", RECORDS, {"Host": host, "Origin": f"http://{host}"})


def settle(source):
    source.look()
    source.look()


def test_a_replaced_model_drops_no_request(tmp_path):
    path, stopped = shutil.copy(OLD, tmp_path / "model"), Event()
    expected = {ModelFile(str(file)).served.version: load(file).predict_records(RECORDS) for file in (OLD, NEW)}
    assert len(set(map(str, expected.values()))) == 2
    with serving(path) as client, ThreadPoolExecutor(3) as pool:

        def answered(padding=0):
            reply = client.ask("/predict", [RECORDS[0] | {"note": " " * padding}, RECORDS[1]])
            assert reply.json["predictions"] == expected[reply.headers["Catleaf-Model"]]
            return reply.headers["Catleaf-Model"]

        def keep_asking(padding):
            return [answered(padding) for _ in takewhile(lambda _: not stopped.is_set(), range(2000))]

        askers, seen = [pool.submit(keep_asking, padding) for padding in (0, 0, 10_000)], []
        try:
            for source in OLD, NEW, OLD:
                shutil.copy(source, path)
                settle(client.source)
                seen.append(answered())
        finally:
            stopped.set()
        assert all(asker.result() for asker in askers) and seen == [*expected, seen[0]]
        assert client.metrics()["catleaf_model_reloads_total",] == 2


def test_a_damaged_file_leaves_the_old_model_until_it_is_mended(tmp_path, caplog):
    path, whole = Path(shutil.copy(OLD, tmp_path / "model")), NEW.read_bytes()
    flipped = whole[:200] + bytes([whole[200] ^ 1]) + whole[201:]
    with serving(path) as client:
        before, version = client.predict(RECORDS), client.source.served.version
        for content in whole[: len(whole) // 2], flipped, b"", None:
            path.unlink() if content is None else path.write_bytes(content)
            settle(client.source)
            client.source.look()  # a file is tried once
            health = client.ask("/health").json
            assert client.predict(RECORDS) == before and health["model"] == version
            assert ("Cannot open" if content is None else "damaged") in health["problem"]
        assert caplog.text.count("still serving") == client.metrics()["catleaf_model_failures_total",] == 4
        assert client.metrics()["catleaf_model_stale",] == 1

        path.write_bytes(whole[:100])
        client.source.look()  # it is still being written
        path.write_bytes(whole)
        settle(client.source)
        assert client.predict(RECORDS) == load(NEW).predict_records(RECORDS) != before
        assert client.ask("/health").json["problem"] is None and client.source.failures == 4


def test_a_history_is_that_of_predict_and_is_read_again(cli):
    model, rows = SAVED / "format2/history.catleaf", SAVED / "format2/rows.csv"
    log = churn(200, seed=2).assign(joined="2023-12-01")
    log[:1].to_csv("log.csv", index=False)
    with serving(model, history="log.csv") as client:
        before = client.predict(saved_records("format2"))
        log.to_csv("log.csv", index=False)
        settle(client.source)
        cli("predict", model, rows, "--history", "log.csv", "-o", "out.parquet")
        assert client.predict(saved_records("format2")) == pq.read_table("out.parquet").to_pylist() != before


def test_the_command_serves_watches_its_file_and_stops_on_a_signal(tmp_path):
    path, headers = shutil.copy(OLD, tmp_path / "model"), {"Authorization": f"Bearer {TOKEN}"}
    command = [sys.executable, "-m", "catleaf", "serve", path, "--port", "0", "--max-body", "5000"]
    environment = os.environ | {access.TOKEN_VARIABLE: TOKEN}
    with subprocess.Popen(command, cwd=ROOT, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            started = next(line for line in process.stderr if line.startswith("serving"))
            client = Client(int(re.search(r"http://127\.0\.0\.1:(\d+)/predict", started)[1]))
            client.ask("/predict", RECORDS, status=401)
            client.ask("/predict", RECORDS * 100, headers, status=413)
            first = client.ask("/health", None, headers).json["model"]
            shutil.copy(NEW, path)
            for _ in range(300):
                if (reply := client.ask("/predict", RECORDS, headers)).headers["Catleaf-Model"] != first:
                    break
                time.sleep(0.2)
            assert reply.json["predictions"] == load(NEW).predict_records(RECORDS)
        finally:
            process.terminate()
        assert process.stderr.read() == f"now serving model {reply.headers['Catleaf-Model']}\n"
    assert process.returncode == 143
