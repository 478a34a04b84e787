"""Models saved in one environment score the same in another, both ways: python -m tests.across_versions PYTHON"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from catleaf import CatLeafClassifier, load, save
from tests.helpers import churn_xy
from tests.saved.write_examples import KINDS


def rows(count, seed):
    X, y = churn_xy(count, seed)
    return X.assign(plan=X.plan + "é", joined=X.joined + "T23:30+02:00", months=X.months + 4_000_000_000), y


def write(folder):
    for name, parameters in KINDS.items():
        model = CatLeafClassifier(**parameters).fit(*rows(600, 0))
        save(model, folder / f"{name}.catleaf")
        np.save(folder / f"{name}.npy", model.predict_proba(rows(200, 1)[0]))


def check(folder):
    for name in KINDS:
        scores = load(folder / f"{name}.catleaf").predict_proba(rows(200, 1)[0])
        np.testing.assert_allclose(scores, np.load(folder / f"{name}.npy"), rtol=0, atol=1e-6, err_msg=name)


if __name__ == "__main__" and len(sys.argv) == 3:
    {"write": write, "check": check}[sys.argv[1]](Path(sys.argv[2]))
elif __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch))
        for job in "check", "write":
            subprocess.run([sys.argv[1], "-m", "tests.across_versions", job, scratch], check=True)
        check(Path(scratch))
    print(f"{len(KINDS)} kinds of model score the same in both environments")
