import os
import re
import runpy
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

from catleaf import read_table
from catleaf.cli.main import main
from catleaf.core.console import VERBOSE
from catleaf.estimators.whole_model import WholeModel
from catleaf.inference.export.postgres_server import private_server, programs
from catleaf.pipeline import script
from tests.helpers import ROOT, churn

# Most tests read the details. Those of the short form take the fixture `terse`.
os.environ[VERBOSE] = "1"
settings.register_profile(
    "quick", derandomize=True, max_examples=50, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """Tests that run DVC take longest, so they start first. They alternate with quick ones, as workers take two."""
    slow = [item for item in items if "project" in item.fixturenames or re.search("clone|wheel|page_runs", item.name)]
    quick = [item for item in items if item not in slow]
    items[:] = [item for pair in zip_longest(slow, quick) for item in pair if item]


@pytest.fixture(scope="session", autouse=True)
def not_validating():
    """Validation changes no prediction and takes longer than a fit, so `save` does it only in tests that ask."""
    with pytest.MonkeyPatch.context() as patch:
        default = WholeModel._measure_for_saving
        patch.setattr(WholeModel, "_measure_for_saving", lambda _: None)
        yield default


@pytest.fixture
def validating(not_validating, monkeypatch):
    """Let `save` validate, as it does for users."""
    monkeypatch.setattr(WholeModel, "_measure_for_saving", not_validating)


@pytest.fixture(scope="session")
def public_data():
    if not os.environ.get("CATLEAF_DATA"):
        pytest.skip("CATLEAF_DATA is not set, and this test needs the public tables")
    return Path(os.environ["CATLEAF_DATA"])


@pytest.fixture(scope="module")
def postgres():
    if not (folder := programs()):
        assert not os.environ.get("CATLEAF_NEEDS_POSTGRES")
        pytest.skip("PostgreSQL's server is not installed")
    with private_server(folder) as server:
        yield server


@dataclass
class Result:
    status: int
    out: str
    err: str


def result_of(program, capsys, status):
    capsys.readouterr()
    try:
        program()
        code = 0
    except SystemExit as stop:
        code = stop.code
    result = Result(code, *capsys.readouterr())
    assert result.status == status, result.err
    return result


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command in this process, in a folder of its own."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments, status=0: result_of(lambda: main(list(map(str, arguments))), capsys, status)


@pytest.fixture
def stages(capsys, tmp_path, monkeypatch):
    """Run the scripts of those stages in this process, in the folder of `cli`."""
    monkeypatch.chdir(tmp_path)
    for name in "start_quickly", "import_lightly":  # which are for a process of their own
        monkeypatch.setattr(script, name, lambda: None)

    def run(names):
        for name in names:
            runpy.run_path(str(ROOT / f"stages/{name}.py"), run_name="__main__")

    return lambda *names, status=0: result_of(lambda: run(names), capsys, status)


@pytest.fixture
def terse(monkeypatch):
    """Have commands and stages say only what they do by default."""
    monkeypatch.delenv(VERBOSE)


@pytest.fixture
def read(tmp_path):
    """A file's content as columns of plain values."""

    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        frame = read_table(path, **options)
        return {name: [None if pd.isna(cell) else cell for cell in frame[name]] for name in frame}

    return read


@pytest.fixture
def churn_file(tmp_path):
    churn(600).to_csv(tmp_path / "churn.csv", index=False)
    return tmp_path / "churn.csv"
