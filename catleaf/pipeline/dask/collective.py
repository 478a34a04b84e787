"""Running one job of xgboost's on all workers at once, and again if one of them is lost."""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any, TypeVar

import psutil
import xgboost
from distributed import get_worker
from xgboost.tracker import RabitTracker

from catleaf.core.errors import CatleafError, warn
from catleaf.core.threads import with_threads
from catleaf.pipeline.dask.session import RESUME, SMALLER, Cluster

T = TypeVar("T")
_ATTEMPTS = 3
# For the scheduler to notice a loss, which the other workers do first, and for the lost one to be started again.
_NOTICE_SECONDS, _RESTART_SECONDS = 1, 60
# For all workers to join. Without a limit, the others would wait for ever for one that died on its way.
_MEETING_SECONDS = 120


class _WorkerLostError(Exception):
    pass


def together(cluster: Cluster, job: Callable[[list[Any]], T], items: list[Any]) -> T:
    """Deal the items out to the workers, run `job` on each one's, and return the first result."""
    for attempt in range(_ATTEMPTS):
        workers = cluster.workers()[: len(items)]
        if attempt:
            warn(f"A worker was lost while trees grew, so they are grown again (attempt {attempt + 1} of {_ATTEMPTS}).")
        with suppress(_WorkerLostError):
            return _attempt(cluster, workers, job, items)
        # The others may go on waiting for the lost one. A worker with no nanny would not come back from a restart.
        alive = cluster.described_workers()
        with suppress(TimeoutError):
            if others := [worker for worker in workers if alive.get(worker, {}).get("nanny")]:
                cluster.client.restart_workers(others, timeout=_RESTART_SECONDS)
            cluster.client.wait_for_workers(len(workers), timeout=_RESTART_SECONDS)
    raise CatleafError(f"A worker was lost in each of {_ATTEMPTS} attempts to grow the trees. {SMALLER} {RESUME}")


def _attempt(cluster: Cluster, workers: list[str], job: Callable[[list[Any]], T], items: list[Any]) -> T:
    def require_all() -> None:
        if set(workers) - cluster.described_workers().keys():
            raise _WorkerLostError

    jobs = []
    try:
        (ring,) = cluster.client.run(_start_tracker, len(workers), workers=workers[:1]).values()
        for rank, worker in enumerate(workers):
            place, own = ring | {"dmlc_task_id": f"{rank:06d}"}, items[rank :: len(workers)]
            jobs.append(cluster.submit(_member, job, own, place, cluster.is_ours, workers=[worker]))
        cluster.wait(jobs, require_all)
        result: T = cluster.gather(jobs[:1], require_all)[0]
    except (xgboost.core.XGBoostError, OSError) as error:
        time.sleep(_NOTICE_SECONDS)
        require_all()
        raise CatleafError(f"xgboost failed on the cluster: {str(error).splitlines()[0]} {RESUME}") from error
    finally:
        cluster.client.cancel(jobs)
    return result


def _start_tracker(workers: int, dask_worker: Any) -> dict[str, Any]:
    """Start what introduces the workers to one another. It listens where this worker does."""
    tracker = RabitTracker(workers, dask_worker.ip, sortby="task", timeout=_MEETING_SECONDS)
    tracker.start()

    def serve() -> None:
        with suppress(xgboost.core.XGBoostError):  # The workers report it.
            tracker.wait_for()

    place = tracker.worker_args()
    threading.Thread(target=serve, daemon=True).start()
    return dict(place)


def _member(job: Callable[[list[Any]], T], items: list[Any], place: dict[str, Any], on_loopback: bool) -> T:
    with xgboost.config_context(verbosity=0), ExitStack() as stack:
        with _without_output():
            stack.enter_context(xgboost.collective.CommunicatorContext(**place))
        if on_loopback:
            _close_to_the_network()
        with with_threads(get_worker().state.nthreads):
            return job(items)


@contextmanager
def _without_output() -> Iterator[None]:
    """Hide the rank that xgboost prints whatever its verbosity: from Python in one thread, and from C in the others."""
    usual = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(usual, 2)
        os.close(usual)


def _close_to_the_network() -> None:
    """Tie xgboost's own port to the loopback device, where the system allows it, as Linux does.

    Each worker opens one on every interface, which no setting changes, and any connection to it ends the worker.
    """
    for connection in psutil.Process().net_connections("tcp4") if hasattr(socket, "SO_BINDTODEVICE") else []:
        if connection.status == psutil.CONN_LISTEN and connection.laddr.ip == "0.0.0.0":
            with suppress(OSError), socket.fromfd(connection.fd, socket.AF_INET, socket.SOCK_STREAM) as listener:
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
