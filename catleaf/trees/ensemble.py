"""A sum of trees, stored and scored as a native xgboost model."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from catleaf.core.saved.records import saved
from catleaf.tasks import Link
from catleaf.trees.additive import Tree
from catleaf.trees.lookup import find_leaves
from catleaf.trees.ubjson import parsed

if TYPE_CHECKING:
    import xgboost

_OBJECTIVES = {
    "logit": "binary:logistic",
    "softmax": "multi:softprob",
    "log": "reg:gamma",
    "identity": "reg:squarederror",
}


@saved("ensemble")
@dataclass
class Ensemble:
    """With several classes, the trees take turns: one for each class, and then the next round."""

    native: bytes
    link: Link

    @classmethod
    def of(cls, booster: "xgboost.Booster", link: Link) -> "Ensemble":
        return cls(bytes(booster.save_raw("ubj")), link)

    @classmethod
    def from_trees(cls, trees: list[Tree], intercept: Any, n_features: int, link: Link) -> "Ensemble":
        """`intercept` is a number, or one for each class."""
        import xgboost

        starts = np.atleast_1d(intercept).tolist()
        width = len(starts)
        first = [
            one.with_leaf_values(one.threshold[one.leaves] + start) for one, start in zip(trees, starts, strict=False)
        ]
        model = {
            "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(trees))},
            "iteration_indptr": list(range(0, len(trees) + 1, width)),
            "tree_info": [at % width for at in range(len(trees))],
            "trees": [tree.renumbered().to_xgboost(at, n_features) for at, tree in enumerate(first + trees[width:])],
        }
        classes = width if link == "softmax" else 0
        own = (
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
            "objective": {"name": _OBJECTIVES[link], **own},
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
    def _structure(self) -> tuple[list[Tree], np.ndarray]:
        learner = parsed(self.native)["learner"]
        sizes = learner["learner_model_param"]
        base = np.array(sizes["base_score"].strip("[]").split(","), float)
        trees = [Tree.from_xgboost(tree) for tree in learner["gradient_booster"]["model"]["trees"]]
        return trees, np.resize(base, max(int(sizes["num_class"]), int(sizes["num_target"])))

    @property
    def trees(self) -> list[Tree]:
        return self._structure[0]

    @property
    def width(self) -> int:
        return len(self.base_scores)

    @property
    def base_scores(self) -> np.ndarray:
        """For each class, the intercept as xgboost keeps it: a prediction, unless the link is softmax."""
        return self._structure[1]

    @property
    def intercept(self) -> Any:
        """A number, or one for each class."""
        base = self.base_scores
        base = np.log(base / (1 - base)) if self.link == "logit" else np.log(base) if self.link == "log" else base
        return base if self.width > 1 else float(base[0])

    @property
    def leaf_counts(self) -> np.ndarray:
        return np.array([len(tree.leaves) for tree in self.trees])

    @property
    def leaf_values(self) -> np.ndarray:
        return np.concatenate([tree.threshold[tree.leaves] for tree in self.trees]).astype(np.float64)

    def splitting_on(self, directions: Sequence[int]) -> np.ndarray:
        """For each tree, whether it splits on a feature with a direction. Its leaves must then keep their order."""
        directed = np.flatnonzero(directions)
        return np.array(
            [len(directed) and np.isin(tree.feature[tree.left >= 0], directed).any() for tree in self.trees], bool
        )

    def score(self, features: Any) -> np.ndarray:
        if not features.shape[0]:
            return np.zeros((0, self.width) if self.width > 1 else 0)
        return np.asarray(self.booster.inplace_predict(features, predict_type="margin"), np.float64)

    def leaves(self, features: Any) -> np.ndarray:
        """For each row and tree, which of that tree's leaves the row reaches: usually one byte."""
        return find_leaves(self.trees, self.booster, features)

    def with_leaf_values(self, values: np.ndarray, intercept: Any, link: Link | None = None) -> "Ensemble":
        """A linear model on the leaves is the same trees with new values in them."""
        parts = np.split(values, np.cumsum(self.leaf_counts)[:-1])
        trees = [tree.with_leaf_values(part) for tree, part in zip(self.trees, parts, strict=True)]
        return Ensemble.from_trees(trees, intercept, self.booster.num_features(), link or self.link)

    def contributions(self, features: Any, exact: bool) -> np.ndarray:
        """Each feature's share of each score, then the baseline, on the last axis. Exact ones are SHAP values."""
        import xgboost

        shares = self.booster.predict(xgboost.DMatrix(features), pred_contribs=True, approx_contribs=not exact)
        return np.asarray(shares, np.float64)


def indicators(leaves: np.ndarray, leaf_counts: np.ndarray, dtype: type = np.float32) -> Any:
    """The leaves as a sparse matrix with one column for each leaf."""
    from scipy.sparse import csr_matrix

    rows, trees = leaves.shape
    columns = np.add(leaves, np.cumsum(leaf_counts) - leaf_counts, dtype=np.int32, order="C", casting="unsafe")
    starts = np.arange(rows + 1) * trees
    return csr_matrix((np.ones(leaves.size, dtype), columns.ravel(), starts), shape=(rows, leaf_counts.sum()))
