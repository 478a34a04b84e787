"""Pairing runs that held out different rows, as runs on two versions of a table do.

The models are those of the held-out runs. The last run's final model has learnt every row that it could be judged on.
Its held-out model is staler than an earlier final one, and would lose to that whenever the data drifts.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from catleaf.core.console import quiet
from catleaf.core.errors import CatleafError, listing
from catleaf.evaluate.comparison import Run
from catleaf.evaluate.new_rows import learnt_rows, scored_without
from catleaf.evaluate.verdict import shown_loss
from catleaf.inference.score import hints_for, table_for
from catleaf.model.fitted import Model
from catleaf.model.preparation import labelled_examples
from catleaf.tables.read import load_table
from catleaf.tables.table import Table
from catleaf.tasks import Scored


def on_common_rows(
    runs: list[Run], models: Mapping[str, Model], source: Path, firsts: Mapping[str, float | None] | None = None
) -> tuple[list[Run], list[str]]:
    """Score every run on those of the last one's held-out rows that none has learnt. `source` is their file.

    `firsts` has `first_held_out` of the runs with related tables. Also return what is to be said of the rows.
    """
    last, others = runs[-1], [run for run in runs if not run.has_rows_of(runs[-1])]
    own, preparation, notes = last.held_out.pooled(), models[last.name].preparation, []
    tables, usable = {}, np.ones(len(own.y), bool)
    for run in others:
        model = models[run.name]
        if not model.preparation.seen:
            raise CatleafError(f"{run.name} is too old to tell which rows it has learnt. Compare with --data FILE.")
        with quiet():  # the last run has said what there is to say about this file
            table = tables[run.name] = model.completed(table_for(model, source, preparation.data.read))
        if own.records.max() >= len(table):
            raise CatleafError(f"The scores of {last.name} are not of its {source.name}. Run `dvc repro`.")
        try:
            learnt = _learnt(model, table)
        except CatleafError as error:
            raise CatleafError(f"{run.name} cannot be scored on the rows of {last.name}. {error}") from None
        notes += _other_labels(run.name, model, last.name, models[last.name])
        if (first := (firsts or {}).get(run.name)) is not None and model.preparation.related:
            # Its cut-offs may be others, and its labels still tell of the same days.
            learnt |= model.preparation.related.keyed(table)[1] < first
        elif not learnt.any():
            notes.append(
                f"{run.name} knows no row of {source.name} again; if it learnt some that have since been rewritten, "
                "that flatters it."
            )
        usable &= ~learnt[own.records]
        if own.cluster is not None and (preparation.validation.by in ("group", "mixed") or not preparation.data.entity):
            usable &= ~_akin(last.held_out, own, learnt)
    if not usable.any():
        raise CatleafError(
            f"{listing(run.name for run in others)} learnt every row that {last.name} held out, or others of its "
            "entity. Name the run with the newest data last, or give new labelled rows with --data FILE."
        )

    def rescored(run: Run) -> Scored:
        if run.name not in tables:
            return run.held_out.pooled().take(usable)
        table = tables[run.name]
        if models[run.name].encoder.level and preparation.validation.by == "time" and len(own.y) < len(table):
            scored = _one_horizon_ahead(models[run.name], table, own.records[usable])
        else:
            scored = scored_without(models[run.name], table, np.delete(table.records, own.records[usable]))
        if len(scored.y) != usable.sum():  # It reads other labels, and will not be paired.
            return scored
        return replace(scored, records=own.records[usable], cluster=own.take(usable).cluster)

    notes.insert(
        0,
        f"The runs held out different rows, so they are judged on those that {last.name} held out and no other has "
        f"learnt: {usable.sum():,} of {len(usable):,}.",
    )
    for run in others:
        before, task = run.held_out.pooled(), run.held_out.task
        figures = f"{task.ranking_title} {before.auc.value:.4f} and {task.loss_title} {shown_loss(task, before.loss)}"
        notes.append(f"On its own held-out rows, {run.name} had {figures}.")
    return [replace(run, held_out=rescored(run), cross_validated=None) for run in runs], notes


def first_held_out(run: Run, model: Model, source: Path) -> float | None:
    """The time of a run's first held-out row, by which all its training outcomes were known. `source` is their file."""
    preparation = model.preparation
    if preparation.related is None or preparation.validation.by != "time":
        return None
    with quiet():
        table = load_table(source, preparation.data.read, hints_for(model))
        return float(preparation.related.keyed(table.take(run.held_out.pooled().records))[1].min())


def _other_labels(name: str, model: Model, last_name: str, last: Model) -> list[str]:
    """Say so if a model learnt to answer another question, such as that of a shorter horizon."""
    own, other = (
        related.labels.in_words(related.rows.grains[str(related.rows.time)] != "step")
        if related and related.labels
        else None
        for related in (model.preparation.related, last.preparation.related)
    )
    if own and other and own != other:
        return [f"{name} learnt to predict {own}, and is judged on the labels of {last_name}: {other}."]
    return []


def _one_horizon_ahead(model: Model, table: Table, wanted: np.ndarray) -> Scored:
    """Score some rows as a run scores those that it holds out, with a level that follows the outcomes before them."""
    with quiet():
        examples = labelled_examples(model.preparation, table, True)
    new = examples.take(np.flatnonzero(~_learnt(model, table)[examples.records]))
    scored = model.scored(replace(new, split_by="time"))
    return scored.take(np.isin(scored.records, wanted))


def _learnt(model: Model, table: Table) -> np.ndarray:
    """For each row, whether the model may have learnt it. A history holds the outcomes of held-out rows too."""
    found, records = learnt_rows(model.preparation, table)
    learnt = np.isin(table.records, records[found.suspects] if found.share else [])
    if (history := model.preparation.history) and history.tracks and history.until is not None:
        with quiet():
            learnt |= history.events(table).time <= history.until
    return learnt


def _akin(held_out: Scored, pooled: Scored, learnt: np.ndarray) -> np.ndarray:
    """Which of the pooled rows were held out with a whole entity or family of copies, of which some row is `learnt`."""
    assert held_out.cluster is not None and pooled.cluster is not None
    met = held_out.cluster[learnt[held_out.records] & (held_out.cluster >= 0)]
    return np.isin(pooled.cluster, met)
