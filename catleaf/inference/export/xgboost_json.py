"""A model as an ordinary XGBoost file, with a description of the features that it takes."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from catleaf.core.atomic import atomic_write, write_text
from catleaf.core.errors import CatleafError
from catleaf.model.fitted import Model
from catleaf.prepare.preparer import Maker
from catleaf.tables.types.keys import as_keys
from catleaf.tasks.classes import Classes
from catleaf.tasks.labels import Labels
from catleaf.tasks.regression import Regression
from catleaf.trees.ensemble import Ensemble


def export(model: Model, model_path: Path, features_path: Path) -> None:
    if obstacle := _obstacle(model):
        raise CatleafError(
            f"This model cannot be one XGBoost model, because {obstacle}. "
            "Export it whole with --format onnx or --format sql, or fit it with encode.method=leaf (--method leaf) "
            "and the default train.model."
        )
    preparer, columns = model.preparation.preparer, filter(None, model.encoder.shown_columns)
    description = {
        **_describe_target(model),
        "features": [_describe(preparer.makers[shown.column], shown.knots) for shown in columns],
        "derived": {name: rule.model_dump(exclude_none=True) for name, rule in preparer.derived.items()},
    }
    with atomic_write(model_path) as file:
        file.write(_on_the_users_scale(model).booster.save_raw("json"))
        write_text(features_path, json.dumps(description, indent=2, ensure_ascii=False) + "\n")


def _on_the_users_scale(model: Model) -> Ensemble:
    assert model.blend.trees
    (trees,) = model.blend.trees.ensembles
    stretch, shift = 1.0, math.log(model.encoder.kept_negatives)
    if isinstance(task := model.task, Regression) and trees.link == "log":
        shift = math.log(task.centre)
    elif isinstance(task, Regression):
        stretch, shift = (task.scale, task.centre) if task.link == "identity" else (task.centre, 0.0)
    if (stretch, shift) == (1, 0):
        return trees
    return trees.with_leaf_values(stretch * trees.leaf_values, stretch * trees.intercept + shift)


def _describe_target(model: Model) -> dict[str, Any]:
    labels = model.preparation.labels
    about = {"target": labels.target, "task": model.task.name}
    if isinstance(labels, Labels):
        return about | {"positive": labels.positive, "negative": labels.negative, "threshold": model.threshold}
    return about | ({"classes": labels.names} if isinstance(labels, Classes) else {})


def _obstacle(model: Model) -> str | None:
    if model.encoder.statistics.keys:
        return "it looks up target statistics before its trees"
    if model.encoder.method == "auto":
        return "the automatic model averages several models"
    if model.blend.link == "identity" and model.encoder.kept_negatives < 1:
        return "its trees' probability is corrected for down-sampling afterwards"
    if any(shown is None or shown.code is not None for shown in model.encoder.shown_columns):
        return "it makes features of its own before its trees"
    if model.blend.trees is None:
        return "it is not a model of trees"
    return "it grows a second set of trees on the leaves of the first" if model.blend.trees.on_leaves else None


def _describe(maker: Maker, knots: np.ndarray | None) -> dict[str, Any]:
    about: dict[str, Any] = {"name": maker.feature.name, "column": maker.column}
    if maker.vocabulary is not None:
        levels = as_keys(maker.vocabulary.levels).to_pylist()
        return about | {"kind": "category", "levels": levels, "unseen": len(levels), "missing": -1}
    if knots is not None:
        return about | {"kind": "rank", "knots": knots.tolist()}
    return about | ({"kind": "date", "part": maker.date_part} if maker.date_part else {"kind": "number"})
