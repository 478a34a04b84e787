"""A model as an ordinary XGBoost file, with a description of the features that it takes."""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from catleaf.core.atomic import atomic_write, write_text
from catleaf.core.errors import CatleafError
from catleaf.model.blend import Blend
from catleaf.model.fitted import Model
from catleaf.prepare.preparer import Maker
from catleaf.prepare.vocabulary import Vocabulary
from catleaf.tables.types.keys import as_keys
from catleaf.tasks.classes import Classes
from catleaf.tasks.labels import Labels
from catleaf.tasks.regression import Regression
from catleaf.trees.additive import AdditiveTrees
from catleaf.trees.ensemble import Ensemble


def export(model: Model, model_path: Path, features_path: Path) -> None:
    if reason := obstacle(model):
        raise CatleafError(
            f"This model cannot be one XGBoost model, because {reason}. "
            "Export it whole with --format onnx or --format sql, or fit it with encode.method=leaf (--method leaf)"
            f"{', encode.level=none (--level none)' * bool(model.encoder.level)} and the default train.model."
        )
    preparer, columns = model.preparation.preparer, filter(None, model.encoder.shown_columns)
    assert model.blend.trees
    (trees,) = model.blend.trees.ensembles
    features = [_describe(preparer.makers[shown.column], shown.knots, shown.fallback) for shown in columns]
    if model.blend.newcomers:
        features.append(_describe_entity(model))
        trees = _with_newcomers(trees, model.blend.newcomers, len(features), features[-1]["unseen"])
    description = {
        **_describe_target(model),
        "features": features,
        "derived": {name: rule.model_dump(exclude_none=True) for name, rule in preparer.derived.items()},
    }
    with atomic_write(model_path) as file:
        file.write(_on_the_users_scale(trees, model).booster.save_raw("json"))
        write_text(features_path, json.dumps(description, indent=2, ensure_ascii=False) + "\n")


def _with_newcomers(trees: Ensemble, newcomers: Blend, features: int, unseen: int) -> Ensemble:
    """One ensemble for known and new entities, whose trees first split on the last feature."""
    assert newcomers.trees
    theirs, parts = newcomers.trees.ensembles, []
    for ensemble in trees, *theirs:
        share = 1 if ensemble is trees else 1 / len(theirs)
        nodes = ensemble.nodes.with_leaf_values(share * ensemble.leaf_values).shifted(share * ensemble.intercept)
        parts.append(nodes.only_if(features - 1, unseen - 0.5, below=ensemble is trees))
    return Ensemble.from_trees(AdditiveTrees.joined(parts), np.zeros(trees.width), features, trees.link)


def _describe_entity(model: Model) -> dict[str, Any]:
    """The entity as a category whose levels are the known ones."""
    assert model.encoder.newcomer
    key = model.encoder.newcomer.key
    assert key.index
    maker = model.preparation.preparer.makers[key.parts[0].feature]
    known, blank_is_known = key.index.parts[0].levels, key.index.missing_is_level
    if maker.vocabulary is not None:
        codes = known.to_numpy()
        known, blank_is_known = maker.vocabulary.levels.take(codes[codes >= 0]), bool((codes < 0).any())
    about = _describe(replace(maker, vocabulary=Vocabulary(known)))
    return about | {"name": f"known {maker.feature.name}", "missing": -1 if blank_is_known else len(known)}


def _on_the_users_scale(trees: Ensemble, model: Model) -> Ensemble:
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
    return about | ({"classes": labels.names} if isinstance(labels, Classes) else {"bounds": model.blend.bounds})


def obstacle(model: Model) -> str | None:
    """Why the model cannot be one XGBoost model, if it cannot."""
    if model.encoder.statistics.keys:
        return "it looks up target statistics before its trees"
    if model.encoder.level:
        return "it follows a level in time"
    if model.encoder.method == "auto":
        return "the automatic model averages several models"
    if model.blend.link == "identity" and model.encoder.kept_negatives < 1:
        return "its trees' probability is corrected for down-sampling afterwards"
    read = model.encoder.shown_columns[: len(model.encoder.features) - bool(model.encoder.newcomer)]
    if any(shown is None or shown.code is not None for shown in read):
        return "it makes features of its own before its trees"
    if model.blend.trees is None:
        return "it is not a model of trees"
    return "it grows a second set of trees on the leaves of the first" if model.blend.trees.on_leaves else None


def _describe(maker: Maker, knots: np.ndarray | None = None, fallback: list[int] | None = None) -> dict[str, Any]:
    about: dict[str, Any] = {"name": maker.feature.name, "column": maker.column}
    if maker.scale != 1:
        about["multiplied_by"] = maker.scale
    if maker.vocabulary is not None:
        levels = as_keys(maker.vocabulary.levels).to_pylist()
        unseen, missing = fallback or (len(levels), -1)
        return about | {"kind": "category", "levels": levels, "unseen": unseen, "missing": missing}
    if knots is not None:
        return about | {"kind": "rank", "knots": knots.tolist()}
    return about | ({"kind": "date", "part": maker.date_part} if maker.date_part else {"kind": "number"})
