"""catleaf init"""

import shlex
from argparse import Namespace
from pathlib import Path

from catleaf.cli.flags import read_flags, read_options, role_flags
from catleaf.core.errors import CatleafError
from catleaf.core.params import settings_for_fit
from catleaf.prepare.step import prepare
from catleaf.project.create import create_project
from catleaf.tables.read import load_table
from catleaf.tables.table import Hints


def run(options: Namespace) -> None:
    given = {"train": options.data, "test": options.test, "score": options.score}
    files = {role: Path(path) for role, path in given.items() if path}
    for path in files.values():
        if not path.is_file():
            raise CatleafError(f"{path} is not a file. A project needs one that it can copy.")
    table = load_table(options.data, read_options(options), Hints([options.target]))
    dataset = role_flags(options, table) | {"read": read_flags(options)}
    # A mistake is reported now, before any file exists.
    prepare(table, settings_for_fit(None, dataset, {}, "the flags"))
    to_do = create_project(Path(options.dir), files, dataset)
    steps = [
        f"cd {shlex.quote(options.dir)}",
        *to_do,
        "dvc repro",
        "git add --all && git commit -m 'First run'",
        "dvc exp run -S gb.n_estimators=200",
        "catleaf compare",
    ]
    print(f"Made a project in {options.dir}, with your data in data/input. Next:", *steps, sep="\n  ")
