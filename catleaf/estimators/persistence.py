"""Saving and loading classifiers in the format that the command line and the pipeline share."""

import os
import re

import numpy as np
from sklearn.utils.validation import check_is_fitted

from catleaf.estimators.classifiers import CatLeafClassifier, LeafLogisticClassifier
from catleaf.model.fitted import Interface, Model
from catleaf.runtime.errors import CatleafError


def save(estimator: CatLeafClassifier | LeafLogisticClassifier, path: str | os.PathLike[str]) -> None:
    """Write a fitted classifier to one file, atomically and without pickle."""
    if not isinstance(estimator, CatLeafClassifier | LeafLogisticClassifier):
        raise CatleafError(
            f"save takes a CatLeafClassifier or a LeafLogisticClassifier, and then a path, "
            f"not a {type(estimator).__name__}. After a search, pass its best_estimator_."
        )
    check_is_fitted(estimator)
    estimator._model.save(path)


def load(path: str | os.PathLike[str]) -> CatLeafClassifier:
    """Open a model saved by ``save``, ``catleaf fit`` or the pipeline. Its settings become ``config``."""
    model = Model.load(path)
    interface = model.interface = model.interface or _interface_of_file(model)
    data = model.preparation.data.model_dump(exclude_defaults=True)
    config = model.settings.model_dump(exclude={"dataset", "datasets"}) | {
        "dataset": "saved",
        "datasets": {"saved": data},
    }
    estimator = CatLeafClassifier(config=config)
    estimator.n_features_in_ = len(interface.columns)
    if interface.named:
        estimator.feature_names_in_ = np.array(interface.columns, object)
    return estimator._adopt(model, np.array(interface.classes, interface.classes_dtype))


def _interface_of_file(model: Model) -> Interface:
    """The labels as a data frame of the same file would have them."""
    texts = [model.preparation.labels.negative, model.preparation.labels.positive]
    labels = np.array(texts, object)
    if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", text) for text in texts):
        labels = labels.astype(np.int64)
    elif sorted(texts) == ["false", "true"]:
        labels = labels == "true"
    order = np.argsort(labels)
    return Interface(model.columns, True, labels[order].tolist(), labels.dtype.str, int(order.argmax()))
