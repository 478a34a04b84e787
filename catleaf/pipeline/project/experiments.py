"""Reading the runs of a DVC project: the last commit, its experiments and the workspace."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

from catleaf.core.errors import CatleafError
from catleaf.core.saved.archive import read_archive
from catleaf.core.settings import workspace
from catleaf.evaluate.assessment import Assessment
from catleaf.evaluate.comparison import Run
from catleaf.pipeline.project.shell import dvc, require_dvc_and_git

_NOT_RUN = {
    "failed": "failed; `dvc queue logs {name}` says why",
    "queued": "is still queued",
    "running": "is still running",
}


def read_runs(folder: Path, named: Sequence[str] = ()) -> tuple[list[Run], list[str]]:
    """The finished runs, oldest first, and a sentence for each one that cannot be compared.

    Those `named` may also be earlier commits, or experiments that started from one.
    """
    require_dvc_and_git()
    if not (folder / "dvc.yaml").is_file():
        raise CatleafError("There is no dvc.yaml here. Run this in a project, or name saved models and --data.")
    revisions, problems = {}, []
    for commit in json.loads(dvc(folder, "exp", "show", "--json")):
        if commit["rev"] != "workspace":
            revisions["HEAD"] = commit["rev"]
        for experiment in reversed(commit.get("experiments") or []):
            revision, state = experiment["revs"][0], (experiment.get("executor") or {}).get("state")
            name = revision.get("name") or experiment.get("name") or revision["rev"][:7]
            if state in _NOT_RUN:
                problems.append(f"{name} {_NOT_RUN[state].format(name=name)}")
            else:
                revisions[name] = revision["rev"]
    runs = []
    for name, revision in revisions.items():
        if assessment := assessment_at(folder, revision):
            runs.append(Run.of(name, assessment))
        elif name != "HEAD":
            problems.append(f"{name} has no scores in DVC's cache; run it again or `dvc exp pull` it")
    for name in named:
        if name not in (*revisions, "workspace") and (assessment := assessment_at(folder, name)):
            runs.append(Run.of(name, assessment))
    if (folder / workspace.ASSESSMENT).is_file():
        current = Run.of("workspace", read_archive(Assessment, folder / workspace.ASSESSMENT))
        # `dvc exp run` leaves its result in the workspace, which is then no run of its own.
        runs += [] if any(current.repeats(run) for run in runs) else [current]
    return runs, problems


def assessment_at(folder: Path, revision: str) -> Assessment | None:
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    with tempfile.TemporaryDirectory() as scratch, Repo(str(folder.resolve())) as repo:
        copy = Path(scratch) / "assessment.zip"
        try:
            # DVCFileSystem(rev=...) would start from git's top level, and read an outer project's file.
            with repo.switch(revision):
                repo.dvcfs.get_file(f"/{workspace.ASSESSMENT.as_posix()}", str(copy))
        except (OSError, DvcException):
            return None
        return read_archive(Assessment, copy)
