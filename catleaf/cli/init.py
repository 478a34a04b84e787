"""catleaf init"""

import shlex
from argparse import Namespace
from pathlib import Path

from catleaf.cli.flags import read_flags, read_options, role_flags
from catleaf.prepare.preparation import prepare
from catleaf.prepare.roles import resolve_roles
from catleaf.project.create import create_project
from catleaf.runtime.errors import CatleafError
from catleaf.settings.params import settings_for_fit
from catleaf.tables.read import load_table, read_batches
from catleaf.tables.table import Hints


def run(options: Namespace) -> None:
    given = {"train": options.data, "test": options.test, "score": options.score}
    files = {role: Path(path) for role, path in given.items() if path}
    for path in files.values():
        if not (path.is_file() or path.is_dir()):
            raise CatleafError(f"{path} is not a file or a folder. A project needs one that it can copy.")
    # A mistake is reported now, before any file exists. A folder may not fit in memory, so only its start is checked.
    arguments, whole = (options.data, read_options(options), Hints([options.target])), files["train"].is_file()
    table = load_table(*arguments) if whole else next(read_batches(*arguments))
    dataset = role_flags(options, table) | {"read": read_flags(options)}
    settings = settings_for_fit(None, dataset, {"split": {"by": options.split}}, "the flags")
    if whole:
        prepare(table, settings)
    else:
        resolve_roles(settings.data, table)
    to_do = create_project(Path(options.dir), files, dataset, settings.split.by)
    steps = [
        f"cd {shlex.quote(options.dir)}",
        *to_do,
        "dvc repro",
        "git add --all && git commit -m 'First run'",
        "dvc exp run -S gb.n_estimators=200",
        "dvc exp run -S encode.method=auto    # the model of `catleaf fit`; a project starts with leaves",
        "catleaf compare",
    ]
    print(f"Made a project in {options.dir}, with your data in data/input. Next:", *steps, sep="\n  ")
