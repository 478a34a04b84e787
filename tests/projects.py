"""Real DVC projects in temporary git repositories."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.helpers import ROOT

AFTER_A_MODEL_CHANGE = ["encode", "train", "evaluate", "report", "predict"]
IDENTITY = {f"GIT_{role}_{part}": "test" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}


class Project:
    timeout = 400

    def __init__(self, folder, **environment):
        self.folder = folder
        # Without bytecode files, a missing line in .dvcignore would go unseen.
        inherited = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self.environment = inherited | IDENTITY | {"PATH": path, "DVC_NO_ANALYTICS": "1"} | environment

    @classmethod
    def copy_of_repository(cls, folder):
        for name in ("catleaf", "stages"):
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        for name in (
            "Makefile",
            "pyproject.toml",
            "requirements.txt",
            "catleaf.yaml",
            "dvc.yaml",
            "params.yaml",
            ".gitignore",
            ".dvcignore",
            ".dvc/config",
            ".dvc/.gitignore",
            "data/.gitignore",
            "data/input/.gitignore",
            "data/input/README.md",
        ):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(ROOT / name, folder / name)
        project = cls(folder)
        project.run("git", "init")
        project.commit()
        return project

    def run(self, *command, fails=False):
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=self.timeout,
        )
        assert bool(done.returncode) == fails, done.stdout
        assert "Traceback" not in done.stdout, done.stdout
        return done.stdout

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--message", "Step")

    def experiment(self, *changes, flags=(), fails=False):
        return self.run(
            "dvc", "exp", "run", *flags, *(part for change in changes for part in ("-S", change)), fails=fails
        )

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new, 1))

    @property
    def metrics(self):
        return json.loads((self.folder / "metrics/auc.json").read_text())


def stages_run(output):
    return re.findall(r"Running stage '(\w+)'", output)
