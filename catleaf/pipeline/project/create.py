"""A new DVC project around the user's files, from the template."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from catleaf.core.atomic import write_text
from catleaf.core.errors import CatleafError, listing
from catleaf.core.settings import workspace
from catleaf.core.settings.params import check
from catleaf.core.settings.sections import Settings
from catleaf.pipeline.project import template
from catleaf.pipeline.project.comments import Comment, with_comments, with_gaps, without_comments
from catleaf.pipeline.project.labels_stage import add_labels_stage
from catleaf.pipeline.project.related_tables import RelatedTables, name_of_copy
from catleaf.pipeline.project.shell import dvc, git, git_or_none, require_dvc_and_git
from catleaf.pipeline.project.yaml_files import dumped

_INPUT = Path("data/input")
_FOUND = "# correct any key, time or link here, and add or remove tables"


def create_project(
    folder: Path, files: Mapping[str, Path], related: RelatedTables | None, settings: Settings
) -> list[str]:
    """Make the project, and return the commands that the user must still run before `dvc exp run` works."""
    require_dvc_and_git()
    pipeline, inputs = template.pipeline(), [*files.values(), *(related.files if related else [])]
    texts = template.scripts(bool(settings.labels.events)) | {workspace.VERSION: template.version_file()}
    if settings.labels.events:
        add_labels_stage(pipeline["stages"])
    for path in inputs:
        if path.is_dir() and folder.resolve().is_relative_to(path.resolve()):
            raise CatleafError(f"{folder} lies inside the data folder {path}. Choose a folder outside it.")
    copies = {folder / _INPUT / name_of_copy(path): path for path in inputs}
    for path in inputs:
        if not path.samefile(other := copies[folder / _INPUT / name_of_copy(path)]):
            raise CatleafError(f"The files {listing([path, other])} share a name. Rename one.")
    copies = {copy: path for copy, path in copies.items() if not (copy.exists() and copy.samefile(path))}
    outputs = [name for stage in pipeline["stages"].values() for name in stage.get("outs", [])]
    sources = [path.as_posix() for path in texts]
    ours = ["dvc.yaml", "dvc.lock", "params.yaml", ".dvc", "metrics/auc.json", f"{_INPUT}.dvc", *sources, *outputs]
    if taken := [path for path in (*(folder / name for name in ours), *copies) if path.exists() or path.is_symlink()]:
        raise CatleafError(f"Nothing was changed, since these exist already: {listing(taken)}. Choose a new folder.")

    with _undone_on_failure(folder, [*(folder / name for name in ours), *copies]):
        (folder / _INPUT).mkdir(parents=True, exist_ok=True)
        for copy, path in copies.items():
            (shutil.copytree if path.is_dir() else shutil.copyfile)(path, copy)
        if not inputs:  # DVC could not restore an empty folder, on which the download stage depends.
            write_text(folder / _INPUT / "README.md", "Put any files here that params.yaml names.\n")
        write_text(folder / "dvc.yaml", with_gaps(pipeline, []))
        write_text(folder / "params.yaml", _parameters(files, related, settings))
        for path, text in texts.items():
            write_text(folder / path, text)
        return _put_under_version_control(folder, sources)


@contextmanager
def _undone_on_failure(folder: Path, made: list[Path]) -> Iterator[None]:
    """Remove what was `made` if anything fails, since half a project would be in the way of the next attempt."""
    ignores = [folder / name / ".gitignore" for name in ("", "data", "metrics")]
    before = {path: path.read_bytes() for path in ignores if path.is_file()}
    others = [folder / name for name in (".git", ".dvcignore", "data", "metrics", "stages", _INPUT)]
    new = [path for path in (*reversed(folder.parents), folder, *others, *ignores, *made) if not path.exists()]
    try:
        yield
    except BaseException:
        if folder.is_dir():
            staged = [str(path.relative_to(folder)) for path in new if folder in path.parents and path.name != ".git"]
            git_or_none(folder, "rm", "-rf", "--cached", "--quiet", "--ignore-unmatch", *staged)
        for path in filter(Path.exists, new):
            (shutil.rmtree if path.is_dir() else Path.unlink)(path)
        for path, content in before.items():
            path.write_bytes(content)
        raise


def _parameters(files: Mapping[str, Path], related: RelatedTables | None, settings: Settings) -> str:
    parameters, comments = without_comments(dumped(template.parameters()))
    mine = parameters["datasets"]["mine"]
    usual = check(Settings, parameters, "params.yaml")
    _copy_changes(usual.data.model_dump(), settings.data.model_dump(), mine)
    mine.update({role: name_of_copy(path) for role, path in files.items()})
    others = settings.model_dump(exclude={"dataset", "datasets", "input_dir", "related", "tables"})
    _copy_changes(usual.model_dump(), others, parameters)
    if related:
        parameters["related"], parameters["tables"] = related.servers[:1], related.tables
        comments = [Comment(("tables",), _FOUND, beside=True) if one.place == ("tables",) else one for one in comments]
    return with_comments(parameters, comments)


def _copy_changes(old: Mapping[str, Any], new: Mapping[str, Any], listed: Any) -> None:
    for key, value in new.items():
        if isinstance(value, dict) and listed.get(key):
            _copy_changes(old[key], value, listed[key])
        elif value != old[key]:
            listed[key] = value


def _stop_ignoring(folder: Path, name: str) -> None:
    """Let git see this one file, and nothing else that it has ignored. The nearest .gitignore has the last word."""
    path = Path(name)
    for part in (*reversed(path.parents[:-1]), path):
        shown = part.as_posix() + "/" * (part != path and not (folder / part).exists())
        if git_or_none(folder, "check-ignore", "--no-index", shown) is not None:
            _add_rule(folder / part.parent, f"!/{part.name}")
            if part != path:
                _add_rule(folder / part, "/*\n!/.gitignore")


def _add_rule(folder: Path, rule: str) -> None:
    folder.mkdir(exist_ok=True)
    path = folder / ".gitignore"
    old = path.read_bytes() if path.exists() else b""
    path.write_bytes(old + b"\n" * (old[-1:] not in b"\n") + f"{rule}\n".encode())


def _put_under_version_control(folder: Path, sources: list[str]) -> list[str]:
    top = git_or_none(folder, "rev-parse", "--show-toplevel")
    # DVC refuses to work in a folder that the surrounding repository ignores.
    own_repository = top is None or git_or_none(folder, "check-ignore", ".") is not None
    if own_repository:
        git(folder, "init", "--quiet")
    for name in ("dvc.yaml", "dvc.lock", "params.yaml", f"{_INPUT}.dvc", "metrics/auc.json"):
        _stop_ignoring(folder, name)
    at_top = own_repository or Path(str(top)).samefile(folder)
    dvc(folder, "init", "--quiet", *([] if at_top else ["--subdir"]))
    for setting in ("core.analytics", "core.check_update"):
        dvc(folder, "config", setting, "false")
    # In DVC's cache, the data stays out of git and still reaches queued experiments.
    dvc(folder, "add", "--quiet", str(_INPUT))
    ignores = [name for name in (".gitignore", "data/.gitignore", "metrics/.gitignore") if (folder / name).exists()]
    of_dvc = ["dvc.yaml", "params.yaml", ".dvc/config", ".dvcignore", f"{_INPUT}.dvc"]
    git(folder, "add", "--force", *of_dvc, *sources, *ignores)
    unset = [key for key in ("user.name", "user.email") if git_or_none(folder, "config", key) is None]
    to_do = [f"git config {key} YOUR_{key.removeprefix('user.').upper()}" for key in unset]
    if not own_repository:
        return [*to_do, "git commit -m 'Add a catleaf project'"]
    identity = [part for key in unset for part in ("-c", f"{key}=catleaf")]
    git(folder, *identity, "commit", "--quiet", "--message", "Start a catleaf project")
    return to_do
