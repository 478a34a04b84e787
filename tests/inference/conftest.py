import pytest

from catleaf.inference.export.formats import Request


@pytest.fixture(scope="module", params=["onnx", "duckdb", "postgres"])
def engine(request):
    """What to export, and the server to run it on."""
    asked = Request("onnx") if request.param == "onnx" else Request("sql", request.param)
    return asked, request.getfixturevalue("postgres") if request.param == "postgres" else None
