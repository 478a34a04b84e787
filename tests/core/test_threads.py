"""The limit on threads, and compiled loops whose cache fails."""

import errno
import runpy

import numpy as np
import pytest
from numba.core import caching, config
from sklearn.ensemble import RandomForestClassifier

from catleaf.core.settings.sections import Train
from catleaf.core.threads import compiled
from catleaf.tasks.binary import BINARY
from catleaf.trees.grow import grow_forest


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Compile a function as a new process would, with its cache under tmp_path."""
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "loop.py").write_text("def twice(x):\n    return 2 * x\n")
    monkeypatch.syspath_prepend(tmp_path)
    return lambda: compiled(runpy.run_path(str(tmp_path / "loop.py"), run_name=__name__)["twice"])


@pytest.mark.parametrize("files", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("damage", [lambda whole: b"", lambda whole: whole[:-40], lambda whole: whole[::-1]])
def test_a_damaged_cache_is_passed_over_and_then_mended(start, tmp_path, files, damage):
    assert start()(2) == 4
    (path,) = tmp_path.rglob(files)
    path.write_bytes(damage(path.read_bytes()))
    assert start()(3) == 6
    twice = start()
    assert twice(4) == 8 and twice.stats.cache_hits


@pytest.mark.parametrize("step", ["_save_index", "_save_data"])
def test_a_full_disk_stops_nothing_and_brings_no_older_code_back(start, tmp_path, monkeypatch, step):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    assert start()(2) == 4
    (tmp_path / "loop.py").write_text("def twice(x):\n    return 2 * x + 1\n")
    monkeypatch.setattr(caching.IndexDataCacheFile, step, full)
    assert [start()(2), start()(2)] == [5, 5]


def test_a_forest_keeps_to_the_limit_on_threads(monkeypatch):
    asked, fit = [], RandomForestClassifier.fit

    def recorded(forest, *arguments, **options):
        asked.append(forest.n_jobs)
        return fit(forest, *arguments, **options)

    monkeypatch.setattr(RandomForestClassifier, "fit", recorded)
    for limit in "1", "3":
        monkeypatch.setenv("OMP_NUM_THREADS", limit)
        grow_forest(np.arange(20.0)[:, None], np.arange(20) % 2, np.ones(20), Train(n_estimators=2), BINARY)
    assert asked == [1, 3]
