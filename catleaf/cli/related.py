"""The database that a command's flags and settings name."""

from argparse import Namespace

from catleaf.core.errors import CatleafError
from catleaf.core.settings.params import input_dir
from catleaf.core.settings.passwords import without_password
from catleaf.core.settings.sections import ReadOptions, Settings
from catleaf.database.linked import Database
from catleaf.database.opening import database_of
from catleaf.model.fitted import Model
from catleaf.tables.sources.related import tables_at
from catleaf.tables.table import match


def flagged_database(options: Namespace, settings: Settings) -> Database | None:
    return database_of(settings, options.related, input_dir(settings, getattr(options, "config", None)))


def require_no_file_among_related(options: Namespace, model: Model) -> None:
    """Refuse `--related shop/ new.csv`, which would score the active entities and pass over that file."""
    if options.file is None and (related := model.preparation.related) and len(options.related) > 1:
        known = [*related.offered, *(layout.alias or layout.name for layout in related.layouts)]
        last = options.related[-1]
        if not any(match(name, known, last) for name in tables_at(last, ReadOptions())):
            raise CatleafError(
                f"--related takes every word after it, and {without_password(last)} has no table that the model knows. "
                "If it holds the rows to score, put it before --related."
            )
