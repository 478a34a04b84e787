from pathlib import Path

from catleaf.core.console import log
from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Settings
from catleaf.model import prepare as step
from catleaf.model.preparation import Preparation
from catleaf.prepare.roles import hints_of
from catleaf.prepare.rows import Examples
from catleaf.prepare.store import write_examples
from catleaf.tables.read import load_table
from catleaf.tables.table import Table


def prepare(files: dict[str, Path], settings: Settings) -> Preparation:
    fitted, training, test = prepared(files, settings)
    write_examples(training, workspace.TRAINING_ROWS)
    write_examples(test, workspace.TEST_ROWS)
    return fitted


def prepared(files: dict[str, Path], settings: Settings) -> tuple[Preparation, Examples, Examples]:
    tables = raw_tables(files, settings)
    fitted, training, test = step.prepare(
        tables["train"], settings, test=tables.get("test"), unlabelled=tables.get("score"), split=True
    )
    assert test is not None
    log.info("%s", step.describe_split(len(training), len(test), training.split_by, settings))
    return fitted, training, test


def raw_tables(files: dict[str, Path], settings: Settings) -> dict[str, Table]:
    data = settings.data
    return {role: load_table(path, data.read, hints_of(data), path.name) for role, path in files.items()}
