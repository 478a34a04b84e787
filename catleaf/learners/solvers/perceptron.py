"""A perceptron with two hidden layers of rectified units, and its training by Adam.

Each input passes through a gate with an L1 penalty, while the weights decay. Together these act as a group lasso, and
shut out the inputs that say nothing, which is what a network otherwise lacks beside trees. The weights that are kept
are a moving average of those in training, so that no schedule is needed and training can stop at any step.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from catleaf.core.graph import Node, dense, items, width_of
from catleaf.core.saved.records import saved
from catleaf.tasks import Task
from catleaf.tasks.shares import mixed

_RATE = 0.003
_GATE_RATE = 0.015
# As a share of a full step. A gate stays open if its gradient keeps one sign about this steadily.
_GATE_PENALTY = 0.25
_WEIGHT_DECAY = 0.25
_DROPOUT = 0.25
_MOMENTUM, _SQUARES_MOMENTUM, _AVERAGE_MOMENTUM = 0.9, 0.98, 0.98
_MASKS = 8


@saved("perceptron")
@dataclass
class Perceptron:
    # The inputs that it reads.
    columns: np.ndarray
    weights: list[np.ndarray]
    biases: list[np.ndarray]

    def layers(self, inputs: np.ndarray) -> list[np.ndarray]:
        """What enters each layer's units. The last holds the raw scores, of shape (rows, scores)."""
        sums = [inputs[:, self.columns] @ self.weights[0] + self.biases[0]]
        for weights, biases in zip(self.weights[1:], self.biases[1:], strict=True):
            sums.append(np.maximum(sums[-1], 0) @ weights + biases)
        return sums

    def graph(self, inputs: Node, listed: np.ndarray) -> list[Node]:
        """The raw scores in the graph's operations. `inputs` lists the rising columns `listed`, its own among them."""
        first = np.zeros((width_of(inputs), self.weights[0].shape[1]), self.weights[0].dtype)
        first[listed.searchsorted(self.columns)] = self.weights[0]
        layer = inputs
        for at, (weights, biases) in enumerate(zip([first, *self.weights[1:]], self.biases, strict=True), 1):
            layer = dense(layer, weights, biases, rectified=at < len(self.biases))
        return items(layer)

    def contributions(self, inputs: np.ndarray, mix: np.ndarray | None = None) -> np.ndarray:
        """Shape (rows, scores, inputs + 1), by DeepLIFT's rescale rule against the average row, whose inputs are 0.

        Each unit is replaced by the straight line through its states in that row and in this one, which makes the
        network linear between the two, so that the shares sum to the score. `mix` is as for `Learner.contributions`.
        """
        actual, average = self.layers(inputs), self.layers(np.zeros((1, inputs.shape[1])))
        slopes = mixed(self.weights[-1].T[None], mix)
        for now, usual, weights in zip(actual[-2::-1], average[-2::-1], self.weights[-2::-1], strict=True):
            rise = np.maximum(now, 0) - np.maximum(usual, 0)
            lines = np.divide(rise, now - usual, np.zeros_like(now), where=now != usual)
            slopes = (slopes * lines[:, None]) @ weights.T
        shares = np.zeros((len(inputs), slopes.shape[1], inputs.shape[1] + 1))
        shares[..., self.columns], shares[..., -1] = slopes * inputs[:, None, self.columns], mixed(average[-1], mix)
        return shares


@dataclass
class Lesson:
    """Training rows. `inputs` has the shape (rows, the perceptron's columns)."""

    inputs: np.ndarray
    y: np.ndarray
    weight: np.ndarray


class Training:
    """One perceptron's state in training.

    All parameters lie in one vector, so that a step of Adam is a few operations on it.
    """

    def __init__(
        self, task: Task, start: np.ndarray, gates: np.ndarray, hidden: tuple[int, ...], seed: int, penalty: float = 1
    ) -> None:
        """`start` is the constant raw score, and `gates` has a first guess at each input's worth.

        `penalty` scales the dropout and the gates' penalty.
        """
        self.dropout, self.gate_penalty = penalty * _DROPOUT, penalty * _GATE_PENALTY
        self.task, self.random, self.steps = task, np.random.default_rng(seed), 0
        sizes = [len(gates), *hidden, task.width]
        self.shapes = [*pairwise(sizes), *((size,) for size in sizes[1:]), (len(gates),)]
        self.parameters, self.gradient, self.mean, self.squares = np.zeros((4, sum(map(np.prod, self.shapes))), "f4")
        weights, biases, own_gates = self.parts(self.parameters)
        for layer in weights:
            layer[:] = self.random.normal(size=layer.shape) / np.sqrt(len(layer))
        weights[-1] *= 0.3
        biases[-1][:], own_gates[:] = start, gates
        self.average = self.parameters.copy()

    def parts(self, vector: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray], np.ndarray]:
        """Views of the weights, the biases and the gates."""
        pieces = np.split(vector, np.cumsum([np.prod(shape) for shape in self.shapes])[:-1])
        views, layers = list(map(np.reshape, pieces, self.shapes)), len(self.shapes) // 2
        return views[:layers], views[layers:-1], views[-1]

    def perceptron(self, columns: np.ndarray) -> Perceptron:
        """The perceptron as it stands, with the gates taken into the first layer and the shut ones left out."""
        weights, biases, gates = self.parts(self.average.copy())
        # Leaving out the weak ones too would score sooner, but costs up to 3% of the loss where there is little noise.
        kept = gates > 1e-3
        return Perceptron(columns[kept], [(weights[0] * gates[:, None])[kept], *weights[1:]], biases)

    def run(self, lesson: Lesson, steps: int, batch: int) -> None:
        parameters, gradients = self.parts(self.parameters), self.parts(self.gradient)
        rounds = -(-steps * batch // len(lesson.y))
        order = np.concatenate([self.random.permutation(len(lesson.y)) for _ in range(rounds)])
        weight = (lesson.weight / lesson.weight.mean() / batch).astype(np.float32)
        # Drawing a new mask would take as long as the step, so each is a stretch of one long mask.
        draws = self.random.random((batch * _MASKS, self.shapes[0][1]), "f4")
        masks = (draws > self.dropout) / np.float32(1 - self.dropout)
        starts = self.random.integers(batch * (_MASKS - 1), size=steps)
        decayed = sum(layer.size for layer in parameters[0])
        for rows, start in zip(order[: steps * batch].reshape(steps, batch), starts, strict=True):
            drawn = Lesson(lesson.inputs[rows], lesson.y[rows], weight[rows])
            backpropagate(self.task, drawn, masks[start : start + batch], parameters, gradients)
            self._step(parameters[2], decayed)

    def _step(self, gates: np.ndarray, decayed: int) -> None:
        self.steps += 1
        self.mean += (1 - _MOMENTUM) * (self.gradient - self.mean)
        # The constant keeps idle weights' sums from becoming subnormal numbers, which are very slow.
        self.mean += 1e-20
        self.squares += (1 - _SQUARES_MOMENTUM) * (np.square(self.gradient) + 1e-16 - self.squares)
        unbiased = (1 - _SQUARES_MOMENTUM**self.steps) ** 0.5 / (1 - _MOMENTUM**self.steps)
        step = self.mean / np.sqrt(self.squares)
        self.parameters[: -len(gates)] -= _RATE * unbiased * step[: -len(gates)]
        self.parameters[:decayed] *= 1 - _RATE * _WEIGHT_DECAY
        np.maximum(gates - _GATE_RATE * (unbiased * step[-len(gates) :] + self.gate_penalty), 1e-6, out=gates)
        self.average += max(1 - _AVERAGE_MOMENTUM, 3 / (self.steps + 3)) * (self.parameters - self.average)


Parts = tuple[list[np.ndarray], list[np.ndarray], np.ndarray]


def backpropagate(task: Task, rows: Lesson, mask: np.ndarray, parameters: Parts, gradients: Parts) -> None:
    """Write the gradient of the rows' weighted loss into `gradients`. `mask` drops units of the first hidden layer."""
    (weights, biases, gates), (of_weights, of_biases, of_gates) = parameters, gradients
    entering, passed = [rows.inputs], []
    sums = rows.inputs @ (weights[0] * gates[:, None]) + biases[0]
    for layer in range(1, len(weights)):
        passed.append((sums > 0) * mask if layer == 1 else sums > 0)
        entering.append(sums * passed[-1])
        sums = entering[-1] @ weights[layer] + biases[layer]
    error = task.derivatives(rows.y, sums if task.width > 1 else sums[:, 0]).gradient.reshape(sums.shape)
    error = error.astype(sums.dtype) * rows.weight[:, None]
    for layer in reversed(range(len(weights))):
        np.matmul(entering[layer].T, error, out=of_weights[layer])
        error.sum(axis=0, out=of_biases[layer])
        if layer:
            error = np.dot(error, weights[layer].T) * passed[layer - 1]
    np.einsum("ij,ij->i", of_weights[0], weights[0], out=of_gates)
    of_weights[0] *= gates[:, None]
