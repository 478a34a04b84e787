"""The supervised encoders of category_encoders, inside our cross-fitting and stored as plain lookups."""

import numpy as np

from catleaf.core.errors import CatleafError
from catleaf.features.schemes import CrossFit

_CLASSES = {
    "catboost": "CatBoostEncoder",
    "count_target": "CountTargetEncoder",
    "glmm": "GLMMEncoder",
    "james_stein": "JamesSteinEncoder",
    "leave_one_out": "LeaveOneOutEncoder",
    "m_estimate": "MEstimateEncoder",
    "quantile": "QuantileEncoder",
    "target": "TargetEncoder",
    "woe": "WOEEncoder",
}


def fit_plugin(plan: CrossFit, levels: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The lookup for new rows, with slot 0 for an unknown level, and the training rows' values."""
    name, y = str(plan.settings.encoder), plan.examples.y
    if plan.scheme == "loo":
        raise CatleafError(f"loo.encoder={name} would need one fit per row under loo.scheme=loo. Use guarded or kfold.")
    if (plan.examples.weight != 1).any():
        raise CatleafError(f"loo.encoder={name} cannot use sample weights. Leave out the encoder or the weights.")
    if name == "woe" and y.dtype.kind == "f":
        raise CatleafError("loo.encoder=woe needs classes, and the target is a number. Choose another encoder.")
    lookup = _lookup(name, levels, y, size)
    if plan.scheme == "greedy":
        return lookup, lookup[levels + 1]
    values = np.empty(len(y))
    for rows, visible in plan.visible_rows():
        values[rows] = _lookup(name, levels[visible], y[visible], size)[levels[rows] + 1]
    return lookup, values


def _lookup(name: str, levels: np.ndarray, y: np.ndarray, size: int) -> np.ndarray:
    import category_encoders
    import pandas as pd
    from sklearn import config_context

    if not hasattr(category_encoders, _CLASSES[name]):
        raise CatleafError(f"loo.encoder={name} needs a newer category_encoders. Upgrade it with pip.")
    try:
        encoder = getattr(category_encoders, _CLASSES[name])(cols=["level"])
    except ImportError as error:
        raise CatleafError(f"loo.encoder={name} needs statsmodels. Install it with pip.") from error
    known = levels >= 0
    if len(np.unique(y[known])) < 2:
        return np.full(size + 1, np.nan)
    # The caller may have asked every transformer for polars, which the encoders' own steps cannot take.
    with config_context(transform_output="default"):
        encoder.fit(pd.DataFrame({"level": levels[known]}), y[known].astype(float if y.dtype.kind == "f" else int))
        return np.asarray(encoder.transform(pd.DataFrame({"level": np.arange(-1, size)})).iloc[:, -1], np.float64)
