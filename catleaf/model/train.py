"""The train step: the chosen model, on any encoding."""

from catleaf.features.encoding import Encoding, describe_boosting
from catleaf.learners.logistic import LinearFit
from catleaf.model.automatic import fit_auto
from catleaf.model.blend import Predictor, tree_inputs
from catleaf.prepare.rows import Examples
from catleaf.runtime.console import log
from catleaf.settings.sections import Settings
from catleaf.solver.leaf_weights import fit_leaf_logistic
from catleaf.trees.grow import boost, grow_forest, grow_tree

_UNVALIDATED_C = 1.0


def train(examples: Examples, encoding: Encoding, settings: Settings) -> Predictor:
    model = settings.model
    if model == "auto":
        predictor = fit_auto(examples, encoding, settings)
    elif model == "logistic":
        predictor = _logistic(encoding, settings)
    else:
        predictor = _trees(model, encoding, settings)
    log.info("%s", predictor.summary)
    return predictor


def _logistic(encoding: Encoding, settings: Settings) -> Predictor:
    if encoding.encoder.trees:
        trees, summary = fit_leaf_logistic(encoding.encoder.trees, encoding.training, encoding.trials, settings.train)
        return Predictor(summary, [trees])
    fit = LinearFit(encoding, ("number", "code", "rate", "count", "flag"))
    c, start, how = settings.train.C, None, "as set"
    if c is None and encoding.trials:
        choice = fit.validate()
        c, start, how = choice.c, choice.solutions[0], "chosen on training rows"
    elif c is None:
        c, how = _UNVALIDATED_C, "too few rows to choose it"
    return Predictor(f"logistic regression, C={c:g} ({how})", [], fit.finish(c, start), 1.0)


def _trees(model: str, encoding: Encoding, settings: Settings) -> Predictor:
    rows, options = encoding.training, settings.train
    data = tree_inputs(encoding.encoder, rows.matrix, rows.leaves), rows.y, rows.weight
    if model == "forest":
        ensemble = grow_forest(*data, options.n_estimators, options.max_depth, options.seed)
    elif model == "tree":
        ensemble = grow_tree(*data, options.max_depth, options.seed)
    else:
        ensemble = boost(*data, settings.gb.model_copy(update={"engine": "xgboost"}))
    return Predictor(describe_trees(model, settings), [ensemble], on_leaves=rows.leaves is not None)


def describe_trees(model: str, settings: Settings) -> str:
    if model == "xgboost":
        return f"boosting: {describe_boosting(settings.gb.model_copy(update={'engine': 'xgboost'}))}"
    kind = f"random forest of {settings.train.n_estimators} trees" if model == "forest" else "decision tree"
    return f"{kind} (max_depth {settings.train.max_depth}, seed {settings.train.seed})"
