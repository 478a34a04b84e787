"""A sum of trees, stored and scored as a native xgboost model."""

import json
import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from catleaf.saved.records import saved
from catleaf.tasks import Link
from catleaf.trees.lookup import find_leaves
from catleaf.trees.tree import Tree

if TYPE_CHECKING:
    import xgboost

_OBJECTIVES = {"logit": "binary:logistic", "identity": "reg:squarederror"}
# In UBJSON: the key, a text's length in eight bytes, and the text.
_BRACKETED = re.compile(rb"(base_scoreSL\0{7}).\[([^],]+)\]", re.DOTALL)


@saved("ensemble")
@dataclass
class Ensemble:
    native: bytes
    link: Link

    @classmethod
    def of(cls, booster: "xgboost.Booster", link: Link) -> "Ensemble":
        return cls(bytes(booster.save_raw("ubj")), link)

    @classmethod
    def from_trees(cls, trees: list[Tree], intercept: float, n_features: int, link: Link) -> "Ensemble":
        import xgboost

        first = trees[0].with_leaf_values(trees[0].threshold[trees[0].leaves] + intercept)
        model = {
            "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(trees))},
            "iteration_indptr": list(range(len(trees) + 1)),
            "tree_info": [0] * len(trees),
            "trees": [tree.renumbered().to_xgboost(at, n_features) for at, tree in enumerate([first, *trees[1:]])],
        }
        learner = {
            "attributes": {},
            "feature_names": [],
            "feature_types": [],
            "gradient_booster": {"name": "gbtree", "model": model},
            "learner_model_param": {
                "base_score": "5E-1" if link == "logit" else "0E0",
                "boost_from_average": "0",
                "num_class": "0",
                "num_feature": str(n_features),
                "num_target": "1",
            },
            "objective": {"name": _OBJECTIVES[link], "reg_loss_param": {"scale_pos_weight": "1"}},
        }
        document = json.dumps({"learner": learner, "version": [2, 1, 0]})
        return cls.of(xgboost.Booster(model_file=bytearray(document.encode())), link)

    def __getstate__(self) -> dict[str, Any]:
        return {"native": self.native, "link": self.link}

    @cached_property
    def booster(self) -> "xgboost.Booster":
        import xgboost

        # From 3.1 on, xgboost writes the intercept in brackets, and earlier ones then take 0.5 without a word.
        native = _BRACKETED.sub(lambda found: found[1] + bytes([len(found[2])]) + found[2], self.native, count=1)
        return xgboost.Booster(model_file=bytearray(native))

    @cached_property
    def _structure(self) -> tuple[list[Tree], float]:
        learner = json.loads(self.booster.save_raw("json"))["learner"]
        base = float(learner["learner_model_param"]["base_score"].strip("[]"))
        trees = [Tree.from_xgboost(tree) for tree in learner["gradient_booster"]["model"]["trees"]]
        return trees, math.log(base / (1 - base)) if self.link == "logit" else base

    @property
    def trees(self) -> list[Tree]:
        return self._structure[0]

    @property
    def intercept(self) -> float:
        return self._structure[1]

    @property
    def leaf_counts(self) -> np.ndarray:
        return np.array([len(tree.leaves) for tree in self.trees])

    @property
    def leaf_values(self) -> np.ndarray:
        return np.concatenate([tree.threshold[tree.leaves] for tree in self.trees]).astype(np.float64)

    def score(self, features: Any) -> np.ndarray:
        if not features.shape[0]:
            return np.zeros(0)
        return np.asarray(self.booster.inplace_predict(features, predict_type="margin"), np.float64)

    def leaves(self, features: Any) -> np.ndarray:
        """For each row and tree, which of that tree's leaves the row reaches: usually one byte."""
        return find_leaves(self.trees, self.booster, features)

    def with_leaf_values(self, values: np.ndarray, intercept: float) -> "Ensemble":
        """A logistic regression on the leaves is the same trees with new values in them."""
        parts = np.split(values, np.cumsum(self.leaf_counts)[:-1])
        trees = [tree.with_leaf_values(part) for tree, part in zip(self.trees, parts, strict=True)]
        return Ensemble.from_trees(trees, intercept, self.booster.num_features(), "logit")

    def contributions(self, features: Any, exact: bool) -> np.ndarray:
        """Each feature's share of each score, then the baseline. Exact ones are SHAP values."""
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
