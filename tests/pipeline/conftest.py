"""A Dask cluster for each module that asks for one, and a way to run stages on either engine."""

import json
from pathlib import Path

import pytest

from catleaf.core.settings.params import merged
from catleaf.core.settings.sections import Engine
from catleaf.pipeline.dask import pieces, session
from tests.pipeline.engines import STAGES


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with session.local_cluster(Engine(), tmp_path_factory.mktemp("workers")) as running:
        yield running


@pytest.fixture
def run(stages, cluster, tmp_path, monkeypatch):
    """Run stages up to `last` in a folder named after the engine, on the files under input/."""
    monkeypatch.setattr(pieces, "_SAMPLE_ROWS", 0)  # so that a sample is as small as a partition

    def up_to(kind, last, data=None, status=0, **sections):
        (tmp_path / kind).mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / kind)
        parameters = {
            "dataset": "d",
            "input_dir": str(tmp_path / "input"),
            "datasets": {"d": {"train": "train", "target": "Churn", "id": "customer", **(data or {})}},
            "engine": {"kind": kind, "address": cluster.scheduler_address, "partition_rows": 2000},
        }
        Path("params.yaml").write_text(json.dumps(merged(parameters, sections)))
        names = STAGES[: STAGES.index(last) + 1]
        return "".join(stages(name, status=status * (name == last)).err for name in names)

    return up_to
