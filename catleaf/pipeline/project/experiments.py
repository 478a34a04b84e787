"""Reading the runs of a DVC project: the last commit, its experiments and the workspace."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from catleaf.core.errors import CatleafError
from catleaf.core.saved.archive import read_archive
from catleaf.core.settings import workspace
from catleaf.core.settings.params import check
from catleaf.core.settings.sections import Labelling
from catleaf.core.settings.yaml_reader import read_yaml
from catleaf.evaluate.assessment import Assessment
from catleaf.evaluate.common_rows import first_held_out, on_common_rows
from catleaf.evaluate.comparison import Run
from catleaf.model.fitted import Model
from catleaf.pipeline.local.predict import one_cutoff, with_snapshot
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
            runs.append(Run.of(name, assessment, revision))
        elif name != "HEAD":
            problems.append(f"{name} has no scores in DVC's cache; run it again or `dvc exp pull` it")
    for name in named:
        if name not in (*revisions, "workspace") and (assessment := assessment_at(folder, name)):
            runs.append(Run.of(name, assessment, name))
    if assessment := assessment_at(folder, "workspace"):
        current = Run.of("workspace", assessment)
        # `dvc exp run` leaves its result in the workspace, which is then no run of its own.
        runs += [current] if "workspace" in named or not any(current.repeats(run) for run in runs) else []
    return runs, problems


def assessment_at(folder: Path, revision: str) -> Assessment | None:
    with output_at(folder, revision, workspace.ASSESSMENT) as path:
        return read_archive(Assessment, path) if path else None


def final_model_at(folder: Path, revision: str) -> Model | None:
    """The model that a run scores new rows with. The runs of catleaf 0.1 have a final model only after a refit."""
    return _model_at(folder, revision, workspace.FINAL_MODEL) or _model_at(folder, revision, workspace.MODEL)


def on_rows_of_the_last(folder: Path, runs: list[Run]) -> tuple[list[Run], list[str]]:
    """Fetch the runs' held-out models and the last one's data, and score all on the rows that none has learnt."""
    models, last = {}, runs[-1]
    for run in runs:
        if (model := _model_at(folder, run.revision, workspace.MODEL)) is None:
            raise CatleafError(f"{run.name} has no model in DVC's cache or remote. Run it again, or `dvc push` it.")
        models[run.name] = model
    with _held_out_file(folder, last) as source, output_at(folder, last.revision, workspace.RELATED) as snapshot:
        firsts = {}
        for run in (run for run in runs if models[run.name].preparation.related and not run.has_rows_of(last)):
            if snapshot is None:
                raise CatleafError(f"{run.name} needs related tables, and {last.name} has none. Name it last.")
            with _held_out_file(folder, run) as own:
                firsts[run.name] = first_held_out(run, models[run.name], own)
            models[run.name] = with_snapshot(models[run.name], snapshot, _one_cutoff(folder, last))
        return on_common_rows(runs, models, source, firsts)


@contextmanager
def _held_out_file(folder: Path, run: Run) -> Iterator[Path]:
    """Give the file that has a run's held-out rows: its test file, its training file, or the labels that it made."""
    for output in workspace.RAW / "test", workspace.RAW / "train", workspace.LABELS:
        with output_at(folder, run.revision, output) as files:
            if files and (source := next(files.iterdir(), None)):
                yield files if output == workspace.LABELS else source
                return
    raise CatleafError(f"{run.name} has no {workspace.RAW} in DVC's cache or remote. Run it again, or `dvc push` it.")


def _one_cutoff(folder: Path, run: Run) -> str | None:
    with output_at(folder, run.revision, workspace.PARAMS) as path:
        return one_cutoff(check(Labelling, read_yaml(path).get("labels") or {}, run.name)) if path else None


def _model_at(folder: Path, revision: str, output: Path) -> Model | None:
    with output_at(folder, revision, output) as path:
        return Model.load(path) if path else None


@contextmanager
def output_at(folder: Path, revision: str, output: Path) -> Iterator[Path | None]:
    """Give a run's file or folder, from the workspace or as a copy from DVC's cache or remote. None if it has none."""
    if revision == "workspace":
        yield folder / output if (folder / output).exists() else None
        return
    from dvc.config import Config
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    # In a revision, DVC would look for a remote's relative path from the root of the file system.
    remotes = {"remote": Config(str(folder.resolve() / ".dvc"))["remote"]}
    with tempfile.TemporaryDirectory() as scratch, Repo(str(folder.resolve()), config=remotes) as repo:
        copy: Path | None = Path(scratch, output.name)
        try:
            # DVCFileSystem(rev=...) would start from git's top level, and read an outer project's file.
            with repo.switch(revision):
                repo.dvcfs.get(f"/{output.as_posix()}", str(copy), recursive=True)
        except (OSError, DvcException):
            copy = None
        yield copy
