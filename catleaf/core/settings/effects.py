"""Which parameters the chosen method never reads, so that nobody sweeps them in vain."""

from collections.abc import Collection, Mapping
from typing import Any

from catleaf.core.errors import warn
from catleaf.core.settings.sections import MODEL_SECTIONS, USUAL_MODELS, Settings

_XGBOOST_ONLY = ("min_child_weight", "reg_lambda", "max_bin", "tree_method")


def dotted(settings: Settings) -> dict[str, Any]:
    """The model's parameters, under the names that `dvc exp run -S` takes."""
    sections = {name: getattr(settings, name).model_dump() for name in MODEL_SECTIONS}
    return {f"{name}.{key}": value for name, section in sections.items() for key, value in section.items()}


def idle_under(name: str, parameters: Mapping[str, Any]) -> str | None:
    """The choice among the dotted `parameters` that leaves `name` without effect on the model, if there is one."""
    section, _, key = name.partition(".")
    method, chosen = parameters["encode.method"], parameters["train.model"]
    model, by_method = chosen or USUAL_MODELS[method], f"encode.method={method}"
    by_model = f"{by_method} with train.model={chosen}" if chosen else by_method
    if name == "gb.engine":
        return None if method == "leaf" else by_method
    if section == "gb":
        if method == "leaf" and model != "xgboost":
            return "gb.engine=sklearn" if parameters["gb.engine"] == "sklearn" and key in _XGBOOST_ONLY else None
        # Quick models choose the automatic features and those of a history. The seed also draws the negatives.
        used = {
            "device": method == "auto" or parameters.get("data.label_delay"),
            "seed": parameters.get("encode.keep_negatives", 1) < 1,
        }
        return None if model == "xgboost" or used.get(key) else by_model
    if section == "loo":
        return None if method in ("loo", "auto") or key == "seed" else by_method
    if name == "auto.effort":
        return by_method if method != "auto" else "auto.minutes" if parameters.get("auto.minutes") else None
    # A learner that someone has added may read any of these.
    readers = {
        "train.C": ["logistic"],
        "train.shrink_to": ["logistic"] * (method == "leaf"),
        "train.n_estimators": ["forest", "extra_trees"],
        "train.max_depth": ["forest", "tree"],
    }
    return by_model if model in (*USUAL_MODELS.values(), "tree") and model not in readers.get(name, [model]) else None


def without_effect(names: Collection[str], parameters: Mapping[str, Any]) -> list[str]:
    """A clause for each choice that leaves some of `names` idle."""
    idle: dict[str, list[str]] = {}
    for name in names:
        if choice := idle_under(name, parameters):
            idle.setdefault(choice, []).append(name)
    return [
        f"{', '.join(keys)} {'has' if len(keys) == 1 else 'have'} no effect on the model under {choice}"
        for choice, keys in idle.items()
    ]


def warn_of_idle(settings: Settings, flagged: Collection[str] = ()) -> None:
    """Warn of each parameter that was changed or flagged, and has no effect."""
    usual, parameters = dotted(Settings()), dotted(settings) | {"data.label_delay": settings.data.label_delay}
    changed = [name for name in usual if parameters[name] != usual[name] or name in flagged]
    for clause in without_effect(changed, parameters):
        warn(f"{clause.replace('auto.effort', 'auto.effort (--effort)')}.")
