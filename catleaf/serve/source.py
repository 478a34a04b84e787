"""The model's file, its history and its related tables, which are read again whenever they change."""

import hashlib
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from catleaf.core.console import log, tell
from catleaf.core.errors import CatleafError, listing, quote
from catleaf.core.settings.passwords import is_postgres
from catleaf.core.settings.sections import ReadOptions
from catleaf.database.linked import Database
from catleaf.inference.score import informed_model
from catleaf.serve.served import Served
from catleaf.tables.sources import folders

POLL_SECONDS = 1.0
# A database server has no file to look at, so it is read again after so long.
SERVER_SECONDS = 600.0
Stamp = tuple[int, ...] | None


class ModelFile:
    """Holds the model in a file. `served` is replaced whole, so a request has one model from start to end."""

    def __init__(self, model: str, history: str | None = None, related: Sequence[str] = ()) -> None:
        self._model, self._history, self._related = model, history, related
        self._paths = [Path(path) for path in (model, history) if path is not None]
        self._seen = self._tried = self._stamps()
        self._read_at = time.monotonic()
        self.served = self._load()
        # Why the model that is served is not the one in the file.
        self.problem: str | None = None
        self.reloads = self.failures = 0

    @contextmanager
    def watched(self) -> Iterator[None]:
        stopped = threading.Event()

        def watch() -> None:
            while not stopped.wait(POLL_SECONDS):
                self.look()

        (thread := threading.Thread(target=watch, name="model watcher")).start()
        try:
            yield
        finally:
            stopped.set()
            thread.join()

    def look(self) -> None:
        """Load a changed file once it is the same at two looks, since it may still be being written."""
        earlier, self._seen = self._seen, self._stamps()
        is_due = any(map(is_postgres, self._related)) and time.monotonic() - self._read_at > SERVER_SECONDS
        if self._seen != earlier or (self._seen == self._tried and not is_due):
            return
        self._tried = self._seen
        try:
            served = self._load()
        except Exception as error:  # whatever is wrong with the new model, the old one works
            self.problem = str(error) if isinstance(error, CatleafError | OSError) else repr(error)
            self.failures += 1
            log.warning("warning: still serving model %s. %s", self.served.version, self.problem)
            return
        if self._stamps() == self._tried:  # or else the version may be another file's, and a later look will tell
            self._take(served)

    def _take(self, new: Served) -> None:
        self.problem, old = None, self.served
        if new.version == old.version:
            return
        self.served = new
        self.reloads += 1
        tell("now serving model %s", new.version)
        if added := [name for name in new.fields if name not in old.fields]:
            log.warning("warning: the new model also needs %s, and refuses records without.", listing(added))
        if (target := new.model.preparation.labels.target) != old.model.preparation.labels.target:
            log.warning("warning: the new model predicts another column, %s.", quote(target))

    def _load(self) -> Served:
        for path in self._paths:
            if path == Path("-") or (path.exists() and not path.is_file()):
                raise CatleafError(f"{path} is not a plain file, which the server could read again. Give one.")
        try:
            model, digests = informed_model(self._model, self._history, ReadOptions(), self._related), []
        finally:
            self._read_at = time.monotonic()
        for path in self._paths:
            with path.open("rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").hexdigest()[:12])
        if self._related and (related := model.preparation.related):
            digests.append(_digest(related.at_hand))
        return Served(model, "+".join(digests))

    def _stamps(self) -> dict[Path, Stamp]:
        tables = [path for place in self._related if not is_postgres(place) for path in _files_at(Path(place))]
        return {path: _stamp(path) for path in (*self._paths, *tables)}


def _files_at(place: Path) -> list[Path]:
    """The files that hold a place's tables. SQLite and DuckDB write to a log beside the file first."""
    try:
        if not place.is_dir():
            return [place, Path(f"{place}-wal"), Path(f"{place}.wal")]
        entries = [path for path in folders.entries(place) if folders.holds_rows(path) or folders.database_in(path)]
    except OSError:  # something in it is being replaced
        return []
    return [path for entry in entries for path in _files_at(entry)]


def _digest(database: Database) -> str:
    """A checksum of the cells that the model reads, wherever they are stored."""
    digest = hashlib.sha256()
    for frame in database.frames.values():
        for column in frame.columns.values():
            for part in (column.indices, column.dictionary) if pa.types.is_dictionary(column.type) else (column,):
                digest.update(pa.record_batch([part], [""]).serialize())
    return digest.hexdigest()[:12]


def _stamp(path: Path) -> Stamp:
    """What changes with a file. A copy may keep its size and its time of modification, but not its time of change."""
    try:
        found = path.stat()
    except OSError:
        return None
    # Run as root, SQLite sets its log's owner whenever it reads, and so the time of change.
    return found.st_ino, found.st_size, found.st_mtime_ns, 0 if path.name.endswith("-wal") else found.st_ctime_ns
