"""A sum of trees, stored and scored as a native xgboost model."""

import ctypes
import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from catleaf.core.graph import Node, equal, items, sums, total, where
from catleaf.core.saved.records import saved
from catleaf.tasks import Link
from catleaf.tasks.shares import mixed
from catleaf.trees.additive import AdditiveTrees
from catleaf.trees.compiled.shapley import Shapley
from catleaf.trees.lookup import find_leaves
from catleaf.trees.ubjson import text

if TYPE_CHECKING:
    import xgboost

_OBJECTIVES = {
    "logit": "binary:logistic",
    "softmax": "multi:softprob",
    "log": "reg:gamma",
    "identity": "reg:squarederror",
}
# Up to so many rows times trees, numpy has finished before xgboost is imported.
_FEW_WALKS = 1_000_000


@saved("ensemble")
@dataclass
class Ensemble:
    """A sum of trees. With several classes, the trees take turns: one for each class, and then the next round."""

    native: bytes
    link: Link

    @classmethod
    def of(cls, booster: "xgboost.Booster", link: Link) -> "Ensemble":
        return cls(bytes(booster.save_raw("ubj")), link)

    @classmethod
    def from_trees(cls, trees: AdditiveTrees, intercept: Any, n_features: int, link: Link) -> "Ensemble":
        """Write the trees as an xgboost model. `intercept` is a number, or one for each class."""
        import xgboost

        count, width = len(trees.roots), np.size(intercept)
        model = {
            "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(count)},
            "iteration_indptr": list(range(0, count + 1, width)),
            "tree_info": [at % width for at in range(count)],
            "trees": trees.shifted(intercept).to_xgboost(n_features),
        }
        classes = width if link == "softmax" else 0
        objective_parameters = (
            {"softmax_multiclass_param": {"num_class": str(classes)}}
            if classes
            else {"reg_loss_param": {"scale_pos_weight": "1"}}
        )
        learner = {
            "attributes": {},
            "feature_names": [],
            "feature_types": [],
            "gradient_booster": {"name": "gbtree", "model": model},
            "learner_model_param": {
                "base_score": {"logit": "5E-1", "log": "1E0"}.get(link, "0E0"),
                "boost_from_average": "0",
                "num_class": str(classes),
                "num_feature": str(n_features),
                "num_target": "1" if classes else str(width),
            },
            "objective": {"name": _OBJECTIVES[link], **objective_parameters},
        }
        document = json.dumps({"learner": learner, "version": [2, 1, 0]})
        return cls.of(xgboost.Booster(model_file=bytearray(document.encode())), link)

    def __getstate__(self) -> dict[str, Any]:
        return {"native": self.native, "link": self.link}

    @cached_property
    def booster(self) -> "xgboost.Booster":
        import xgboost

        return xgboost.Booster(model_file=bytearray(self.native))

    @cached_property
    def nodes(self) -> AdditiveTrees:
        return AdditiveTrees.from_xgboost(self.native)

    @property
    def width(self) -> int:
        return len(self.base_scores)

    @cached_property
    def base_scores(self) -> np.ndarray:
        """For each class, the intercept as xgboost keeps it: a prediction, unless the link is softmax."""
        base = np.array(text(self.native, "base_score").strip("[]").split(","), float)
        return np.resize(base, max(int(text(self.native, key)) for key in ("num_class", "num_target")))

    @property
    def base_margins(self) -> np.ndarray:
        """For each class, the float32 at which xgboost starts its sum."""
        base = self.base_scores.astype(np.float32)
        return -_log(1 / base - 1) if self.link == "logit" else _log(base) if self.link == "log" else base

    @property
    def intercept(self) -> Any:
        """The raw score that the trees add to: a number, or one for each class."""
        # Near 1, the log of the decimal that xgboost writes is not quite the log of the float32 that it holds.
        base = self.base_scores.astype(np.float32).astype(float) if self.link == "log" else self.base_scores
        base = np.log(base / (1 - base)) if self.link == "logit" else np.log(base) if self.link == "log" else base
        return base if self.width > 1 else float(base[0])

    @property
    def leaf_counts(self) -> np.ndarray:
        """The number of leaves in each tree, of shape (trees,)."""
        return self.nodes.count_by_tree(self.nodes.leaves)

    @property
    def leaf_values(self) -> np.ndarray:
        """The leaves' scores, tree after tree, of shape (leaves,)."""
        return self.nodes.value[self.nodes.leaves].astype(np.float64)

    def splitting_on(self, monotone: Sequence[int]) -> np.ndarray:
        """For each tree, whether it splits on a monotone feature. Its leaves must then keep their order."""
        splits = self.nodes.splits
        return self.nodes.count_by_tree(splits[np.isin(self.nodes.feature[splits], np.flatnonzero(monotone))]) > 0

    def score(self, features: Any) -> np.ndarray:
        """The raw scores, of shape (rows,) or (rows, classes)."""
        if not (rows := features.shape[0]):
            return np.zeros((0, self.width) if self.width > 1 else 0)
        starting = "xgboost" not in sys.modules and isinstance(features, np.ndarray)
        if starting and 0 < rows * int(text(self.native, "num_trees")) <= _FEW_WALKS:
            return self.walked(features)
        return np.asarray(self.booster.inplace_predict(features, predict_type="margin"), np.float64)

    def walked(self, features: np.ndarray) -> np.ndarray:
        """`score` to the last bit, with numpy alone."""
        values = self.nodes.value.take(self.nodes.reached(features.astype(np.float32, copy=False)))
        by_round = values.reshape(len(features), -1, self.width)
        by_round[:, 0] += self.base_margins
        # Unlike `sum`, this adds one tree after another.
        totals = by_round.cumsum(axis=1)[:, -1].astype(np.float64)
        return totals if self.width > 1 else totals[:, 0]

    def graph(self, features: Sequence[Node]) -> list[Node]:
        """The raw scores, summed in float32 from the intercept on, as xgboost does.

        Near zero, a number would show any other rounding.
        """
        values = self.nodes.shifted(self.intercept).value[self.nodes.leaves, None]
        return items(sums(self.nodes.leaves_graph(features), values, self.width))

    def leaves(self, features: Any) -> np.ndarray:
        """Shape (rows, trees): which of that tree's leaves the row reaches: usually one byte."""
        return find_leaves(self.nodes, self.booster, features)

    def indicators_graph(self, features: Sequence[Node]) -> list[Node]:
        """1 for each leaf that the row reaches. The others are missing, as xgboost takes a sparse matrix's zeros."""
        reached = items(self.nodes.leaves_graph(features))
        trees = np.repeat(np.arange(len(reached)), self.leaf_counts)
        return [where(equal(reached[tree], leaf), 1, np.nan) for leaf, tree in enumerate(trees.tolist())]

    def with_leaf_values(self, values: np.ndarray, intercept: Any, link: Link | None = None) -> "Ensemble":
        """The same trees with new values in their leaves, which is what a linear model on the leaves is."""
        trees = self.nodes.with_leaf_values(values)
        return Ensemble.from_trees(trees, intercept, self.booster.num_features(), link or self.link)

    @cached_property
    def _shapley(self) -> Shapley:
        return Shapley(self.nodes, self.width)

    def contributions(self, features: Any, exact: bool, mix: np.ndarray | None = None) -> np.ndarray:
        """Shape (rows, classes, features + 1): each feature's share, then the baseline. Exact ones are SHAP values.

        With `mix`, of shape (rows, classes), each row has one weighted sum in place of the classes.
        """
        if not exact:
            import xgboost

            shares = self.booster.predict(xgboost.DMatrix(features), pred_contribs=True, approx_contribs=True)
            return mixed(np.asarray(shares, np.float64).reshape(len(shares), self.width, -1), mix)
        if not isinstance(features, np.ndarray):
            features = np.where(features.toarray(), np.float32(1), np.float32(np.nan))
        baseline = np.tile(self._shapley.expected + self.base_margins, (len(features), 1))
        return np.dstack([self._shapley.values(features, mix), mixed(baseline, mix)])


def _log(values: np.ndarray) -> np.ndarray:
    """The C library's logf, which xgboost calls; numpy's rounds otherwise."""
    library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
    return np.array(list(map(ctypes.CFUNCTYPE(ctypes.c_float, ctypes.c_float)(("logf", library)), values)), np.float32)


def mean_graph(ensembles: list[Ensemble], features: Sequence[Node]) -> list[Node]:
    """The average of the ensembles' raw scores."""
    each = [ensemble.graph(features) for ensemble in ensembles]
    return [total(scores) / len(ensembles) for scores in zip(*each, strict=True)]


def indicators(leaves: np.ndarray, leaf_counts: np.ndarray, dtype: type = np.float32) -> Any:
    """The leaves as a sparse matrix with one column for each leaf."""
    from scipy.sparse import csr_matrix

    rows, trees = leaves.shape
    columns = np.add(leaves, np.cumsum(leaf_counts) - leaf_counts, dtype=np.int32, order="C", casting="unsafe")
    starts = np.arange(rows + 1) * trees
    return csr_matrix((np.ones(leaves.size, dtype), columns.ravel(), starts), shape=(rows, leaf_counts.sum()))
