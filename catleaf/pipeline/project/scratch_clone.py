"""Running DVC experiments without touching the workspace.

`dvc exp run --temp` stashes and resets the workspace for a moment, so a kill at that moment would leave it changed.
Here the experiments run in a clone that shares DVC's cache, and the project only ever receives a finished one's ref.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from catleaf.core.errors import CatleafError
from catleaf.core.saved.archive import read_archive
from catleaf.core.settings import workspace
from catleaf.core.settings.tracked import inputs_of_download
from catleaf.evaluate.assessment import Assessment
from catleaf.pipeline.project.shell import dvc, git, git_or_none
from catleaf.pipeline.project.yaml_files import parsed, write_yaml


@dataclass
class ScratchClone:
    project: Path
    # The clone's root, and the project's place in it.
    root: Path
    folder: Path
    commit: str
    parameters: bytes

    def experiment(self, name: str, changes: Mapping[str, Any]) -> Assessment:
        """Run an experiment and hand it to the project, where it replaces one of that name."""
        path = self.folder / "params.yaml"
        path.write_bytes(self.parameters)
        if changes:
            # -S would lose the file's layout, and cannot add a key that the user has left out.
            content = parsed(path)
            for dotted, value in changes.items():
                section, key = dotted.split(".")
                content[section] = content.get(section) or {}
                content[section][key] = value
            write_yaml(path, content)
        try:
            dvc(self.folder, "exp", "run", "--quiet", "--name", name)
        except CatleafError as error:
            cause = re.search(r"^error: (.*?)(^ERROR|\Z)", str(error), re.MULTILINE | re.DOTALL)
            raise CatleafError(f"The experiment {name} failed: {cause[1].strip() if cause else error}") from None
        ref = git(self.folder, "for-each-ref", "--format=%(refname)", f"refs/exps/*/*/{name}")
        git(self.project, "fetch", "--quiet", "--no-write-fetch-head", "--no-auto-gc", str(self.root), f"+{ref}:{ref}")
        return read_archive(Assessment, self.folder / workspace.ASSESSMENT)


def require_commit(project: Path, input_dir: Path) -> None:
    """Check what experiments need, before the search."""
    tracked = git_or_none(project, "ls-files", "--error-unmatch", "dvc.yaml", "params.yaml", ".dvc/config")
    if tracked is None or git_or_none(project, "rev-parse", "--verify", "HEAD") is None:
        raise CatleafError("Experiments start from a commit of the project. Run: git add --all && git commit -m Start")
    if project.resolve().is_relative_to(input_dir.resolve()):
        raise CatleafError(f"input_dir is {input_dir}, which holds the project. Give the data its own folder.")
    top = Path(git(project, "rev-parse", "--show-toplevel"))
    for path in _relative_inputs(input_dir):
        if not Path(os.path.normpath(project.resolve() / path)).is_relative_to(top):
            raise CatleafError(f"The input {path} lies outside the git repository. Give it as an absolute path.")


def _relative_inputs(input_dir: Path) -> list[Path]:
    return [path for path in dict.fromkeys([input_dir, *inputs_of_download()]) if not path.is_absolute()]


@contextmanager
def scratch_clone(project: Path, input_dir: Path, parent: Path) -> Iterator[ScratchClone]:
    """Clone the last commit, with the workspace's changes to tracked files, and its inputs."""
    from dvc.config import Config

    shutil.rmtree(parent, ignore_errors=True)  # of a run that was killed
    parent.mkdir(parents=True)
    top = Path(git(project, "rev-parse", "--show-toplevel"))
    with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as scratch:
        root, patch = Path(scratch, "clone").resolve(), Path(scratch, "changes.patch").resolve()
        git(top, "clone", "--quiet", "--shared", "--no-checkout", ".", str(root))
        git(root, "checkout", "--quiet", "--detach", commit := git(top, "rev-parse", "HEAD"))
        git(top, "diff-index", "--patch", "--binary", "--ignore-submodules", f"--output={patch}", "HEAD")
        if patch.stat().st_size:
            git(root, "apply", "--index", "--whitespace=nowarn", str(patch))
        for key in ("user.name", "user.email"):
            git(root, "config", key, git_or_none(project, "config", key) or "catleaf")
        folder = root / project.resolve().relative_to(top)
        cache = Config(str(project / ".dvc"))["cache"].get("dir") or project.resolve() / ".dvc/cache"
        with Config(str(folder / ".dvc")).edit("local") as local:
            local["cache"]["dir"], local["exp"]["auto_push"] = str(cache), False
            # DVC would otherwise leave an index of each clone under /var/tmp.
            local["core"]["site_cache_dir"] = str(root.with_name("site"))
        for path in _relative_inputs(input_dir):
            if (project / path).exists():
                _copy_inputs(project / path, folder / path)
        yield ScratchClone(project, root, folder, commit, (folder / "params.yaml").read_bytes())


def _copy_inputs(inputs: Path, copy: Path) -> None:
    """Copy a file or a folder. Each link in a folder leads to what it did, or to the copy of that."""
    if copy.is_symlink():
        copy.unlink()
    if inputs.is_file():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(inputs, copy)
        return
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(inputs, copy, symlinks=True)
    for link in [path for path in copy.rglob("*") if path.is_symlink()]:
        target = (inputs / link.relative_to(copy)).resolve()
        if target.is_relative_to(inputs.resolve()):
            target = Path(os.path.relpath(copy / target.relative_to(inputs.resolve()), link.parent))
        link.unlink()
        link.symlink_to(target)
