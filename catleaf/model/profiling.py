"""Giving a fitted model the profile by which it notices drift."""

from dataclasses import replace

import numpy as np

from catleaf.core.errors import quote
from catleaf.features.encoder import Inputs
from catleaf.features.encoding import Encoding
from catleaf.model.drift.profiling import ProfiledModel, profile_of
from catleaf.model.fitted import Model
from catleaf.prepare.preparer import Preparer
from catleaf.prepare.rows import Examples

_RELIANCE_SCORES = 500
_MOST_SCORES = 50_000


def profiled(
    model: Model,
    coder: Preparer,
    examples: Examples,
    encoding: Encoding,
    y: np.ndarray,
    held_out: np.ndarray,
    rows: int,
) -> Model:
    """Add the drift profile to the model.

    `held_out` has predictions such as new rows would get, for encoded rows whose outcomes are `y`.

    `coder` prepared the `examples`, which may be a sample of the `rows` that the model has learnt.
    """
    labels, random = model.preparation.labels, np.random.RandomState(0)
    if (kept := encoding.encoder.kept_negatives) < 1:
        # Down-sampling has thinned the negatives, so the positives are thinned alike.
        held_out = held_out[(y == 0) | (random.rand(len(y)) < kept)]
    if model.task.name == "regression":
        names = [f"the predicted {quote(labels.target)}"]
    else:
        classes = labels.names if model.task.width > 1 else [labels.positive]
        names = [f"the probability of {quote(name)}" for name in classes]
    fitted = ProfiledModel(
        model.preparation.data,
        model.preparation.preparer,
        coder,
        model.unused,
        _reliance(model, encoding.training.matrix),
        held_out[random.permutation(len(held_out))[:_MOST_SCORES]],
        names,
        model.predictions,
        model.threshold if model.task.name == "binary" else None,
    )
    return replace(model, profile=profile_of(fitted, examples, rows))


def _reliance(model: Model, matrix: np.ndarray) -> dict[str, float]:
    """Each column's importance, as in the report, but with a history feature counted for its source columns."""
    some = np.random.RandomState(0).permutation(len(matrix))[: max(_RELIANCE_SCORES // model.task.width, 100)]
    shares = model.importance(model.contributions_of(Inputs(model.encoder, matrix[some]), exact=False))
    for feature in model.encoder.past.features:
        share = shares.pop(feature.name, 0.0)
        for name in feature.sources:
            shares[name] = shares.get(name, 0.0) + share / len(feature.sources)
    return shares
