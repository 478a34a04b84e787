"""The peers on the arena, at their defaults and on one thread: python -m benchmarks.arena_peers [PEER ...]

A result that is already in benchmarks/results/ is kept, so an interrupted run goes on where it stopped.
"""

import sys
import tempfile
import warnings

import numpy as np
import pandas as pd
from autogluon.tabular import TabularPredictor
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from skrub import tabular_pipeline
from threadpoolctl import threadpool_limits

from benchmarks.arena_tables import ArenaTable, for_boosters, index, load, measure, record, result_path, typed


def fit_and_predict(model, X: pd.DataFrame, table: ArenaTable, fit: np.ndarray, held: np.ndarray) -> np.ndarray:
    model.fit(X.iloc[fit], table.y[fit])
    return (model.predict if table.task == "regression" else model.predict_proba)(X.iloc[held])


def catboost(table: ArenaTable, fit: np.ndarray, held: np.ndarray) -> np.ndarray:
    X, categories = for_boosters(table)
    kind = CatBoostRegressor if table.task == "regression" else CatBoostClassifier
    model = kind(cat_features=categories, verbose=0, allow_writing_files=False, thread_count=1)
    return fit_and_predict(model, X, table, fit, held)


def lightgbm(table: ArenaTable, fit: np.ndarray, held: np.ndarray) -> np.ndarray:
    X, categories = for_boosters(table)
    model = (LGBMRegressor if table.task == "regression" else LGBMClassifier)(verbose=-1, n_jobs=1)
    return fit_and_predict(model, X.astype(dict.fromkeys(categories, "category")), table, fit, held)


def skrub(table: ArenaTable, fit: np.ndarray, held: np.ndarray) -> np.ndarray:
    model = tabular_pipeline("regressor" if table.task == "regression" else "classifier")
    return fit_and_predict(model, typed(table), table, fit, held)


def autogluon(table: ArenaTable, fit: np.ndarray, held: np.ndarray) -> np.ndarray:
    X = typed(table)
    metric = "root_mean_squared_error" if table.task == "regression" else "log_loss"
    with tempfile.TemporaryDirectory() as folder:
        model = TabularPredictor("__target__", table.task, metric, path=folder, verbosity=0)
        model.fit(X.iloc[fit].assign(__target__=table.y[fit]), excluded_model_types=["FASTAI"], num_cpus=1)
        if table.task == "regression":
            return model.predict(X.iloc[held]).to_numpy()
        return model.predict_proba(X.iloc[held])[np.unique(table.y)].to_numpy()


PEERS = {"AutoGluon": autogluon, "CatBoost": catboost, "LightGBM": lightgbm, "skrub": skrub}


def main() -> None:
    warnings.simplefilter("ignore")
    for name in index():
        for peer in sys.argv[1:] or PEERS:
            if not result_path(peer, name).exists():
                with threadpool_limits(1):
                    record(peer, name, measure(PEERS[peer], load(name)))


if __name__ == "__main__":
    main()
