"""A connection to Dask on which no wait lasts for ever, and whose tasks' warnings and errors reach the user."""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures as local_futures
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import dask
from distributed import Client, KilledWorker, LocalCluster, get_worker, wait
from distributed.comm import CommClosedError

from catleaf.core.atomic import atomic_folder, scratch_folder
from catleaf.core.console import log
from catleaf.core.errors import CatleafError, plural, warn, warning_listener
from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Engine, Settings
from catleaf.core.threads import thread_count
from catleaf.core.version import VERSION

# A result on the workers, which tasks take in place of the value.
Future = Any
LOOPBACK = "127.0.0.1"
_POLL_SECONDS = 1
_CONNECT_SECONDS = 30
_PATIENCE_SECONDS = 120
_MERGED_AT_ONCE = 8
_MAX_WARNINGS = 20
RESUME = "`dvc repro` goes on from the last finished stage."
SMALLER = "If it ran out of memory, raise engine.memory, or lower engine.partition_rows or encode.keep_negatives."


class Cluster:
    def __init__(self, client: Any, is_ours: bool) -> None:
        self.client, self.is_ours = client, is_ours
        self._topic = f"catleaf-{secrets.token_hex(8)}"

    def submit(self, job: Callable[..., Any], *arguments: Any, **placing: Any) -> Future:
        key = f"{getattr(job, '__name__', 'call').strip('_')}-{secrets.token_hex(16)}"
        return self.client.submit(_task, self._topic, job, *arguments, key=key, **placing)

    def share(self, value: Any) -> Future:
        """Send a value once for many tasks. The scheduler keeps it, so it outlasts any worker."""
        return self.submit(lambda held: held.value, SimpleNamespace(value=value))

    def map(self, job: Callable[..., Any], items: Iterable[Any], *shared: Any) -> list[Future]:
        return [self.submit(job, item, *shared) for item in items]

    def spread(self, job: Callable[..., Any], items: Iterable[Any], *shared: Any) -> list[Future]:
        """Deal tasks out to the workers in turn, so that results that stay in memory have the same even shares."""
        workers = self.workers()
        return [
            self.submit(job, item, *shared, workers=[workers[at % len(workers)]], allow_other_workers=True)
            for at, item in enumerate(items)
        ]

    def merge(self, job: Callable[[list[Any]], Any], parts: Sequence[Future]) -> Future:
        """Apply `job` to neighbouring parts until one is left. Their order is kept."""
        while True:
            parts = self.map(job, (parts[at : at + _MERGED_AT_ONCE] for at in range(0, len(parts), _MERGED_AT_ONCE)))
            if len(parts) == 1:
                return parts[0]

    def call(self, job: Callable[..., Any], *arguments: Any) -> Any:
        return self.gather([self.submit(job, *arguments)])[0]

    def each(self, job: Callable[..., Any], items: Iterable[Any], *shared: Any) -> list[Any]:
        return self.gather(self.map(job, items, *shared))

    def wait(self, futures: Sequence[Future], check: Callable[[], None] = lambda: None) -> None:
        """Wait until all are done or one has failed. A lost worker's tasks are done again by the others."""

        def require_sound() -> None:
            check()
            for future in futures:
                if future.status in ("error", "cancelled"):
                    future.result()

        self._watched(lambda: wait(futures), require_sound)
        require_sound()

    def gather(self, futures: Sequence[Future], check: Callable[[], None] = lambda: None) -> list[Any]:
        return list(self._watched(lambda: self.client.gather(list(futures)), check))

    @contextmanager
    def building(self, path: Path) -> Iterator[Path]:
        """Make a folder for tasks to fill. A failure stops them first, or they would write on in its place."""
        with atomic_folder(path) as folder:
            try:
                yield folder
            except BaseException:
                deadline = time.monotonic() + _CONNECT_SECONDS
                with suppress(Exception):  # the cluster may be gone, and the first error is the one to report
                    while any(self.client.run(_stop, self._topic).values()) and time.monotonic() < deadline:
                        time.sleep(0.2)
                raise

    def workers(self) -> list[str]:
        """The workers' addresses, once there is at least one."""
        try:
            self.client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
        except TimeoutError:
            raise _no_workers() from None
        workers = self.described_workers()
        return sorted(workers, key=lambda address: str(workers[address]["name"]))

    def report_warnings(self) -> None:
        messages = list(dict.fromkeys(message for _, message in self.client.get_events(self._topic)))
        for message in sorted(messages)[:_MAX_WARNINGS]:
            warn(message)
        if len(messages) > _MAX_WARNINGS:
            warn(f"The partitions gave {plural(len(messages) - _MAX_WARNINGS, 'more warning')}.")

    def described_workers(self) -> dict[str, Any]:
        if self.client.status != "running":
            raise CatleafError(f"The Dask scheduler was lost. Start it again. {RESUME}")
        return dict(self.client.scheduler_info(n_workers=-1)["workers"])

    def _watched(self, job: Callable[[], Any], check: Callable[[], None]) -> Any:
        outcome: local_futures.Future[Any] = local_futures.Future()

        def run() -> None:
            try:
                outcome.set_result(job())
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        last_working = time.monotonic()
        while not local_futures.wait([outcome], _POLL_SECONDS).done:
            check()
            if any(worker["status"] == "running" for worker in self.described_workers().values()):
                last_working = time.monotonic()
            elif time.monotonic() - last_working > _PATIENCE_SECONDS:
                raise _no_workers()
        return outcome.result()


def _no_workers() -> CatleafError:
    return CatleafError(
        f"The cluster has had no worker able to work for {_PATIENCE_SECONDS} seconds. "
        f"Start some, or give them more memory. {RESUME}"
    )


# On a worker: each connection's tasks that are under way, and the connections that have failed.
_running: list[str] = []
_stopped: set[str] = set()


def _stop(topic: str) -> bool:
    _stopped.add(topic)
    return topic in _running


def _task(topic: str, job: Callable[..., Any], *arguments: Any) -> Any:
    worker, said = get_worker(), list[str]()
    token = warning_listener.set(said.append)
    _running.append(topic)
    try:
        return None if topic in _stopped else job(*arguments)
    finally:
        _running.remove(topic)
        warning_listener.reset(token)
        for message in said:
            worker.log_event(topic, message)


@contextmanager
def connect(settings: Settings) -> Iterator[Cluster]:
    with ExitStack() as stack:
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}))
        scratch = stack.enter_context(scratch_folder(workspace.RAW.with_name("dask")))
        # Dask logs a traceback for each lost connection, where we give one message.
        for logger in map(logging.getLogger, ("distributed", "tornado", "asyncio", "[xgboost.dask]")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        cluster = Cluster(_client(settings.engine, scratch, stack), is_ours=not settings.engine.address)
        try:
            _require_alike(cluster, scratch)
            yield cluster
        except KilledWorker as error:
            raise CatleafError(f"Every worker that tried one task died. {SMALLER} {RESUME}") from error
        except (CommClosedError, local_futures.CancelledError) as error:
            raise CatleafError(f"The connection to the Dask cluster was lost. {RESUME}") from error
        finally:
            if cluster.client.status == "running":
                with suppress(OSError):
                    cluster.report_warnings()


_LOCAL_CONFIGURATION = {
    # A paused worker whose memory is xgboost's never resumes. Without pausing it spills, or else dies and says so.
    "distributed.worker.memory.pause": False,
    # Moving tasks would undo the even shares.
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.worker.profile.enabled": False,
    # Dask gives a worker up for good if it is away 15 seconds after a loss, even while it is starting again.
    "distributed.deploy.lost-worker-timeout": "1w",
}


def _client(engine: Engine, scratch: Path, stack: ExitStack) -> Any:
    if not engine.address:
        return stack.enter_context(Client(stack.enter_context(local_cluster(engine, scratch))))
    try:
        return stack.enter_context(Client(engine.address, timeout=_CONNECT_SECONDS))
    except (OSError, TypeError, ValueError) as error:
        raise CatleafError(
            f"Cannot reach a Dask scheduler at engine.address, {engine.address}. "
            "Check that one runs there, or set it to null for a cluster on this machine."
        ) from error


@contextmanager
def local_cluster(engine: Engine, scratch: Path) -> Iterator[Any]:
    log.info("starting %s on this machine", plural(engine.workers, "Dask worker"))
    with (
        dask.config.set(_LOCAL_CONFIGURATION),
        LocalCluster(
            n_workers=engine.workers,
            threads_per_worker=max(1, thread_count() // engine.workers),
            memory_limit=engine.memory or "auto",
            host=LOOPBACK,
            dashboard_address=f"{LOOPBACK}:0",
            worker_dashboard_address=f"{LOOPBACK}:0",
            local_directory=str(scratch),
            silence_logs=logging.CRITICAL + 1,
        ) as cluster,
    ):
        yield cluster


def _require_alike(cluster: Cluster, scratch: Path) -> None:
    """Check that each worker has our version and our folder. Others would give wrong results without a sign."""
    (token := scratch / secrets.token_hex(8)).touch()

    # Nested, so that it travels as code and runs on a worker without catleaf too.
    def look(path: str) -> tuple[Any, bool]:
        import importlib.util
        import pathlib

        found = importlib.util.find_spec("catleaf") and importlib.import_module("catleaf").__version__
        return found, pathlib.Path(path).exists()

    cluster.workers()
    for address, (version, shared) in cluster.client.run(look, str(token)).items():
        if version != VERSION:
            raise CatleafError(f"The worker {address} has catleaf {version or 'missing'}. Install {VERSION} there.")
        if not shared:
            raise CatleafError(
                f"The worker {address} cannot see {Path.cwd()}. Put the project on storage that every worker "
                "mounts under the same path."
            )
