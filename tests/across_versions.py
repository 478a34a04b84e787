"""Models saved in one environment score the same in another, both ways: python -m tests.across_versions PYTHON"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from catleaf import CatLeafClassifier, CatLeafRegressor, load, save
from tests.helpers import churn_xy, outcomes_xy
from tests.saved.write_examples import KINDS

MODELS = {name: (None, parameters) for name, parameters in KINDS.items()} | {
    f"{name}_{target}": (target, KINDS[name])
    for name in ("leaf_logistic", "loo_groups_forest", "auto")
    for target in ("queue", "price")
}
MODELS |= {f"{name}_queue": ("queue", {"method": "none", "model": name}) for name in ("network", "extra_trees")}


def rows(count, seed):
    X, y = churn_xy(count, seed)
    return X.assign(plan=X.plan + "é", joined=X.joined + "T23:30+02:00", months=X.months + 4_000_000_000), y


def predictions(model):
    X = rows(200, 1)[0]
    # On the scale of probabilities, so that one tolerance serves.
    return model.predict(X) / 10_000 if isinstance(model, CatLeafRegressor) else model.predict_proba(X)


def write(folder):
    for name, (target, parameters) in MODELS.items():
        X, y = rows(600, 0)
        kind = CatLeafRegressor if target == "price" else CatLeafClassifier
        model = kind(**parameters).fit(X, outcomes_xy(target, 600)[1] if target else y)
        save(model, folder / f"{name}.catleaf")
        np.save(folder / f"{name}.npy", predictions(model))


def check(folder):
    for name in MODELS:
        scores = predictions(load(folder / f"{name}.catleaf"))
        np.testing.assert_allclose(scores, np.load(folder / f"{name}.npy"), rtol=0, atol=1e-6, err_msg=name)


if __name__ == "__main__" and len(sys.argv) == 3:
    {"write": write, "check": check}[sys.argv[1]](Path(sys.argv[2]))
elif __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch))
        for job in "check", "write":
            subprocess.run([sys.argv[1], "-m", "tests.across_versions", job, scratch], check=True)
        check(Path(scratch))
    print(f"{len(MODELS)} kinds of model score the same in both environments")
