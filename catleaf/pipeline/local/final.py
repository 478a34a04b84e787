"""What follows a held-out run: a model of all labelled rows, and out-of-fold predictions for stacking."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from catleaf.core.console import log, quiet
from catleaf.core.errors import CatleafError, plural
from catleaf.core.saved.archive import read_archive
from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Audit, Settings
from catleaf.evaluate.assessment import Assessment
from catleaf.evaluate.verdict import account
from catleaf.inference.score import identifiers, named_table
from catleaf.leaks.finding import left_out
from catleaf.leaks.screening import dropping
from catleaf.model.fitted import Model
from catleaf.pipeline.local.fit import fit_table
from catleaf.pipeline.local.prepare import raw_tables
from catleaf.tables.frames import joined
from catleaf.tables.table import Table, match
from catleaf.tables.write import table_writer


def final_model(settings: Settings) -> Model:
    """Write what was asked for, and return the model that scores new rows."""
    model, files = Model.load(workspace.MODEL), workspace.raw_files(linking=bool(settings.data.groups))
    assessment = read_archive(Assessment, workspace.ASSESSMENT)
    if assessment.cross_validated:
        _write_out_of_fold(model, assessment, files["train"], settings)
    if not settings.predict.refit:
        return model
    final = _refit(model, files, settings)
    final.quality = account(model, assessment.figures, "held out, before the refit on all rows")
    final.preparation.findings = model.preparation.findings
    final.leaks = [finding.message for finding in assessment.findings]
    final.save(workspace.FINAL_MODEL)
    log.info("saved %s; the metrics stay those of the held-out run", workspace.FINAL_MODEL)
    return final


def _refit(held_out: Model, files: dict[str, Path], settings: Settings) -> Model:
    """Fit on all labelled rows. The held-out run has settled what is predicted, and has audited them."""
    tables, labels = raw_tables(files, settings), held_out.preparation.labels
    outcome = {"positive": labels.positive} if held_out.task.name == "binary" else {"task": held_out.task.name}
    same = {"datasets": {settings.dataset: settings.data.model_copy(update=outcome)}, "audit": Audit(on_leak="ignore")}
    table = _one_table(tables["train"], tables["test"]) if "test" in tables else tables["train"]
    leaks = left_out(held_out.preparation.findings)
    with quiet():
        audit, settings = settings.audit, dropping(settings.model_copy(update=same), leaks)
        fit = fit_table(table.with_blank(leaks), settings, unlabelled=tables.get("score"), audit_of_rows=audit)
    log.info("refitted on all %s", plural(len(fit.examples), "labelled row"))
    return fit.model


def _one_table(train: Table, test: Table) -> Table:
    """Put the test rows below the training rows. Evaluating has shown that they have every column that matters."""
    names = f"{train.origin.name} and {test.origin.name}"
    if train.origin.delimiter != test.origin.delimiter:
        # Such files are apt to write numbers and dates differently too.
        raise CatleafError(
            f"predict.refit reads {names} as one table, but they differ in their format or delimiter. Save both alike."
        )
    in_test = {name: match(name, test.names, test.origin.name) for name in train.names}
    cells = test.with_blank([name for name in in_test if not in_test[name]]).cells
    cells = cells.select([in_test[name] or name for name in in_test]).rename_columns(train.names)
    start = int(train.records[-1]) + 1

    def locate(record: int) -> str:
        origin = train.origin if record < start else test.origin
        return f"{origin.locate(record if record < start else record - start)} of {origin.name}"

    records = np.concatenate([train.records, test.records + start])
    return Table(joined([train.cells, cells]), replace(train.origin, name=names, locate=locate), records)


def _write_out_of_fold(model: Model, assessment: Assessment, train: Path, settings: Settings) -> None:
    """Write them in the training file's order. Its held-out rows have the fold 0, since no fold fitted them either."""
    assert assessment.cross_validated
    sources = [(assessment.cross_validated, 1), *[(assessment.scored, 0)] * (settings.data.test is None)]
    parts = [(part, first) for scored, first in sources for part in (scored, scored.known) if part]
    records = np.concatenate([part.records for part, _ in parts])
    order = np.argsort(records)
    fold = np.concatenate([part.fold + first for part, first in parts])[order]
    prediction = np.concatenate([part.prediction for part, _ in parts])[order]
    with quiet():
        table = raw_tables({"train": train}, settings)["train"].take(records[order])
    labels = model.preparation.labels
    columns = [
        *identifiers(model, table, first=False).items(),
        ("fold", fold),
        *(model.task.answers(labels, prediction, model.threshold)[:-1] or [("prediction", prediction)]),
        ("observed", table.column(labels.target)),
    ]
    with table_writer(workspace.OUT_OF_FOLD) as write:
        write(named_table(columns))
    log.info("wrote out-of-fold predictions for %s: %s", plural(len(table), "row"), workspace.OUT_OF_FOLD)
