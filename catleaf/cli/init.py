"""catleaf init"""

import shlex
from argparse import Namespace
from pathlib import Path

from catleaf.cli.flags import flagged_settings, setting_flags
from catleaf.core.errors import CatleafError
from catleaf.core.settings.effects import warn_of_idle
from catleaf.model.prepare import prepare
from catleaf.pipeline.project.create import create_project
from catleaf.pipeline.project.shell import activation
from catleaf.prepare.roles import hints_of, resolve_roles
from catleaf.tables.read import load_table, read_batches

_EXPERIMENTS = {
    "leaf": ["dvc exp run -S gb.n_estimators=200", "dvc exp run -S encode.method=auto    # the model of `catleaf fit`"],
    "auto": ["dvc exp run -S auto.effort=3"],
}


def run(options: Namespace) -> None:
    given = {"train": options.data, "test": options.test, "score": options.score}
    files = {role: Path(path) for role, path in given.items() if path}
    for path in files.values():
        if not (path.is_file() or path.is_dir()):
            raise CatleafError(f"{path} is not a file or a folder. A project needs one that it can copy.")
    # A mistake is reported now, before any file exists. A folder may not fit in memory, so only its start is checked.
    data, whole = flagged_settings(options, None).data, files["train"].is_file()
    if not data.target:
        raise CatleafError("No target is set. Name the column to predict in --target.")
    arguments = options.data, data.read, hints_of(data)
    table = load_table(*arguments) if whole else next(read_batches(*arguments))
    settings = flagged_settings(options, table)
    warn_of_idle(settings, setting_flags(options))
    if whole:
        prepare(table, settings)
    else:
        resolve_roles(settings.data, table)
    to_do = create_project(Path(options.dir), files, settings)
    steps = [
        f"cd {shlex.quote(options.dir)}",
        *activation(),
        *to_do,
        "dvc repro",
        "git add --all && git commit -m 'First run'",
        *_EXPERIMENTS.get(settings.encode.method, ["dvc exp run -S encode.method=auto"]),
        "catleaf compare",
    ]
    print(f"Made a project in {options.dir}, with your data in data/input. Next:", *steps, sep="\n  ")
