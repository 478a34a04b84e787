"""Each row's top reasons, with contributions that sum to its score."""

import calendar
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from catleaf.core.console import progress
from catleaf.core.errors import CatleafError, listing, quote
from catleaf.core.settings.sections import ReadOptions
from catleaf.features.encoder import Inputs
from catleaf.features.text.explain import toward_the_class, words_of_reasons
from catleaf.inference.score import named_table, new_batches
from catleaf.model.fitted import Model
from catleaf.model.reasons import Reason
from catleaf.prepare.calendar import DAYS
from catleaf.prepare.preparer import Preparer
from catleaf.prepare.rows import Rows
from catleaf.tables.read import FilePath
from catleaf.tables.text import TEXT
from catleaf.tables.types.keys import as_keys
from catleaf.tables.types.schema import Columns
from catleaf.tasks.classes import Classes
from catleaf.tasks.labels import Labels, fold

# Small steps keep the progress bar moving, and bound the memory with many classes.
_STEP_ROWS, _STEP_SCORES = 2000, 100_000
_SPELT = {"weekday": list(calendar.day_name), "month": list(calendar.month_name)}


def reasons(
    model: Model, source: FilePath | None, options: ReadOptions, top: int, label: str | None = None
) -> Iterator[pa.Table]:
    """Explain a file's rows in batches. In each row, baseline + contribution_1 + ... + other = score.

    With several classes the score is that of `label`, or else of the row's likeliest class.
    """
    asked = class_asked_for(model, label, "--class")
    with progress(None, "explaining", unit="row") as bar:
        for batch, ids in new_batches(model, source, options):
            rows, columns = model.rows(batch), model.preparation.preparer.columns(batch.with_blank(model.unused))
            for at, result in reasons_of_rows(model, rows, columns, top, asked):
                yield named_table([*((name, values.take(at)) for name, values in ids.items()), *result.items()])
                bar.update(len(at))


def reasons_of_rows(
    model: Model, rows: Rows, columns: Columns, top: int, asked: int | None
) -> Iterator[tuple[np.ndarray, dict[str, Any]]]:
    """Yield, step by step, some rows' positions, and the columns that explain them."""
    text = model.encoder.text
    preparer, names = model.preparation.preparer, pa.array([reason.name for reason in model.reasons.all])
    for at, part, inputs in _steps(model, rows):
        classes, result, shares = _explained(model, part, inputs, asked)
        order = np.argsort(-np.abs(shares[:, :-1]), axis=1, kind="stable")[:, :top]
        largest = np.take_along_axis(shares, order, axis=1)
        own = {name: values.take(at) for name, values in columns.items()}
        cells = pa.concat_arrays([_shown(reason, preparer, own, inputs) for reason in model.reasons.all])
        result |= {"score": shares.sum(axis=1), "baseline": shares[:, -1]}
        for rank, column in enumerate(order.T):
            result[f"reason_{rank + 1}"] = names.take(column)
            result[f"value_{rank + 1}"] = cells.take(column * len(at) + np.arange(len(at)))
            if text.readings:
                direction = toward_the_class(model.task, classes) * largest[:, [rank]]
                result[f"words_{rank + 1}"] = words_of_reasons(text, part, result[f"reason_{rank + 1}"], direction)
            result[f"contribution_{rank + 1}"] = largest[:, rank]
        result["other"] = shares[:, :-1].sum(axis=1) - largest.sum(axis=1)
        yield at, result


def _shown(reason: Reason, preparer: Preparer, columns: Columns, inputs: Inputs) -> pa.Array:
    """The rows' values of a reason as text, or the words that stand in their place."""
    if reason.feature is not None:
        values, level = inputs.matrix[:, reason.feature], inputs.encoder.level
        is_level = level and inputs.encoder.features[reason.feature].kind == "offset"
        return _rounded(level.restored(np.full(len(values), level.centre), values) if level and is_level else values)
    if reason.prepared is not None:
        maker = preparer.makers[reason.prepared]
        if maker.date_part == DAYS:
            return as_keys(columns[maker.column])
        numbers, spelt = maker.make(columns), _SPELT.get(maker.date_part or "")
        return (
            pa.array(spelt, TEXT).take(pa.array(numbers, pa.int8(), from_pandas=True)) if spelt else _rounded(numbers)
        )
    column = next(column for column in preparer.schema.types if column.name == reason.name)
    values = as_keys(columns[column.name])
    return values.fill_null(columns[column.word_column]) if column.words else values


def _rounded(numbers: np.ndarray) -> pa.Array:
    return as_keys(pa.array(np.round(np.float64(numbers), 4), from_pandas=True))


def class_asked_for(model: Model, label: str | None, argument: str) -> int | None:
    """The label's position among the model's classes."""
    if label is None:
        return None
    if not isinstance(labels := model.preparation.labels, Classes):
        raise CatleafError(f"{argument} chooses among several classes, and this model has one score. Leave it out.")
    if fold(label) not in (known := list(map(fold, labels.names))):
        raise CatleafError(f"The model has no class {quote(label)}. Set {argument} to one of {listing(labels.names)}.")
    return known.index(fold(label))


def shares_of_rows(model: Model, rows: Rows, asked: int | None) -> np.ndarray:
    """The rows' contributions, of shape (rows, whole columns + 1)."""
    each = [_explained(model, part, inputs, asked)[-1] for _, part, inputs in _steps(model, rows)]
    return model.reasons.by_whole(np.concatenate(each))


def _steps(model: Model, rows: Rows) -> Iterator[tuple[np.ndarray, Rows, Inputs]]:
    """Some rows at a time, with their positions and their features."""
    step = min(_STEP_ROWS, _STEP_SCORES // model.task.width)
    for at in np.split(np.arange(len(rows)), range(step, len(rows), step)):
        yield at, (part := rows.take(at)), Inputs(model.encoder, model.encoder.transform(part))


def _explained(
    model: Model, rows: Rows, inputs: Inputs, asked: int | None
) -> tuple[np.ndarray, dict[str, Any], np.ndarray]:
    """Which of each row's scores is explained, the columns that say so, and its shares."""
    labels, predictions = model.preparation.labels, model.blend.predictions(inputs)
    if not isinstance(labels, Classes):
        name = "prediction" if model.task.name == "regression" else "probability"
        return np.zeros(len(rows), int), {name: predictions}, model.contributions_of(rows, inputs)
    classes = predictions.argmax(axis=1) if asked is None else np.full(len(rows), asked)
    named = {"class": pa.array(labels.names).take(classes), "probability": predictions[np.arange(len(rows)), classes]}
    return classes, named, model.reasons.credited(model.blend.contributions(inputs, True, classes), rows)


def scale_of_scores(model: Model) -> str:
    labels, averaged = model.preparation.labels, model.blend.link == "identity"
    if isinstance(labels, Labels):
        return f"the {'probability' if averaged else 'log odds'} of {quote(labels.positive)}"
    if isinstance(labels, Classes):
        return "the class's probability" if averaged else "the class's log probability less the mean of all classes'"
    return f"the prediction, in the unit of {quote(labels.target)}"
