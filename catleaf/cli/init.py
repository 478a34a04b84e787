"""catleaf init"""

import shlex
from argparse import Namespace
from pathlib import Path

from catleaf.cli.flags import flagged_settings, setting_flags
from catleaf.core.console import step
from catleaf.core.errors import CatleafError
from catleaf.core.settings import workspace
from catleaf.core.settings.effects import warn_of_idle
from catleaf.core.settings.params import input_dir
from catleaf.core.settings.sections import Settings
from catleaf.database.opening import open_database, stored_tables
from catleaf.model.prepare import prepare
from catleaf.model.related import Relation
from catleaf.pipeline.local.fit import fit_table
from catleaf.pipeline.project.create import create_project
from catleaf.pipeline.project.related_tables import RelatedTables
from catleaf.pipeline.project.shell import activation
from catleaf.prepare.roles import hints_of, resolve_roles
from catleaf.tables.read import load_table, read_batches
from catleaf.tables.table import match
from catleaf.temporal.labels import labels_from_events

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
    with step("trying the settings on the data"):
        settings, related = _checked(options)
    with step("making the project"):
        to_do = create_project(Path(options.dir), files, related, settings)
    servers = related.servers if related else []
    steps = [
        f"cd {shlex.quote(options.dir)}",
        *activation(),
        *to_do,
        *["export PGPASSWORD=...    # if the server asks for one, since the project keeps none"] * bool(servers),
        "dvc repro" + f"    # scores the active entities into {workspace.SUBMISSION}" * (not files.keys() - {"test"}),
        "git add --all && git commit -m 'First run'",
        *_EXPERIMENTS.get(settings.encode.method, ["dvc exp run -S encode.method=auto"]),
        "catleaf compare",
    ]
    where = ", with your data in data/input" * bool(files or (related and related.files))
    tables = " Its params.yaml has each table's key, time and links, for you to check." * bool(related)
    print(f"Made a project in {options.dir}{where}.{tables} Next:", *steps, sep="\n  ")


def _checked(options: Namespace) -> tuple[Settings, RelatedTables | None]:
    """Try the settings on the data, so that a mistake is reported before any file exists."""
    settings, table = flagged_settings(options, None), None
    if bool(options.data) == bool(settings.labels.events):
        raise CatleafError("The labels come from a file (--data) or from events (--events). Give one of the two.")
    # A folder may not fit in memory, so only its start is checked.
    whole = not options.data or Path(options.data).is_file()
    if options.data:
        if not settings.data.target:
            raise CatleafError("No target is set. Name the column to predict in --target.")
        arguments = options.data, settings.data.read, hints_of(settings.data)
        table = load_table(*arguments) if whole else next(read_batches(*arguments))
        settings = flagged_settings(options, table)
    warn_of_idle(settings, setting_flags(options))
    stored = stored_tables(settings, options.related, input_dir(settings, options.config))
    database = open_database(stored, settings.tables, settings.data) if stored else None
    if table is None:
        assert database is not None
        table = labels_from_events(database, settings)
    if settings.auto.minutes:
        if not whole:
            raise CatleafError("--minutes needs --data to be one file. Give --effort and --max-rows instead.")
        # Stages follow no clock, so the project gets the settings that the clock chooses now.
        chosen = fit_table(table, settings, validate=True, database=database).model.settings
        settings = settings.model_copy(update={"auto": chosen.auto, "prepare": chosen.prepare})
    elif whole:
        prepare(table, settings, database=database)
    elif database:
        relation = Relation.of(table, settings, database, settings.audit)
        resolve_roles(relation.settings.data, relation.joined(table))
    else:
        resolve_roles(settings.data, table)
    if not (stored and database):
        return settings, None
    # A dropped table is not copied, so its name would be taken for a column's.
    kept = [name for name in settings.data.drop if not match(name, stored, "") or match(name, table.names, "")]
    datasets = {settings.dataset: settings.data.model_copy(update={"drop": kept})}
    return settings.model_copy(update={"datasets": datasets}), RelatedTables(stored, database, settings)
