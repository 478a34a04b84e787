"""Each row's top reasons, with contributions that sum to its score."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from catleaf.features.encoder import Inputs
from catleaf.features.text.explain import toward_the_answer, words_of_reasons
from catleaf.model.fitted import Model
from catleaf.model.score import named_table, new_batches
from catleaf.runtime.console import progress
from catleaf.runtime.errors import CatleafError, listing, quote
from catleaf.settings.sections import ReadOptions
from catleaf.tables.keys import as_keys
from catleaf.tables.read import FilePath
from catleaf.tasks.classes import Classes
from catleaf.tasks.labels import fold

# SHAP values are slow, and small steps keep the progress bar moving.
_STEP_ROWS = 2000


def reasons(model: Model, source: FilePath, options: ReadOptions, top: int) -> Iterator[pa.Table]:
    """In each row, baseline + contribution_1 + ... + other = score."""
    preparer, text = model.preparation.preparer, model.encoder.text
    with progress(None, "explaining", unit="row") as bar:
        for batch, ids in new_batches(model, source, options):
            rows, columns = model.rows(batch), preparer.columns(batch.with_blank(model.unused))
            for start in range(0, max(len(batch), 1), _STEP_ROWS):
                at = np.arange(start, min(start + _STEP_ROWS, len(batch)))
                inputs = Inputs(model.encoder, model.encoder.transform(part := rows.take(at)))
                shares = model.contributions_of(inputs)
                order = np.argsort(-np.abs(shares[:, :-1]), axis=1, kind="stable")[:, :top]
                largest = np.take_along_axis(shares, order, axis=1)
                past = [
                    pa.array(np.round(np.float64(one), 4), from_pandas=True)
                    for one in model.encoder.past.transform(part)
                ]
                cells = pa.concat_arrays(
                    list(map(as_keys, [*(columns[name].take(at) for name in model.columns), *past]))
                )
                result = {
                    "probability": (prediction := model.blend.predictions(inputs)),
                    "score": shares.sum(axis=1),
                    "baseline": shares[:, -1],
                }
                for rank, column in enumerate(order.T):
                    result[f"reason_{rank + 1}"] = pa.array(model.reasons).take(column)
                    result[f"value_{rank + 1}"] = cells.take(column * len(at) + np.arange(len(at)))
                    if text.readings:
                        direction = toward_the_answer(model.task, prediction) * largest[:, [rank]]
                        result[f"words_{rank + 1}"] = words_of_reasons(
                            text, part, result[f"reason_{rank + 1}"], direction
                        )
                    result[f"contribution_{rank + 1}"] = largest[:, rank]
                result["other"] = shares[:, :-1].sum(axis=1) - largest.sum(axis=1)
                yield named_table([*((name, values.take(at)) for name, values in ids.items()), *result.items()])
                bar.update(len(at))


def class_asked_for(model: Model, label: str | None, argument: str) -> int | None:
    """Its position among the model's classes."""
    if label is None:
        return None
    if not isinstance(labels := model.preparation.labels, Classes):
        raise CatleafError(f"{argument} chooses among several classes, and this model has one score. Leave it out.")
    if fold(label) not in (known := list(map(fold, labels.names))):
        raise CatleafError(f"The model has no class {quote(label)}. Set {argument} to one of {listing(labels.names)}.")
    return known.index(fold(label))


def of_class(values: np.ndarray, classes: np.ndarray | int) -> np.ndarray:
    """From the shape (rows, classes, ...), one class's entries for each row."""
    return np.asarray(values[np.arange(len(values)), classes])
