import gzip
import hashlib
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from catleaf import CatleafError, CatleafWarning
from catleaf.core.settings.sections import Settings, Source
from catleaf.tables.sources import http
from catleaf.tables.sources.fetch import fetch
from catleaf.tables.sources.related import tables_at
from catleaf.tables.sources.snapshot import snapshot

CONTENT = b"a,y\n" + b"1,0\n" * 50_000
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def server(monkeypatch):
    """Answers each request as the next item of `script` says: a word, or a status, headers and a body."""
    monkeypatch.setattr(http, "FIRST_WAIT_SECONDS", 0.01)
    monkeypatch.setattr(http, "TIMEOUT_SECONDS", 1)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            action = running.script.pop(0)
            if action == "stall":
                time.sleep(1.5)
                return
            if isinstance(action, tuple):
                status, headers, body = action
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)
                return
            self.send_response(action if isinstance(action, int) else 200)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            if action in ("whole", "half"):
                self.wfile.write(CONTENT if action == "whole" else CONTENT[:100_000])

        def log_message(self, *_):
            pass

    running = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    running.url = f"http://127.0.0.1:{running.server_port}/table.csv?token=secret"
    threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
    yield running
    running.shutdown()
    running.server_close()


@pytest.fixture
def get(tmp_path):
    (tmp_path / "input").mkdir()
    (tmp_path / "input/own.csv").write_bytes(CONTENT)
    (tmp_path / "outside.csv").write_bytes(CONTENT)
    return lambda places, sha256=None: fetch(
        Source.model_validate({"from": places, "sha256": sha256}), tmp_path / "input", tmp_path / "raw"
    )


def test_passing_failures_are_retried(server, get):
    server.script = [503, "half", "stall", "whole"]
    copy, place = get(server.url, SHA256)
    assert (copy.name, copy.read_bytes(), "secret" in place) == ("table.csv", CONTENT, False)


def test_a_related_table_may_come_from_the_web(server, tmp_path):
    server.script = ["whole"]
    settings = Settings(related=[server.url])
    found = tables_at(snapshot(settings, tmp_path / "related"), settings.data.read)
    assert {name: len(table.load()) for name, table in found.items()} == {"table": 50_000}


def test_content_encoding_is_undone(server, get):
    server.script = [(200, {"Content-Encoding": "gzip"}, gzip.compress(CONTENT))]
    assert get(server.url)[0].read_bytes() == CONTENT


def test_the_server_says_how_long_to_wait(server, get, monkeypatch):
    monkeypatch.setattr(time, "sleep", (waits := []).append)
    server.script = [(429, {"Retry-After": "7"}, b""), (503, {"Retry-After": "soon"}, b""), "whole"]
    assert (get(server.url)[0].read_bytes(), waits) == (CONTENT, [7, 0.02])


def test_a_body_of_unknown_length_is_not_trusted_in_silence(server, get):
    server.script = [(200, {}, CONTENT[:1000])]
    with pytest.warns(CatleafWarning, match="did not say how long.*sha256"):
        get(server.url)


@pytest.mark.parametrize(
    ("script", "sha256", "message"),
    [
        (["half"] * 4, None, "broke off"),
        ([(200, {"Content-Encoding": "gzip"}, gzip.compress(CONTENT)[:-40])] * 4, None, "broke off"),
        ([(200, {"Content-Encoding": "compress"}, b"\x1f\x9d")], None, "packed the file as 'compress'"),
        ([(429, {"Retry-After": "3600"}, b"")], None, "a wait of 3,600 s"),
        ([404], None, "404"),
        (["whole"], "0" * 64, f"received {SHA256}"),
    ],
)
def test_a_failed_download_leaves_nothing(server, get, tmp_path, script, sha256, message):
    server.script = list(script)
    with pytest.raises(CatleafError, match=message) as caught:
        get(server.url, sha256)
    assert (server.script, list((tmp_path / "raw").iterdir()), "secret" in str(caught.value)) == ([], [], False)


def test_alternatives_are_tried_in_order(server, get):
    server.script = [404]
    with pytest.warns(CatleafWarning, match="Passed over"):
        copy, place = get(["package:no_such_package/a.csv", server.url, "own.csv", "never.csv"], SHA256)
    assert (place, copy.read_bytes()) == ("own.csv", CONTENT)


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ("gone.csv", "gone.csv: no such file"),
        ("../outside.csv", "outside input_dir"),
        ("package:tqdm/gone", "no such file"),
        ("ftp://127.0.0.1/a", "only http"),
    ],
)
def test_places_that_cannot_serve(get, place, message):
    with pytest.raises(CatleafError, match=message):
        get(place)
