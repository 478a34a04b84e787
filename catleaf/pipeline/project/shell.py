"""Running git and dvc."""

import importlib.util
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from catleaf.core.errors import CatleafError


def require_dvc_and_git() -> None:
    if importlib.util.find_spec("dvc") is None:
        raise CatleafError(
            "This needs DVC, which is not installed. Install catleaf's pipeline extra, or run: pip install dvc"
        )
    if shutil.which("git") is None:
        raise CatleafError("This needs git, which is not on PATH. Install it.")


def activation() -> list[str]:
    """The command that puts this Python first on PATH, where the stages look for it, unless it is there already."""
    folder, found = Path(sys.executable).parent, shutil.which("python")
    if found and Path(found).parent.samefile(folder):
        return []
    return [f'export PATH={shlex.quote(str(folder))}:"$PATH"']


def git(folder: Path, *arguments: str) -> str:
    return _run(["git"], arguments, folder)


def dvc(folder: Path, *arguments: str) -> str:
    return _run([sys.executable, "-m", "dvc"], arguments, folder)


def git_or_none(folder: Path, *arguments: str) -> str | None:
    try:
        return git(folder, *arguments)
    except CatleafError:
        return None


def _run(program: list[str], arguments: tuple[str, ...], folder: Path) -> str:
    done = subprocess.run([*program, *arguments], cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise CatleafError(f"`{program[-1]} {' '.join(arguments)}` failed in {folder}: {done.stderr.strip()}")
    return done.stdout.strip()
