"""Scoring a labelled file as new rows would be scored: without what a model has learnt, and with outcomes arriving."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from catleaf.core.console import quiet, tell
from catleaf.core.errors import CatleafError, warn
from catleaf.core.settings.sections import ReadOptions
from catleaf.inference.score import table_for
from catleaf.model.fitted import Model
from catleaf.model.preparation import Preparation, labelled_examples, labelled_rows
from catleaf.prepare.rows import Examples
from catleaf.prepare.seen import Overlap
from catleaf.tables.read import FilePath
from catleaf.tables.table import Table, match
from catleaf.tasks import Scored


@dataclass
class ScoredFile:
    # By the model's name.
    scored: dict[str, Scored]
    # Which rows were left out, or why the figures are too good.
    notes: list[str]


def score_file(
    models: Mapping[str, Model],
    source: FilePath,
    options: ReadOptions,
    all_rows: bool = False,
    outcomes_arrive: bool = True,
) -> ScoredFile:
    """Score each model on the rows that none of them has learnt, or else on `all_rows`."""
    tables = {name: model.completed(table_for(model, source, options)) for name, model in models.items()}
    notes, learnt = [], np.zeros(0, np.int64)
    for name, table in tables.items():
        preparation = models[name].preparation
        found, records = learnt_rows(preparation, table)
        if not found.share:
            if not preparation.seen:
                tell("%s is too old to tell whether it was trained on some of these rows", name)
            continue
        notes.append(f"{name} was trained on {found} of {table.origin.name}")
        notes[-1] += ", which flatters its figures." if all_rows else f". {found.left_out}"
        if not all_rows:
            learnt = np.union1d(learnt, records[found.suspects])
            if np.isin(records, learnt).all():
                raise CatleafError(_nothing_left(name, found, table.origin.name))
    for note in notes:
        warn(note)
    return ScoredFile(
        {name: scored_without(models[name], tables[name], learnt, outcomes_arrive) for name in models}, notes
    )


def learnt_rows(preparation: Preparation, table: Table) -> tuple[Overlap, np.ndarray]:
    """Find the learnt rows among a table's labelled ones. Also return the records of all the labelled ones."""
    with quiet():  # scoring says what there is to say about these cells
        known, y, _ = labelled_rows(preparation.labels, table, preparation.weights)
        columns = preparation.preparer.schema.convert(known)
    id_column = preparation.data.id and match(preparation.data.id, known.names, known.origin.name)
    ids = known.column(id_column) if id_column else None
    if preparation.seen and (found := preparation.seen.overlap(columns, y, ids, True)).share:
        return found, known.records
    # This also serves a model with no sketch, and a table whose rows all have equals.
    batches = [old.digest for old in preparation.learnt if old.rows == len(y)]
    if batches and preparation.preparer.digest(columns, y) in batches:
        return Overlap(1.0, np.ones(len(y), bool), np.ones(len(y), bool)), known.records
    return Overlap(), known.records


def _nothing_left(name: str, found: Overlap, source: str) -> str:
    assert found.suspects is not None
    others = "" if found.suspects.all() else ", and another model on the rest"
    return (
        f"{name} was trained on {found} of {source}{others}, so no row is left that is surely new. "
        "Give rows that were not learnt, or pass --all-rows for figures that are too good."
    )


def scored_without(model: Model, table: Table, left_out: np.ndarray, outcomes_arrive: bool = True) -> Scored:
    """Score a table's labelled rows, but for those whose records are `left_out`."""
    return model.scored(examples_without(model, table, left_out, outcomes_arrive))


def examples_without(model: Model, table: Table, left_out: np.ndarray, outcomes_arrive: bool = True) -> Examples:
    preparation, kept = model.preparation, ~np.isin(table.records, left_out)
    if (history := preparation.history) and not kept.all():
        # A row that is not measured has still happened, and this may not be the model that learnt it.
        with quiet():
            events = history.events(table, preparation.labels.read(table) if outcomes_arrive else None)
        preparation = replace(preparation, history=history.with_events(events))
    rows = table if kept.all() else table.take(np.flatnonzero(kept))
    return labelled_examples(preparation, rows, outcomes_arrive)
