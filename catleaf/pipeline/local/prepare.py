from pathlib import Path

from catleaf.core.console import log
from catleaf.core.settings import workspace
from catleaf.core.settings.sections import ReadOptions, Settings
from catleaf.database.linked import Database
from catleaf.database.opening import database_of
from catleaf.model import prepare as step
from catleaf.model.preparation import Preparation
from catleaf.prepare.roles import hints_of
from catleaf.prepare.rows import Examples
from catleaf.prepare.store import write_examples
from catleaf.tables.read import load_table
from catleaf.tables.table import Table


def prepare(files: dict[str, Path], settings: Settings) -> Preparation:
    fitted, training, test = prepared(raw_tables(files, settings), raw_database(settings), settings)
    write_examples(training, workspace.TRAINING_ROWS)
    write_examples(test, workspace.TEST_ROWS)
    return fitted


def prepared(
    tables: dict[str, Table], database: Database | None, settings: Settings
) -> tuple[Preparation, Examples, Examples]:
    fitted, training, test = step.prepare(
        tables["train"],
        settings,
        test=tables.get("test"),
        unlabelled=tables.get("score"),
        split=True,
        database=database,
    )
    assert test is not None
    log.info("%s", step.describe_split(len(training), len(test), training.split_by, settings))
    return fitted, training, test


def raw_tables(files: dict[str, Path], settings: Settings) -> dict[str, Table]:
    hints = hints_of(settings.data)
    return {role: load_table(path, options_of(path, settings), hints, path.name) for role, path in files.items()}


def options_of(path: Path, settings: Settings) -> ReadOptions:
    """How to read a file. The user's options are not meant for the labels, which catleaf wrote."""
    return ReadOptions() if path == workspace.LABELS else settings.data.read


def raw_database(settings: Settings, snapshot: Path = workspace.RELATED) -> Database | None:
    return database_of(settings, snapshot, Path()) if settings.related or settings.tables else None
