"""A real server on loopback, in a thread of the test's process."""

import json
import socket
import threading
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from http.client import HTTPConnection, HTTPMessage

from prometheus_client.parser import text_string_to_metric_families

from catleaf import read_table
from catleaf.serve.access import listen
from catleaf.serve.server import server_of
from catleaf.serve.source import ModelFile
from tests.helpers import ROOT

SAVED = ROOT / "tests/saved"
TOKEN = "a-token-for-these-tests"


@dataclass
class Reply:
    status: int
    headers: HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)


@dataclass
class Client:
    port: int
    source: ModelFile | None = None

    def ask(self, path, body=None, headers=None, status=200):
        """A list or a dict goes as JSON, bytes as they are, and an iterator in chunks. `status` may be None."""
        body = json.dumps(body).encode() if isinstance(body, list | dict) else body
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("GET" if body is None else "POST", path, body, headers or {})
            response = connection.getresponse()
            reply = Reply(response.status, response.headers, response.read().decode())
        assert status in (None, reply.status), reply.text
        return reply

    def predict(self, records, query=""):
        return self.ask(f"/predict?{query}", records).json["predictions"]

    def metrics(self):
        """By name and then labels' values, in the order of the labels' names."""
        families = text_string_to_metric_families(self.ask("/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        return {
            (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value for sample in samples
        }

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=60)


@contextmanager
def serving(model, token=None, limit=1_000_000, history=None, related=()):
    """Nothing watches the file, so a test calls `source.look()` itself."""
    source = ModelFile(str(model), history, list(map(str, related)))
    with listen("127.0.0.1", 0, token) as listener:
        server, client = server_of(source, token, limit), Client(listener.getsockname()[1], source)
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        try:
            yield client
        finally:
            server.should_exit = True
            thread.join()


def records_of(frame):
    return json.loads(frame.to_json(orient="records", date_format="iso"))


@cache
def saved_records(folder):
    return records_of(read_table(SAVED / folder / "rows.csv", as_text=True))
