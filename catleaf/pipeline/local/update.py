"""From newly labelled rows to a refreshed model, for `catleaf update` and the estimators."""

from dataclasses import replace

import numpy as np

from catleaf.core.console import quiet, tell
from catleaf.core.errors import plural, warn
from catleaf.core.settings.durations import read_duration
from catleaf.inference.column_checks import column_fault
from catleaf.model.fitted import Model
from catleaf.model.label_checks import Forecast, are_few, doubt_about, is_off_level, rare_errors, slips
from catleaf.model.preparation import checks_labels
from catleaf.model.update import TELLING_ROWS, Update
from catleaf.prepare.rows import Examples, Rows
from catleaf.tasks.quantity import in_unit
from catleaf.temporal.related.scoring import staleness
from catleaf.validation.ripeness import describe_unripe, unripe_rows


def updated_safely(update: Update, rate: float, insist: str, remember: bool = True) -> tuple[Model | None, int]:
    """Check the rows, leave out the few that are wrong or unripe, and learn the rest if that passes its test.

    Return the model, or None if it must stay as it was, and the number of rows that it has learnt.
    `insist` is how the caller's user skips all this.
    """
    related = update.model.preparation.related
    if related and (stale := next(staleness(related, *related.keyed(update.table)), None)):
        warn(f"The model stays as it was, and learns nothing from {update.table.origin.name}. {stale}")
        return None, 0
    forecast = _forecast(update)
    # A day that is unlike the last few may still be as the model expects.
    if (unripe := _unripe(update)).any() and is_off_level(forecast.take(np.flatnonzero(unripe))):
        said = describe_unripe(int(unripe.sum()), update.model.preparation.data)
        warn(
            f"{update.table.origin.name}: {said}, so they are left out. Give them again later, or insist with {insist}."
        )
        if unripe.all():
            return update.model, 0
        update, forecast = update.without(unripe), forecast.take(np.flatnonzero(~unripe))
    wrong = slips(forecast) & checks_labels(update.model.settings.audit, update.model.preparation.labels.target)
    if fault := _fault(update, forecast, wrong):
        warn(
            f"The model stays as it was, and learns nothing from {update.table.origin.name}. {fault} "
            f"Correct the rows or, if the change is real, fit the model again or insist with {insist}."
        )
        return None, 0
    for row in np.flatnonzero(wrong).tolist():
        warn(
            f"{update.table.origin.name}, {_slip(update, forecast, row)}, so the row is left out. "
            f"Correct it, or insist with {insist}."
        )
    if wrong.any():
        update, forecast = update.without(wrong), forecast.take(np.flatnonzero(~wrong))
    if len(forecast.y) < TELLING_ROWS:
        tell("%s cannot test an update, which takes %d", plural(len(forecast.y), "row"), TELLING_ROWS)
        return update.applied(rate, remember), len(forecast.y)
    return update.tested(rate, insist, forecast), len(forecast.y)


def _fault(update: Update, forecast: Forecast, wrong: np.ndarray) -> str | None:
    """Say why the batch cannot be trusted, if so. A broken column comes first, as it makes right labels look wrong."""
    order = update.order()
    if found := column_fault(update.model, update.columns, forecast.prediction):
        return f"In {update.place(found[1])}, {found[0]}"
    if found := doubt_about(forecast, order[~wrong[order]] if are_few(wrong) else order):
        return f"In {update.place(found[1])}, {found[0]}."
    if not are_few(wrong):
        first = _slip(update, forecast, int(wrong.argmax()))
        return f"It misses {plural(int(wrong.sum()), 'label')} of {len(wrong):,} by far. At {first}."
    # A log moves on, and small batches are how a model follows it.
    if len(order) < TELLING_ROWS and not forecast.is_log and rare_errors(forecast).mean() > 0.5:
        return f"It misses most of the {len(order):,} labels by far, and they are too few to show that this is real."
    return None


def _slip(update: Update, forecast: Forecast, row: int) -> str:
    place = update.table.origin.locate(int(update.table.records[row]))
    return f"{place}: the label is {forecast.y[row]:,.10g} where the model expects {in_unit(forecast.prediction[row])}"


def _forecast(update: Update) -> Forecast:
    """Score the rows with none of their outcomes in the history, which would otherwise follow wrong ones."""
    model, examples = update.model, update.before
    with quiet():
        rows = model.preparation.with_history(examples.rows, update.table)
    return Forecast.of(model, model.scored(replace(examples, rows=rows)))


def _unripe(update: Update) -> np.ndarray:
    """Mark the unripe rows, as fitting would if the history's latest events stood before them."""
    model, y = update.model, update.before.y
    history = model.preparation.history
    if history is None or history.recent is None or "delay" in model.settings.audit.allow:
        return np.zeros(len(y), bool)
    known = history.recent.take(np.flatnonzero(~np.isnan(history.recent.outcome)))
    time = np.append(history.events(update.table).time, known.time)
    marks = Rows(
        [],
        [],
        time=np.nan_to_num(time, nan=np.nanmin(time)),
        delay=read_duration(str(model.preparation.data.label_delay))[0],
    )
    outcomes = np.append(y, known.outcome.astype(y.dtype))
    events = Examples(marks, outcomes, np.ones(len(time)), np.arange(len(time)), "time", model.task)
    return unripe_rows(events)[: len(y)]
