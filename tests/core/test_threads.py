"""The limit on threads, jobs that run side by side, and compiled loops whose cache fails."""

import errno
import runpy
import time
from threading import Barrier, Event, get_ident

import numpy as np
import pytest
from numba.core import caching, config
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_info, threadpool_limits

from catleaf.core.settings.sections import Train
from catleaf.core.threads import compiled, in_threads, one_blas_thread, side_by_side, stop_if_unwanted, thread_count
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


@pytest.mark.parametrize(("threads", "jobs", "share"), [(8, 2, 4), (8, 3, 2), (2, 2, 1)])
def test_jobs_divide_the_threads_among_them(monkeypatch, threads, jobs, share):
    monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
    together = Barrier(jobs, timeout=30)

    def job(_):
        together.wait()
        count, used = thread_count(), set(in_threads(lambda _: get_ident(), range(50)))
        together.wait()
        return count, len(used) <= count

    assert list(in_threads(job, range(jobs))) == [(share, True)] * jobs


def test_the_last_job_inherits_the_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    alone = Event()
    results = in_threads(lambda waits: waits and alone.wait(30) and thread_count(), [False, True])
    next(results)
    alone.set()
    assert list(results) == [4]


@pytest.mark.parametrize(("shape", "most"), [((400_000, 10), 2), ((5_000_000, 10), 1), ((10_000, 2000), 1)])
def test_few_fits_of_a_large_table_run_at_once(monkeypatch, shape, most):
    monkeypatch.setenv("OMP_NUM_THREADS", "64")
    assert len(set(side_by_side(lambda _: time.sleep(0.01) or get_ident(), range(12), shape))) <= most


def test_an_error_ends_the_other_jobs_and_their_own(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    started, finished = Event(), []

    def long(_):
        started.set()
        for _ in range(3000):
            stop_if_unwanted()
            time.sleep(0.01)
        finished.append(True)

    def job(fails):
        return started.wait(30) / 0 if fails else list(in_threads(long, range(2)))

    with pytest.raises(ZeroDivisionError):
        list(in_threads(job, [True, False]))
    assert not finished


def test_blas_keeps_to_one_thread_until_the_last_job_has_left():
    def counts():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        before, first, second = counts(), one_blas_thread(), one_blas_thread()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert counts() == {1}
        second.__exit__(None, None, None)
        assert counts() == before
