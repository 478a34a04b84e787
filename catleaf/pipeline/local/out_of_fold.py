"""The training rows' out-of-fold predictions, for stacking."""

import numpy as np

from catleaf.core.console import quiet, tell
from catleaf.core.errors import plural
from catleaf.core.saved.archive import read_archive
from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Settings
from catleaf.evaluate.assessment import Assessment
from catleaf.inference.score import identifiers, named_table
from catleaf.model.fitted import Model
from catleaf.pipeline.local.predict import one_cutoff, with_snapshot
from catleaf.pipeline.local.prepare import raw_tables
from catleaf.tables.write import table_writer


def write_out_of_fold(settings: Settings) -> None:
    """Write them in the training file's order. Its held-out rows have the fold 0, since no fold fitted them either."""
    model, assessment = Model.load(workspace.MODEL), read_archive(Assessment, workspace.ASSESSMENT)
    if not assessment.cross_validated:
        return
    sources = [(assessment.cross_validated, 1), *[(assessment.scored, 0)] * (settings.data.test is None)]
    parts = [(part, first) for scored, first in sources for part in (scored, scored.known) if part]
    records = np.concatenate([part.records for part, _ in parts])
    order = np.argsort(records)
    fold = np.concatenate([part.fold + first for part, first in parts])[order]
    prediction = np.concatenate([part.prediction for part, _ in parts])[order]
    with quiet():
        table = raw_tables({"train": workspace.raw_files(settings)["train"]}, settings)["train"].take(records[order])
        if at := one_cutoff(settings.labels):
            table = with_snapshot(model, workspace.RELATED, at).joined(table) if model.preparation.related else table
    labels = model.preparation.labels
    columns = [
        *identifiers(model, table, first=False).items(),
        ("fold", fold),
        *(model.task.answers(labels, prediction, model.threshold)[:-1] or [("prediction", prediction)]),
        ("observed", table.column(labels.target)),
    ]
    with table_writer(workspace.OUT_OF_FOLD) as write:
        write(named_table(columns))
    tell("wrote out-of-fold predictions for %s: %s", plural(len(table), "row"), workspace.OUT_OF_FOLD)
