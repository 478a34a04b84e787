"""Write a small model of each task with every made feature and learner: python -m tests.saved.write_blends

Run it once for each new format version. The folders of earlier versions are never rewritten.
"""

import json
from pathlib import Path
from unittest.mock import patch

import numpy as np

from catleaf import CatLeafClassifier, CatLeafRegressor, read_table, save
from catleaf.core.saved.records import FORMAT_VERSION
from catleaf.features import automatic
from catleaf.features.blocks.arithmetic import Arithmetic, Formula
from catleaf.features.blocks.relative import Relative, ToMean
from catleaf.features.keys import Key, KeyColumn
from catleaf.learners import extra_trees
from catleaf.model import automatic as blending
from tests.helpers import churn_xy, outcomes_xy


def answers(model, rows):
    if isinstance(model, CatLeafClassifier):
        return model.predict_proba(rows)
    return np.column_stack([model.predict(rows), model.predict_interval(rows)])


def _both_kinds(sample, rows, *_):
    store, months, spend = map([feature.name for feature in rows.features].index, ("store", "months", "spend"))
    means = [ToMean(spend, Key.of([KeyColumn(store)], rows), operator) for operator in ("/", None)]
    return [Arithmetic.of(rows, [Formula([spend, months], ["/"])]), Relative.of(rows, means)]


def fitted_with_everything(target):
    """The searches are overruled, so that every kind of record is in the model whether or not it helps."""
    X, y = outcomes_xy(target, 500) if target else churn_xy(500)
    kind = CatLeafRegressor if target == "price" else CatLeafClassifier
    with (
        patch.object(automatic, "_interactions", _both_kinds),
        patch.object(blending, "greedy_weights", lambda scores, *_: [1 / len(scores)] * len(scores)),
        patch.object(blending, "_MAX_ROUNDS", 5),
        patch.object(extra_trees, "_LEAF_CELLS", 10),
    ):
        return kind(text="plan", split="random").fit(X, y)


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"blends{FORMAT_VERSION}")
    folder.mkdir()
    churn_xy(8, seed=1)[0].to_csv(folder / "rows.csv", index=False)
    expected = {}
    for name, target in {"binary": None, "multiclass": "queue", "regression": "price"}.items():
        save(model := fitted_with_everything(target), folder / f"{name}.catleaf")
        expected[name] = answers(model, read_table(folder / "rows.csv", as_text=True)).tolist()
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
