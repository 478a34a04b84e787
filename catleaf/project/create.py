"""A new DVC project around the user's files, from this package's own dvc.yaml and params.yaml."""

import io
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from catleaf.project.run_stage import pipeline_folder
from catleaf.project.shell import dvc, git, git_or_none, require_dvc_and_git
from catleaf.runtime.atomic import write_text
from catleaf.runtime.errors import CatleafError, listing

_INPUT = Path("data/input")


def create_project(folder: Path, files: Mapping[str, Path], dataset: Mapping[str, Any], split_by: str) -> list[str]:
    """Return the commands that the user must still run before `dvc exp run` works."""
    require_dvc_and_git()
    pipeline = _pipeline()
    for path in files.values():
        if path.is_dir() and folder.resolve().is_relative_to(path.resolve()):
            raise CatleafError(f"{folder} lies inside the data folder {path}. Choose a folder outside it.")
    copies = {folder / _INPUT / path.name: path for path in files.values()}
    if len(copies) < len({path.resolve() for path in files.values()}):
        raise CatleafError(f"The files {listing(files.values())} share a name. Rename one.")
    copies = {copy: path for copy, path in copies.items() if not (copy.exists() and copy.samefile(path))}
    outputs = [name for stage in pipeline["stages"].values() for name in stage["outs"]]
    ours = ["dvc.yaml", "dvc.lock", "params.yaml", ".dvc", "metrics/auc.json", f"{_INPUT}.dvc", *outputs]
    if taken := [path for path in (*(folder / name for name in ours), *copies) if path.exists() or path.is_symlink()]:
        raise CatleafError(f"Nothing was changed, since these exist already: {listing(taken)}. Choose a new folder.")

    (folder / _INPUT).mkdir(parents=True, exist_ok=True)
    for copy, path in copies.items():
        (shutil.copytree if path.is_dir() else shutil.copyfile)(path, copy)
    _write_yaml(folder / "dvc.yaml", pipeline)
    parameters = _parameters({role: path.name for role, path in files.items()} | dict(dataset))
    parameters["split"]["by"] = split_by
    _write_yaml(folder / "params.yaml", parameters)
    return _put_under_version_control(folder)


def _yaml() -> YAML:
    yaml = YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.representer.add_representer(
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    return yaml


def _write_yaml(path: Path, content: Any) -> None:
    text = io.StringIO()
    _yaml().dump(content, text)
    write_text(path, text.getvalue())


def _pipeline() -> Any:
    """Our stages, run from the installed package: the project holds no code that an upgrade could outdate."""
    pipeline = _yaml().load(pipeline_folder() / "dvc.yaml")
    pipeline.ca.comment = None
    for name, stage in pipeline["stages"].items():
        stage["cmd"] = f"catleaf stage {name}"
        stage["deps"] = [path for path in stage["deps"] if not path.startswith(("stages/", "catleaf/"))]
    return pipeline


def _parameters(dataset: Mapping[str, Any]) -> Any:
    parameters = _yaml().load(pipeline_folder() / "params.yaml")
    mine = parameters["datasets"]["mine"]
    for key, value in dataset.items():
        if key == "read":
            mine["read"].update(value)
        else:
            mine[key] = value
    parameters["dataset"], parameters["datasets"] = "mine", {"mine": mine}
    return parameters


def _put_under_version_control(folder: Path) -> list[str]:
    top = git_or_none(folder, "rev-parse", "--show-toplevel")
    # DVC refuses to work in a folder that the surrounding repository ignores.
    own_repository = top is None or git_or_none(folder, "check-ignore", ".") is not None
    if own_repository:
        git(folder, "init", "--quiet")
    dvc(
        folder,
        "init",
        "--quiet",
        *([] if own_repository or Path(str(top)).samefile(folder) else ["--subdir"]),
    )
    for setting in ("core.analytics", "core.check_update"):
        dvc(folder, "config", setting, "false")
    # In DVC's cache, the data stays out of git and still reaches queued experiments.
    dvc(folder, "add", "--quiet", str(_INPUT))
    git(
        folder,
        "add",
        "dvc.yaml",
        "params.yaml",
        ".dvc/config",
        ".dvcignore",
        f"{_INPUT}.dvc",
        "data/.gitignore",
    )
    unset = [key for key in ("user.name", "user.email") if git_or_none(folder, "config", key) is None]
    to_do = [f"git config {key} YOUR_{key.removeprefix('user.').upper()}" for key in unset]
    if not own_repository:
        return [*to_do, "git commit -m 'Add a catleaf project'"]
    stand_ins = [part for key in unset for part in ("-c", f"{key}=catleaf")]
    git(folder, *stand_ins, "commit", "--quiet", "--message", "Start a catleaf project")
    return to_do
