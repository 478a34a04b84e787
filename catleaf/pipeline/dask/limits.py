"""What the Dask engine cannot do, refused before any work starts. docs/dask.md lists the same."""

from importlib.util import find_spec

from catleaf.core.column_names import is_bare_key
from catleaf.core.errors import CatleafError
from catleaf.core.settings.sections import Settings


def require_supported(settings: Settings) -> None:
    if not (find_spec("dask") and find_spec("distributed")):
        raise CatleafError(
            'engine.kind is dask, but Dask is not installed. Run pip install ".[dask]" in catleaf\'s clone, '
            "or set engine.kind to local."
        )
    if refusals := [f"{name}={value} cannot run on Dask. {remedy}." for name, value, remedy in _unsupported(settings)]:
        raise CatleafError("\n  ".join(["params.yaml: change these, or set engine.kind to local.", *refusals]))


def _unsupported(settings: Settings) -> list[tuple[str, object, str]]:
    method, model, gb, loo, train = settings.encode.method, settings.model, settings.gb, settings.loo, settings.train
    boosts, statistics = method == "leaf" or model == "xgboost", method in ("loo", "auto")
    data, tables, labels = settings.data, settings.tables, settings.labels
    rules = [
        (method == "leaf" and model != "logistic", "train.model", model, "After leaf, use logistic"),
        (
            method != "leaf" and model not in ("auto", "forest", "xgboost", "tree"),
            "train.model",
            model,
            "Use auto, forest, xgboost or tree",
        ),
        (
            model in ("forest", "tree") and (train.max_depth or 99) > 30,
            "train.max_depth",
            train.max_depth or "null",
            "Set 1 to 30",
        ),
        (settings.prepare.factorize == "all", "prepare.factorize", "all", "Use sorted"),
        (bool(settings.prepare.max_rows), "prepare.max_rows", settings.prepare.max_rows, "Set it to null"),
        (method == "leaf" and gb.engine != "xgboost", "gb.engine", gb.engine, "Use xgboost"),
        (boosts and gb.tree_method != "hist", "gb.tree_method", gb.tree_method, "Use hist"),
        (gb.device != "cpu", "gb.device", gb.device, "Use cpu"),
        (statistics and loo.encoder is not None, "loo.encoder", loo.encoder, "Set it to null"),
        (statistics and loo.noise > 0, "loo.noise", loo.noise, "Set it to 0"),
        (bool(settings.data.text), f"datasets.{settings.dataset}.text", settings.data.text, "Set it to []"),
        (bool(settings.related and not tables), "tables", "{}", "Declare each table there, as `catleaf init` does"),
        (
            bool(tables) and (not data.entity or is_bare_key(data.entity[0])),
            f"datasets.{settings.dataset}.entity",
            data.entity,
            "Name the column by which the related tables' events are shared out, such as customer_id",
        ),
        (":" in (labels.active or ""), "labels.active", labels.active, "Give it a length of time alone"),
        (bool(labels.at and not labels.events), "labels.at", labels.at, "Give the labelled rows a time column"),
        (settings.cv.folds is not None, "cv.folds", settings.cv.folds, "Set it to null"),
    ]
    return [(name, value, remedy) for refused, name, value, remedy in rules if refused]
