"""From prepared rows to model features, through a list of blocks."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np

from catleaf.core.graph import Node, float32
from catleaf.core.imports import classes_by_file
from catleaf.core.saved.records import saved
from catleaf.core.settings.sections import Settings
from catleaf.features.blocks import Block, Outputs, RowNodes, ShownColumn, as_matrix
from catleaf.features.blocks.history import Past
from catleaf.features.blocks.leaves import Leaves
from catleaf.features.blocks.newcomer import Newcomer
from catleaf.features.blocks.statistics import Statistics
from catleaf.features.blocks.text import Text
from catleaf.features.level.block import Level
from catleaf.features.sampling import by_recency, kept_rows, kept_share, negative_weight
from catleaf.prepare.rows import Examples, Feature, Rows
from catleaf.tasks import Task
from catleaf.trees.ensemble import Ensemble, indicators

BLOCKS = classes_by_file("catleaf.features.blocks", Block)
T = TypeVar("T")
_AFTER_TREES = {"level": 1, "offset": 2}
# Of the matrix, if the encoder has a level. The distance ahead follows it.
LEVEL_COLUMN = -2


class Partitions(Protocol):
    """Encoded rows that lie on a cluster, and what a learner may ask of them."""

    @property
    def rows(self) -> int: ...

    def boosted(self, job: Callable[["Encoded"], T]) -> T:
        """Run a job of xgboost's on every worker's share at once. xgboost then treats the shares as one table."""

    def trees(self, task: Task, settings: Settings, monotone: list[int]) -> Ensemble:
        """The boosted trees, the forest or the tree that train.model names."""

    def loss_on_leaves(self, task: Task, trees: Ensemble) -> Any:
        """The `Loss` of a linear model on the leaves."""

    def encoded_as_new_entities(self, unfitted: "Encoder", sample: Examples, settings: Settings) -> Any:
        """The `Encoding` of a sample whose entities are hidden, with the statistics of all the rows."""


@saved("encoded")
@dataclass
class Encoded:
    """Labelled rows as a learner is trained on them."""

    # Of the shapes (rows, features) and (rows, trees).
    matrix: np.ndarray
    leaves: np.ndarray | None
    y: np.ndarray
    weight: np.ndarray

    def __post_init__(self) -> None:
        # If these are only a sample of the rows to train on, where all of those lie. It is not saved.
        self.partitions: Partitions | None = None

    @property
    def count(self) -> int:
        """How many rows there are to train on."""
        return self.partitions.rows if self.partitions else len(self.y)

    def for_trees(self, encoder: "Encoder") -> Any:
        return Inputs(encoder, self.matrix).for_trees()

    def take(self, rows: np.ndarray | slice) -> "Encoded":
        leaves = None if self.leaves is None else self.leaves[rows]
        return Encoded(self.matrix[rows], leaves, self.y[rows], self.weight[rows])

    @classmethod
    def joined(cls, parts: list["Encoded"]) -> "Encoded":
        """The parts' rows end to end, without their leaves."""
        matrix, y, weight = map(
            np.concatenate, zip(*((part.matrix, part.y, part.weight) for part in parts), strict=True)
        )
        return cls(matrix, None, y, weight)

    @property
    def base_rate(self) -> float:
        return float(np.average(self.y, weights=self.weight))


@saved("encoder")
@dataclass
class Encoder:
    method: str
    blocks: list[Block]
    # Grown on the other blocks' features. They take one byte each, and are looked up only for a learner that asks.
    leaves: Leaves | None = None
    # What the method chose, in words.
    choices: list[str] = field(default_factory=list)
    # The share of the negatives that the learners were trained on.
    kept_negatives: float = 1.0
    # Where recent rows weigh more: the share of the log's span over which a row's weight halves.
    half_life: float | None = None

    @cached_property
    def origins(self) -> list[tuple[int, int]]:
        """For each column of the matrix, a block and one of its outputs. What trees cannot use comes last."""
        pairs = [(number, at) for number, block in enumerate(self.blocks) for at in range(len(block.features))]
        return sorted(pairs, key=lambda pair: _AFTER_TREES.get(self.blocks[pair[0]].features[pair[1]].kind, 0))

    @cached_property
    def features(self) -> list[Feature]:
        return [self.blocks[number].features[at] for number, at in self.origins]

    @cached_property
    def tree_features(self) -> list[Feature]:
        return [feature for feature in self.features if feature.kind not in _AFTER_TREES]

    @cached_property
    def shown_columns(self) -> list[ShownColumn | None]:
        """For each feature, the prepared column that it only repeats, if any."""
        return [self.blocks[number].shown_column(at) for number, at in self.origins]

    @property
    def monotone(self) -> list[int]:
        """The monotone constraint on each of `tree_features`: 1, -1, or 0 for none."""
        return [feature.direction for feature in self.tree_features]

    @property
    def statistics(self) -> Statistics:
        return next((block for block in self.blocks if isinstance(block, Statistics)), Statistics([], False))

    @cached_property
    def past(self) -> Past:
        return next((block for block in self.blocks if isinstance(block, Past)), Past([]))

    @property
    def text(self) -> Text:
        return next((block for block in self.blocks if isinstance(block, Text)), Text([]))

    @cached_property
    def level(self) -> Level | None:
        """Its features are the last two columns of the matrix."""
        return next((block for block in self.blocks if isinstance(block, Level)), None)

    @property
    def newcomer(self) -> Newcomer | None:
        return next((block for block in self.blocks if isinstance(block, Newcomer)), None)

    @cached_property
    def newcomer_column(self) -> int:
        """The column of the matrix that marks new entities."""
        return next(at for at, (number, _) in enumerate(self.origins) if self.blocks[number] is self.newcomer)

    @property
    def trees(self) -> Ensemble | None:
        return self.leaves.trees if self.leaves else None

    @property
    def decisions(self) -> list[str]:
        sampled = f"trained on {100 * self.kept_negatives:.3g}% of the negatives, with probabilities corrected for it"
        return self.choices + [sampled] * (self.kept_negatives < 1)

    def fit(self, examples: Examples, settings: Settings) -> tuple["Encoder", Encoded]:
        """Fit the blocks, and return the encoded rows that down-sampling keeps.

        They are cross-fitted, so `transform` would give others.
        """
        # The other blocks see the target as the learners do.
        level = self.level.fit(examples, settings) if self.level else None
        examples = by_recency(level[0].levelled(examples, level[1][0]) if level else examples, self.half_life)
        fits = (level if level and block is self.level else block.fit(examples, settings) for block in self.blocks)
        blocks, outputs = zip(*fits, strict=True)
        encoder = replace(self, blocks=list(blocks))
        if (kept := kept_rows(examples, settings)) is not None:
            encoder.kept_negatives = kept_share(negative_weight(examples, kept), negative_weight(examples))
            examples, outputs = examples.take(kept), tuple([column[kept] for column in output] for output in outputs)
        encoded = Encoded(encoder.matrix(list(outputs)), None, examples.y, examples.weight)
        return encoder.with_leaves(encoded, examples.task, settings) if self.leaves else (encoder, encoded)

    def with_leaves(self, encoded: Encoded, task: Task, settings: Settings) -> tuple["Encoder", Encoded]:
        """Grow the trees on these rows' features, and add the leaves that the rows reach."""
        rows = Rows(self.tree_features, list(encoded.for_trees(self).T))
        examples = Examples(rows, encoded.y, encoded.weight, np.arange(len(encoded.y)), task=task)
        leaves, reached = Leaves([]).fit(examples, settings)
        return replace(self, leaves=leaves), replace(encoded, leaves=np.asarray(reached).T)

    def with_trees(self, trees: Ensemble | None) -> "Encoder":
        """A copy whose leaves, if it has any, are those of a validation fold's trees."""
        return replace(self, leaves=self.leaves and replace(self.leaves, trees=trees))

    def transform(self, rows: Rows) -> np.ndarray:
        return self.matrix([block.transform(rows) for block in self.blocks])

    def held_out(self, examples: Examples) -> Examples:
        """Ready held-out rows for `transform`. On a log, none is then predicted further ahead than the horizon."""
        return self.level.ahead(examples) if self.level and examples.split_by == "time" else examples

    def encoded(self, examples: Examples) -> Encoded:
        """New labelled rows, with the target and the weights that the learners fit."""
        matrix = self.transform(examples.rows)
        fitted = self.level.levelled(examples, matrix[:, LEVEL_COLUMN]) if self.level else examples
        return Encoded(matrix, None, fitted.y, fitted.weight)

    def observed(self, rows: Encoded) -> tuple[np.ndarray, np.ndarray]:
        """Encoded rows' outcomes and weights, with the level back in."""
        if not self.level:
            return rows.y, rows.weight
        y = rows.y if self.level.of_rate else self.level.restored(rows.y, rows.matrix[:, LEVEL_COLUMN])
        return y, rows.weight / self.level.weights(y, rows.matrix[:, LEVEL_COLUMN])

    def graph(self, row: RowNodes) -> list[Node]:
        """`transform` in the graph's operations: one node for each column of the matrix."""
        outputs = [block.graph(row) for block in self.blocks]
        return [float32(outputs[number][at]) for number, at in self.origins]

    def matrix(self, outputs: list[Outputs]) -> np.ndarray:
        """Shape (rows, features), from each block's outputs."""
        return as_matrix([outputs[number][at] for number, at in self.origins])

    def updated(self, examples: Examples) -> "Encoder":
        if not self.level:
            return replace(self, blocks=[block.updated(examples) for block in self.blocks])
        level, (value, _) = self.level.learnt(examples)
        levelled = level.levelled(examples, value)
        return replace(
            self, blocks=[level if block is self.level else block.updated(levelled) for block in self.blocks]
        )


@dataclass
class Inputs:
    """Some rows' features, in the forms that learners take."""

    encoder: Encoder
    matrix: np.ndarray
    # Given if they are at hand.
    leaves: np.ndarray | None = None

    @property
    def by_feature(self) -> np.ndarray:
        return np.ascontiguousarray(self.matrix.T)

    @property
    def level(self) -> np.ndarray:
        """The rows' level, for an encoder that has one."""
        return self.matrix[:, LEVEL_COLUMN]

    @property
    def is_new(self) -> np.ndarray:
        """Which rows have a new entity, for an encoder that marks them."""
        return np.asarray(self.matrix[:, self.encoder.newcomer_column] > 0)

    def take(self, rows: np.ndarray) -> "Inputs":
        return Inputs(self.encoder, self.matrix[rows], None if self.leaves is None else self.leaves[rows])

    def for_trees(self, on_leaves: bool = False) -> Any:
        """The features that trees can use, or else a sparse matrix of the leaves that those reach."""
        dense, trees = np.ascontiguousarray(self.matrix[:, : len(self.encoder.tree_features)]), self.encoder.trees
        if on_leaves and trees:
            return indicators(trees.leaves(dense) if self.leaves is None else self.leaves, trees.leaf_counts)
        return dense
