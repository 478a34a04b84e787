"""A whole model as one graph: its features, its learners' blend, the link and the answer."""

import math
import shlex

from catleaf.core.errors import WHOLE, CatleafError, listing
from catleaf.core.graph import (
    Node,
    Program,
    as_node,
    at_least,
    clipped,
    exp,
    float32,
    folded,
    in_order,
    log,
    total,
    where,
)
from catleaf.inference.graph.columns import ColumnNodes
from catleaf.model.conformal import Bounds
from catleaf.model.fitted import Model
from catleaf.tasks import binary, multiclass, regression
from catleaf.tasks.labels import Labels
from catleaf.trees.ensemble import mean_graph

ENGINES = {"onnx": "ONNX", "duckdb": "DuckDB", "postgres": "PostgreSQL"}


def lowered(model: Model, columns: ColumnNodes, coverage: float | None) -> Program:
    """The model as a program, with only what the answers depend on."""
    features = model.encoder.graph(columns)
    outputs = _answers(model, model.blend.graph(model.encoder, features), features)
    if coverage is not None:
        outputs += _interval(model, features, outputs[0][1], coverage)
    nodes = in_order(node for _, node in outputs)
    _refuse([node for node in nodes if node.op == "refused"], ENGINES[columns.engine])
    # A model that reads nothing still takes a column, to tell the number of rows.
    read = {node.data[0] for node in nodes if node.op == "input"} or model.columns[:1]
    return Program({name: columns.kinds[name] for name in model.columns if name in read}, outputs)


def _refuse(obstacles: list[Node], engine: str) -> None:
    reasons: dict[str, dict[str, None]] = {}
    remedies: dict[str, dict[str, None]] = {}
    for what, remedy, names in (node.data for node in obstacles):
        reasons.setdefault(what, {}).update(dict.fromkeys(names))
        remedies.setdefault(remedy, {}).update(dict.fromkeys(names))
    if obstacles:
        said = [f"{what} {listing(names, len(names), WHOLE)}".strip() for what, names in reasons.items()]
        flags = [" ".join([flag, *map(_as_argument, names)]) for flag, names in remedies.items()]
        notes = {"--categorical": ", and without --text", "--drop": ", and in no group key or other derived column"}
        raise CatleafError(
            f"This model cannot be exported to {engine}, which lacks {'; '.join(said)}. Fit it again with "
            f"{' and '.join(flags)}{''.join(notes.get(flag, '') for flag in remedies)}. Or score it with catleaf."
        )


def _as_argument(name: str) -> str:
    return shlex.quote(name) if name.isprintable() else repr(name)


def _answers(model: Model, scores: list[Node], features: list[Node]) -> list[tuple[str, Node]]:
    task, link, labels, level = model.task, model.blend.link, model.preparation.labels, model.encoder.level
    if isinstance(task, regression.Regression):
        if task.link == "identity":
            number = scores[0] * task.scale + task.centre
        else:
            number = (scores[0] if link == "identity" else exp(scores[0], regression.LARGEST_LOG)) * task.centre
        number = level.restored_graph(number, features[-2]) if level else number
        return [(labels.target, _within(number, model.blend.bounds))]
    if isinstance(labels, Labels):
        probability = _probability(scores[0], link, model.encoder.kept_negatives)
        probability = level.restored_graph(probability, features[-2]) if level else probability
        return [
            ("probability", probability),
            (labels.target, where(probability > model.threshold, labels.positive, labels.negative)),
        ]
    assert isinstance(task, multiclass.Multiclass)
    if link == "identity":
        odds = [at_least(score, multiclass.RAREST_SHARE) for score in scores]
    else:
        largest = folded(scores, at_least)
        odds = [exp(score - largest) for score in scores]
    whole = total(odds)
    chances = [(odd / whole, as_node(name)) for odd, name in zip(odds, task.classes, strict=True)]
    _, likeliest = folded(chances, lambda a, b: (at_least(a[0], b[0]), where(a[0] < b[0], b[1], a[1])))
    probabilities = [(f"probability_{name}", chance) for (chance, _), name in zip(chances, task.classes, strict=True)]
    return [*probabilities, (labels.target, likeliest)]


def _within(number: Node, bounds: Bounds | None) -> Node:
    low, high = bounds or (None, None)
    number = number if low is None else at_least(number, low)
    return number if high is None else where(number > high, high, number)


def _probability(score: Node, link: str, kept_negatives: float) -> Node:
    if link != "identity":
        return as_node(1) / (exp((score + math.log(kept_negatives)) * -1) + 1)
    probability = _squeezed(score)
    return (
        probability
        if kept_negatives == 1
        else _squeezed(probability / (probability + (as_node(1) - probability) / kept_negatives))
    )


def _squeezed(score: Node) -> Node:
    inside = clipped(score, binary.MARGIN, 1 - binary.MARGIN)
    tanh = as_node(1) - as_node(2) / (exp((score - inside) * 2) + 1)
    return inside + tanh * binary.MARGIN


def _interval(model: Model, features: list[Node], prediction: Node, coverage: float) -> list[tuple[str, Node]]:
    conformal, level = model.calibrated(coverage), model.encoder.level
    learnt = level.removed_graph(prediction, features[-2]) if level else prediction
    read = [*features[: len(model.encoder.tree_features)], float32(clipped(learnt, -1e30, 1e30))]
    size = exp(mean_graph(conformal.ensembles, read)[0])
    if conformal.power:
        size = size * exp(log(features[-2]) * conformal.power)
    if conformal.growth:
        size = size * exp(log(features[-1] * conformal.growth + 1) / 2)
    if conformal.widening != 1:
        size = size * where(features[model.encoder.newcomer_column] > 0, conformal.widening, 1)
    ends = [_within(prediction + size * error, conformal.bounds) for error in conformal.ends(coverage)]
    return [(f"{model.preparation.labels.target}_{name}", end) for name, end in zip(("low", "high"), ends, strict=True)]
