"""The final model, which learns from the held-out rows too."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.console import quiet, tell
from catleaf.core.errors import CatleafError, plural, quote
from catleaf.core.saved.archive import read_archive
from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Audit, Settings
from catleaf.evaluate.assessment import Assessment
from catleaf.evaluate.verdict import account
from catleaf.leaks.finding import left_out
from catleaf.leaks.screening import dropping
from catleaf.model.fitted import Model
from catleaf.model.preparation import Preparation
from catleaf.pipeline.local.fit import Fit, fit_table
from catleaf.pipeline.local.prepare import raw_database, raw_tables
from catleaf.tables.frames import joined
from catleaf.tables.table import Table, match
from catleaf.tables.text import is_text
from catleaf.tables.types.keys import as_keys


def refit(settings: Settings) -> None:
    """Fit on all labelled rows, and save that model with the held-out run's figures and findings."""
    held_out, assessment = Model.load(workspace.MODEL), read_archive(Assessment, workspace.ASSESSMENT)
    with quiet():
        fit = _fit_on_all_rows(held_out, settings)
    final = fit.model
    final.quality = account(held_out, assessment.figures, "held out, before the refit on all rows")
    final.preparation.findings = held_out.preparation.findings
    final.leaks = [finding.message for finding in assessment.findings]
    final.save(workspace.FINAL_MODEL)
    rows = plural(len(fit.examples), "labelled row")
    tell("saved %s, refitted on all %s; the metrics stay those of the held-out run", workspace.FINAL_MODEL, rows)


def _fit_on_all_rows(held_out: Model, settings: Settings) -> Fit:
    """The held-out run has settled what is predicted, and has audited the columns."""
    preparation, tables = held_out.preparation, raw_tables(workspace.raw_files(settings), settings)
    # The related tables' overwritten columns are no columns of the rows, and are found again.
    leaks = left_out([finding for finding in preparation.findings if finding.check != "overwritten"])
    task, database = held_out.task.name, raw_database(settings)
    outcome = {"positive": preparation.labels.positive} if task == "binary" else {"task": task}
    same = {"datasets": {settings.dataset: settings.data.model_copy(update=outcome)}, "audit": Audit(on_leak="ignore")}
    table = _one_table(tables["train"], tables["test"], preparation) if "test" in tables else tables["train"]
    audit, settings = settings.audit, dropping(settings.model_copy(update=same), leaks)
    return fit_table(
        table.with_blank(leaks), settings, unlabelled=tables.get("score"), audit_of_rows=audit, database=database
    )


def _one_table(train: Table, test: Table, preparation: Preparation) -> Table:
    """Put the test rows below the training rows, and check that each cell still means what it did in its own file."""
    schema, labels = preparation.preparer.schema.only(train.names), preparation.labels
    start = int(train.records[-1]) + 1

    def locate(record: int) -> str:
        origin = train.origin if record < start else test.origin
        return f"{origin.locate(record if record < start else record - start)} of {origin.name}"

    origin = replace(train.origin, name=f"{train.origin.name} and {test.origin.name}", locate=locate)
    records = np.concatenate([train.records, test.records + start])
    whole = Table(joined([train.cells, _spelt_like(train, test, preparation)]), origin, records)
    apart, together = [schema.convert(train), schema.convert(test)], schema.convert(whole)
    changed = [name for name in together if not together[name].equals(pa.concat_arrays([of[name] for of in apart]))]
    if not np.array_equal(labels.read(whole), np.append(labels.read(train), labels.read(test)), equal_nan=True):
        changed.append(labels.target)
    if changed:
        raise CatleafError(f"{origin.name} write {quote(changed[0])} differently. Save both alike.")
    return whole


def _spelt_like(train: Table, test: Table, preparation: Preparation) -> pa.Table:
    """The test file's cells under the training file's names, with its numbers and dates in that file's format."""
    schema, data = preparation.preparer.schema.only(train.names), preparation.data
    roles = [data.target, data.id, data.weight, *(preparation.related.rows.schema.names if preparation.related else [])]
    types, values, columns = {column.name: column for column in schema.types}, schema.convert(test), {}
    for name, kind in zip(train.names, train.cells.schema.types, strict=True):
        column = types.get(name)
        in_test = (column or name in roles) and match(name, test.names, test.origin.name)
        cells = test.column(in_test) if in_test else pa.nulls(len(test), kind)
        if cells.type != kind or train.origin.delimiter != test.origin.delimiter:
            cells = values[name] if column and column.kind in ("number", "date") else cells
            if is_text(train.cells.column(name)) and not is_text(cells):
                cells = as_keys(cells)
                cells = pc.replace_substring(cells, ".", ",") if column and column.convention == "," else cells
        columns[name] = cells
    return pa.table(columns)
