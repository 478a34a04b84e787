import os

import pytest

from catleaf.inference.export.formats import Request
from catleaf.inference.export.postgres_server import private_server, programs


@pytest.fixture(scope="module")
def postgres():
    if not (folder := programs()):
        assert not os.environ.get("CATLEAF_NEEDS_POSTGRES")
        pytest.skip("PostgreSQL's server is not installed")
    with private_server(folder) as server:
        yield server


@pytest.fixture(scope="module", params=["onnx", "duckdb", "postgres"])
def engine(request):
    """What to export, and the server to run it on."""
    asked = Request("onnx") if request.param == "onnx" else Request("sql", request.param)
    return asked, request.getfixturevalue("postgres") if request.param == "postgres" else None
