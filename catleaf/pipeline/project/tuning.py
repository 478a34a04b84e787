"""A search in a DVC project. All that it keeps lies under .dvc/tmp, which git and DVC ignore."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from catleaf.core.atomic import scratch_folder
from catleaf.core.console import tell
from catleaf.core.errors import CatleafError
from catleaf.core.settings import workspace
from catleaf.core.settings.effects import dotted
from catleaf.core.settings.sections import Settings
from catleaf.evaluate.comparison import Run
from catleaf.pipeline.local.prepare import prepared, raw_database, raw_tables
from catleaf.pipeline.project.scratch_clone import ScratchClone
from catleaf.pipeline.tuning.search import Search
from catleaf.pipeline.tuning.space import Changes
from catleaf.tables.sources.fetch import fetch_all
from catleaf.tables.sources.snapshot import snapshot
from catleaf.temporal.labels import labels_from_events

SEARCHES = Path(".dvc/tmp/tune")
_PACKAGE = Path(__file__).parents[2]


@contextmanager
def only_search() -> Iterator[None]:
    """Refuse a second search at once. The system frees the lock of a killed process."""
    SEARCHES.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(SEARCHES / "lock", timeout=0):
            yield
    except Timeout:
        raise CatleafError("Another `catleaf tune` is running in this project. Wait for it, or stop it.") from None


def open_search(settings: Settings) -> Search:
    """Start a search, or resume the one with the same data, parameters and code.

    It reads the sources, since data/prepared may be out of date.
    """
    with scratch_folder(SEARCHES / "raw") as scratch:
        files = fetch_all(settings, scratch, workspace.raw_roles(settings))
        if settings.related or settings.tables:
            snapshot(settings, scratch / "related")
        digest = hashlib.sha256()
        for path in [*sorted(filter(Path.is_file, scratch.rglob("*"))), *sorted(_PACKAGE.rglob("*.py"))]:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        tables, database = raw_tables(files, settings), raw_database(settings, scratch / "related")
        if database and settings.labels.events:
            tables["train"] = labels_from_events(database, settings)
        _, training, _ = prepared(tables, database, settings)
    model = {name: value for name, value in dotted(settings).items() if name != "train.threshold"}
    roles = settings.data.model_dump(exclude={"train", "test", "score"})
    others = settings.model_dump(include={"tables", "labels", "audit", "tune", "cv"})
    digest.update(json.dumps([model, roles, others]).encode())
    return Search.open(training, settings, SEARCHES / digest.hexdigest()[:6])


def run_experiment(clone: ScratchClone, search: Search, number: int, changes: Changes) -> Run:
    """Run the trial with that number through the whole pipeline."""
    # A name that the experiments of two commits share can be ambiguous to DVC.
    mark = hashlib.sha256(f"{search.trials.path.parent.name} {clone.commit}".encode()).hexdigest()[:6]
    name = f"tune-{mark}-{number or 'start'}"
    tell("running the experiment %s", name)
    assessment = clone.experiment(name, changes)
    return Run(name, assessment.parameters, assessment.scored)
