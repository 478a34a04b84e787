"""Moving the leaf weights of frozen trees, row by row, with a rate for each leaf (He et al. 2014).

A leaf's rate is alpha / (1 + sqrt(G)), where G sums the squared gradients of all rows that it has seen.
The training rows count: their sum is about the leaf's Hessian, which the trees record.

The paper scores each row as it arrives. Here the weights must serve until the next update, so the rows are
shuffled and the weights averaged over the pass. Otherwise the last few hundred rows would decide them.
"""

from dataclasses import replace

import numpy as np

from catleaf.core.threads import compiled
from catleaf.features.encoder import Encoder, Inputs
from catleaf.model.blend import Blend
from catleaf.prepare.rows import Examples
from catleaf.tasks.regression import POWERS, Regression
from catleaf.trees.ensemble import Ensemble

_BETA = 1.0
_LOWEST_RATE = 1e-5
# The rates of a row's leaves add up. With thousands of trees, one row would move its own log odds by several units.
_LONGEST_STEP_PER_ALPHA = 2.0
_BATCH_CELLS = 4_000_000
_COMPILED_FROM_ROWS = 100_000


def has_leaf_weights(blend: Blend) -> bool:
    """Whether an update can move the blend's leaves.

    For classes a forest's leaves hold probabilities, which a gradient step could push below zero.
    """
    return blend.trees is not None and blend.trees.link == blend.task.link


def refreshed(blend: Blend, encoder: Encoder, examples: Examples, alpha: float, hessian_per_cover: float) -> Blend:
    """A copy of the blend whose leaves have learnt these rows.

    `hessian_per_cover` is 1 where the trees record Hessians, and one row's Hessian where they record rows.
    """
    trees = blend.trees
    assert trees is not None
    # Writing trees back renumbers their leaves once, so that is done before anything is kept by leaf.
    ensembles = trees.ensembles
    if trees.squared_gradients is None:
        ensembles = [ensemble.with_leaf_values(ensemble.leaf_values, ensemble.intercept) for ensemble in ensembles]
        covers = [ensemble.nodes.cover[ensemble.nodes.leaves] for ensemble in ensembles]
        squares = np.concatenate(covers).astype(np.float64) * hessian_per_cover
    else:
        squares = trees.squared_gradients.copy()
    counts = np.concatenate([ensemble.leaf_counts for ensemble in ensembles])
    free = ~np.concatenate([ensemble.splitting_on(encoder.monotone) for ensemble in ensembles])
    if not free.any() or not len(examples):
        return blend
    if level := encoder.level:
        # A drift is the level's to follow, so the leaves learn only what it leaves.
        examples = level.levelled(examples, level.learnt(examples)[1][0])
    change, lag = np.zeros(len(squares)), np.zeros(len(squares))
    task, width = blend.task, blend.task.width
    power = POWERS[task.deviance] if isinstance(task, Regression) else -1.0
    descend = compiled(_descend) if len(examples) * width >= _COMPILED_FROM_ROWS else _descend
    order, step = np.random.RandomState(0).permutation(len(examples)), _BATCH_CELLS // len(counts) + 1
    for done in range(0, len(order), step):
        batch = examples.take(order[done : done + step])
        inputs = Inputs(encoder, encoder.transform(batch.rows))
        features = inputs.for_trees(trees.on_leaves)
        leaves = np.add(
            np.hstack([ensemble.leaves(features) for ensemble in ensembles]), np.cumsum(counts) - counts, order="C"
        )
        by_class = np.ascontiguousarray(leaves[:, free].reshape(len(batch), -1, width).transpose(0, 2, 1))
        scores = blend.score(inputs).reshape(len(batch), width)
        descend(by_class, scores, task.fitted(batch.y), batch.weight, change, lag, squares, done, alpha, power)
    at, learners = [learner is trees for learner in blend.learners].index(True), list(blend.learners)
    averaged = (change - lag / len(examples)) * len(ensembles) / blend.weights[at]
    learners[at] = replace(trees, ensembles=_moved(ensembles, averaged), squared_gradients=squares)
    return replace(blend, learners=learners)


def _descend(
    leaves: np.ndarray,
    scores: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    change: np.ndarray,
    lag: np.ndarray,
    squares: np.ndarray,
    done: int,
    alpha: float,
    power: float,
) -> None:
    """Take one step for each row.

    `leaves` has the shape (rows, classes, trees). `power` is a number's Tweedie power, and negative for classes.

    `lag` sums each step times its place in the pass, which gives the average without visiting every leaf. The tasks'
    gradients are written out here, since numba cannot call their methods.
    """
    width = scores.shape[1]
    now, errors = np.empty(width), np.empty(width)
    for row in range(len(y)):
        for at in range(width):
            now[at] = scores[row, at] + change[leaves[row, at]].sum()
        longest = _LONGEST_STEP_PER_ALPHA * alpha
        if width > 1:
            odds = np.exp(now - now.max())
            errors[:] = odds / odds.sum()
            errors[int(y[row])] -= 1
        elif power < 0:
            errors[0] = 0.5 + 0.5 * np.tanh(now[0] / 2) - y[row]
        else:
            pull = y[row] * np.exp((1 - power) * now[0]) if power else y[row]
            push = np.exp((2 - power) * now[0]) if power else now[0]
            errors[0] = push - pull
            # Log loss bends by a quarter at most. A number's bends more, and no step may pass the row's own value.
            longest = min(longest / 4, 1.0) / (max(pull, push, 0.25) if power else 1.0)
        for at in range(width):
            reached, error = leaves[row, at], errors[at]
            squares[reached] += weight[row] * error**2
            rates = weight[row] * np.maximum(alpha / (_BETA + np.sqrt(squares[reached])), _LOWEST_RATE)
            step = rates * (error * min(1.0, longest / rates.sum()))
            change[reached] -= step
            lag[reached] -= step * (done + row)


def _moved(ensembles: list[Ensemble], change: np.ndarray) -> list[Ensemble]:
    parts = np.split(change, np.cumsum([ensemble.leaf_counts.sum() for ensemble in ensembles])[:-1])
    return [
        ensemble.with_leaf_values(ensemble.leaf_values + part, ensemble.intercept)
        for ensemble, part in zip(ensembles, parts, strict=True)
    ]
