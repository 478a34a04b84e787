"""Saving, loading and exporting estimators, in the formats of the command line and the pipeline."""

import os
import re
from pathlib import Path

import numpy as np
from sklearn.utils.validation import check_is_fitted

from catleaf.core.errors import CatleafError
from catleaf.core.settings.sections import ReadOptions
from catleaf.estimators.classifiers import CatLeafClassifier, LeafLogisticClassifier
from catleaf.estimators.regressor import CatLeafRegressor
from catleaf.estimators.related import checked_places
from catleaf.inference.export.formats import Request, export
from catleaf.inference.records import input_types
from catleaf.inference.score import with_related
from catleaf.model.fitted import Interface, Model
from catleaf.tables.sources.related import Places
from catleaf.tasks.classes import Classes
from catleaf.tasks.labels import Labels

Savable = CatLeafClassifier | CatLeafRegressor | LeafLogisticClassifier


def save(estimator: Savable, path: str | os.PathLike[str]) -> None:
    """Write a fitted classifier or regressor to one file, atomically and without pickle.

    A model that still holds its training rows is validated, so that the file has a record of its quality.
    That takes longer than the fit did, and so is left out under ``minutes``.
    """
    model = _model_of(estimator, "save")
    # First as it is, so that a bad path fails at once, and an interruption loses no model.
    model.save(path)
    if not model.quality:
        estimator._measure_for_saving()
        if model.quality:
            model.save(path)


def export_model(
    estimator: Savable,
    folder: str | os.PathLike[str],
    format: str | None = None,
    *,
    dialect: str | None = None,
    name: str | None = None,
    interval: float | None = None,
) -> list[Path]:
    """Write the model as "onnx", "sql" or "xgboost", as ``catleaf export`` does, and return its two files.

    Parameters
    ----------
    format : str
        By default the first of "xgboost", "onnx" and "sql" that can hold the model.
    dialect : "duckdb" or "postgres"
    name : str
        What the names of the SQL function and its tables begin with.
    interval : float
        For a number: add the ends of the prediction interval that covers this share.
    """
    return export(_model_of(estimator, "export_model"), Path(folder), Request(format, dialect, name, interval))


def _model_of(estimator: Savable, caller: str) -> Model:
    if not isinstance(estimator, Savable):
        raise CatleafError(
            f"{caller} takes a CatLeafClassifier, a CatLeafRegressor or a LeafLogisticClassifier, and then a path, "
            f"not a {type(estimator).__name__}. After a search, pass its best_estimator_."
        )
    check_is_fitted(estimator)
    return estimator._model


def load(path: str | os.PathLike[str], related: Places | None = None) -> CatLeafClassifier | CatLeafRegressor:
    """Open a model saved by ``save``, ``catleaf fit`` or the pipeline. Its settings become ``config``.

    The file holds no related tables. A model that needs them takes them as ``related``, here or in each call.
    """
    model = Model.load(path)
    interface = model.interface = model.interface or _interface_of_file(model)
    data = model.preparation.data.model_dump(exclude_defaults=True)
    allowed = [name for found in model.preparation.findings if found.action == "allowed" for name in found.columns]
    config = model.settings.model_dump(exclude={"dataset", "datasets"}) | {
        "dataset": "saved",
        "datasets": {"saved": data},
        "audit": {"allow": allowed},
    }
    estimator = (CatLeafRegressor if model.task.name == "regression" else CatLeafClassifier)(
        config=config, related=related
    )
    estimator.n_features_in_ = len(interface.columns)
    if interface.named:
        estimator.feature_names_in_ = np.array(interface.columns, object)
    estimator._adopt(with_related(model, checked_places(related), ReadOptions()))
    if related is not None:
        estimator._places_read = estimator.related
    return estimator


def _interface_of_file(model: Model) -> Interface:
    """The labels as a data frame of the same file would have them."""
    interface, target = Interface([column.name for column in input_types(model)], True), model.preparation.labels
    if not isinstance(target, Labels | Classes):
        return interface
    texts = target.names
    labels = np.array(texts, object)
    if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", text) for text in texts):
        labels = labels.astype(np.int64)
    elif sorted(texts) == ["false", "true"]:
        labels = labels == "true"
    return interface.with_classes(labels)
