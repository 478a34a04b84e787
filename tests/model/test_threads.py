"""Fits that run side by side give what they give one after another."""

import pytest

from catleaf import CatLeafClassifier, load
from catleaf.features import screen
from catleaf.model import automatic, fit
from tests.helpers import churn, churn_xy


def test_a_command_says_and_saves_the_same_on_any_number_of_threads(cli, monkeypatch):
    churn(300).to_csv("rows.csv", index=False)
    runs = []
    for threads in "14":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        said = cli("fit", "rows.csv", "--target", "Churn", "--effort", 1, "--json", "-o", "model")
        runs.append((said.out, said.err, cli("predict", "model", "rows.csv").out))
    assert runs[0] == runs[1]
    assert runs[0][1].count("average of") == 1


def test_the_ways_of_a_large_table_give_the_same_too(monkeypatch):
    """There, the folds' boosters share one of xgboost's random generators, and keys are screened in threads."""
    monkeypatch.setattr(automatic, "_SMALL_TABLE_ROWS", 10)
    monkeypatch.setattr(screen, "_THREAD_ROWS", 10)
    X, y = churn_xy(700)
    results = set()
    for threads in "15":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        results.add(CatLeafClassifier().fit(X, y).predict_proba(X).tobytes())
    assert len(results) == 1


@pytest.mark.parametrize("threads", "13")
def test_the_model_is_saved_even_if_its_estimate_is_interrupted(cli, monkeypatch, threads):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    monkeypatch.setattr(fit, "refitted", interrupted)
    churn(200).to_csv("rows.csv", index=False)
    cli("fit", "rows.csv", "--target", "Churn", "--method", "none", "-o", "model", status=130)
    assert load("model")._model.quality is None
