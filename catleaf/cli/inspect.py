"""catleaf inspect"""

from argparse import Namespace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from catleaf.cli.flags import flagged_settings, read_options
from catleaf.cli.related import flagged_database
from catleaf.core.errors import CatleafError, plural, quote
from catleaf.core.saved.archive import is_archive
from catleaf.core.settings.params import check
from catleaf.core.settings.sections import Audit, Dataset
from catleaf.evaluate.report.text_table import plain_table
from catleaf.model.preparation import read_labels, screened
from catleaf.prepare.texts import kind_of
from catleaf.tables.read import load_table
from catleaf.tables.table import Table, column_names, loosely
from catleaf.tables.types.inference import MIN_ROWS_TO_TELL_AN_ID, ColumnType, looks_like_codes, numbers_the_rows
from catleaf.tables.types.keys import as_keys
from catleaf.tables.types.schema import Schema
from catleaf.tasks.inference import fit_labels, task_of

_CONVENTIONS = {",": "decimal comma", "dmy": "day first", "mdy": "month first", "ymd": "year first"}


def run(options: Namespace) -> None:
    if options.file is not None and is_archive(options.file):
        from catleaf.cli.inspect_model import describe_model

        print(describe_model(Path(options.file), options.related, read_options(options)))
        return
    if options.file is None and options.target:
        raise CatleafError("--target names a column of FILE, and none is given. Put the file before --related.")
    settings = flagged_settings(options, None)
    table = None if options.file is None else load_table(options.file, settings.data.read)
    categorical, database = column_names(options.categorical, table), None
    if options.related or options.config:
        data = settings.data.model_copy(update={"categorical": [*settings.data.categorical, *categorical]})
        database = flagged_database(options, settings.model_copy(update={"datasets": {settings.dataset: data}}))
    if table is not None:
        own = [name for name in categorical if not database or loosely(name) not in database.settled]
        _describe_table(options, table, [table.find(name, "categorical") for name in own])
    elif database is None:
        raise CatleafError(f"{options.config} names no related tables. Give a FILE to inspect, or --related.")
    if database:
        from catleaf.cli.inspect_database import describe_database

        print("\n" * (table is not None) + describe_database(database, settings, options.related, table))


def _describe_table(options: Namespace, table: Table, categorical: list[str]) -> None:
    schema, columns = Schema.fit(table, table.names, categorical)
    size = f"{plural(len(table), 'row')}, {plural(len(table.names), 'column')}"
    print(f"{table.origin.name}: {size} ({', '.join(table.origin.details)})\n")
    rows = [_row(column, columns[column.name]) for column in schema.types]
    print(plain_table([["column", "type", "missing", "distinct", "values", "why"], *rows]))
    if hints := [hint for column in schema.types if (hint := _hint(column, columns[column.name]))]:
        print("", *hints, sep="\n")
    if options.target:
        roles = {"target": table.find(options.target, "the target"), "task": options.task, "positive": options.positive}
        data = check(Dataset, roles, "The flags")
        labels = screened(fit_labels(table, data), table, data, Audit())
        y, _ = read_labels(labels, table)
        print(f"\n{labels.describe(task_of(labels, y).mean(y), len(y))}")


def _row(column: ColumnType, values: pa.Array) -> list[str]:
    known = values.drop_null()
    if column.kind in ("number", "date") and len(known):
        shown = " to ".join(as_keys(pa.array([pc.min(known).as_py(), pc.max(known).as_py()], known.type)).to_pylist())
    else:
        counts = known.value_counts()
        commonest = counts.field("values").take(pc.array_sort_indices(counts.field("counts"), order="descending")[:3])
        shown = ", ".join(quote(value, 14) for value in commonest.to_pylist())
    whole = column.kind == "number" and known.equals(pc.floor(known))
    why = "; ".join(filter(None, [column.reason, None if whole else _CONVENTIONS.get(column.convention or "")]))
    return [column.name, column.kind, f"{values.null_count:,}", f"{len(known.unique()):,}", shown, why]


def _hint(column: ColumnType, values: pa.Array) -> str | None:
    if column.kind == "number":
        numbers = values.to_numpy(zero_copy_only=False)
        if looks_like_codes(column.name, numbers):
            return (
                f"{quote(column.name)} holds whole numbers that look like categories. If they are, pass --categorical."
            )
        is_id = numbers_the_rows(column.name, numbers)
    else:
        if column.kind == "category" and not column.digits and (reading := _reading(values)):
            return f"{quote(column.name)} looks like {reading}. The automatic model tries it so; --text insists."
        is_id = column.kind == "category" and len(values.unique()) == len(values) >= MIN_ROWS_TO_TELL_AN_ID
    return f"{quote(column.name)} is different in every row. If it is the row's ID, pass --id." if is_id else None


def _reading(values: pa.Array) -> str | None:
    counts = values.drop_null().value_counts()
    found = kind_of(counts.field("values"), counts.field("counts").to_numpy())
    return {"text": "free text", "tags": "a list of tags"}.get(found[0]) if found else None
