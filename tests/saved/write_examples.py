"""Write one small model of each kind in the current format: python -m tests.saved.write_examples

Run it once for each new format version. The folders of earlier versions are never rewritten.
"""

import json
import shutil
from pathlib import Path

from catleaf import CatLeafClassifier, read_table, save
from catleaf.core.saved.records import FORMAT_VERSION
from tests.helpers import ROOT, churn, churn_xy

FEW = {"gb": {"n_estimators": 4}, "train": {"n_estimators": 4}}
KINDS = {
    "leaf_logistic": {"method": "leaf", "config": FEW},
    "leaf_sklearn_forest": {
        "method": "leaf",
        "model": "forest",
        "config": FEW | {"gb": {"n_estimators": 4, "engine": "sklearn"}},
    },
    "loo_groups_forest": {
        "method": "loo",
        "config": FEW,
        "derived": {"year": {"column": "joined", "separator": "-"}},
        "groups": [["store", "year"]],
    },
    "loo_woe_xgboost": {
        "method": "loo",
        "model": "xgboost",
        "config": FEW | {"loo": {"encoder": "woe", "keys": [["plan", "months"]]}},
    },
    "none_logistic": {"method": "none", "model": "logistic"},
    "none_tree": {"method": "none", "model": "tree", "threshold": 0.3},
    "auto": {"effort": 1},
    "auto_in_time": {"effort": 1, "time": "joined"},
    "history": {"method": "leaf", "config": FEW, "time": "joined", "entity": ["plan", "store"], "label_delay": "7d"},
}

if __name__ == "__main__":
    folder = Path(__file__).with_name(f"format{FORMAT_VERSION}")
    folder.mkdir()
    shutil.copyfile(ROOT / "params.yaml", folder / "params.yaml")
    # From the training rows' last day on, so that a history applies to them.
    churn(8, seed=1).assign(joined=[f"2023-12-0{day}" for day in range(1, 9)]).to_csv(folder / "rows.csv", index=False)
    expected = {}
    for name, parameters in KINDS.items():
        model = CatLeafClassifier(**parameters).fit(*churn_xy(300))
        save(model, folder / f"{name}.catleaf")
        expected[name] = model.predict_proba(read_table(folder / "rows.csv", as_text=True))[:, 1].tolist()
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
