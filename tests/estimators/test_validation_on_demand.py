"""An estimator validates once, when a figure is first needed, from rows that it holds and never passes on."""

import copy
import gc
import inspect
import pickle
import weakref
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_html_repr
from sklearn.utils.validation import check_is_fitted

from catleaf import CatLeafClassifier, CatleafError, CatLeafRegressor, CatleafWarning, load, save
from catleaf.estimators.classifiers import LeafLogisticClassifier
from catleaf.model import fit as fitting
from catleaf.pipeline.local import budget
from catleaf.pipeline.local import fit as whole
from tests.helpers import churn_xy

pytestmark = [pytest.mark.usefixtures("validating"), pytest.mark.xdist_group("on demand")]
QUICK = {"method": "none", "n_estimators": 5, "learning_rate": 0.5}
X, Y = churn_xy(300)


@cache
def expected():
    return CatLeafClassifier(**QUICK, validate=True).fit(X, Y).validation_


def counted(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given, **named: calls.append(name) or function(*given, **named))
    return calls


@pytest.fixture
def refits(monkeypatch):
    expected()
    return counted(monkeypatch, fitting, "refitted")


def test_nothing_but_the_need_for_a_figure_validates(refits):
    model = CatLeafClassifier(**QUICK)
    cross_val_score(model, X, Y, cv=2)
    search = GridSearchCV(make_pipeline(model), {"catleafclassifier__n_estimators": [5]}, cv=2).fit(X, Y)
    for fitted in model.fit(X, Y), search, search.best_estimator_, LeafLogisticClassifier(n_estimators=5).fit(X, Y):
        uses = repr, dir, inspect.getmembers, clone, pickle.dumps, copy.deepcopy, check_is_fitted, estimator_html_repr
        for use in uses:
            use(fitted)
        fitted.get_params(), fitted._repr_html_(), fitted._repr_mimebundle_(), fitted.predict(X)
    assert "not measured yet. Read validation_" in model._repr_html_()
    assert not refits
    assert search.best_estimator_[-1].validation_ == expected()
    assert "validation_" in dir(search.best_estimator_[-1])


@pytest.mark.parametrize("first", range(3), ids=["validation_", "save", "report"])
def test_the_first_need_refits_the_folds_and_nothing_else(refits, monkeypatch, tmp_path, first):
    model, path = CatLeafClassifier(**QUICK).fit(X, Y), tmp_path / "model"
    before = model.predict_proba(X)
    again = [counted(monkeypatch, whole, name) for name in ("prepare", "encode", "fit_model")]
    needs = [lambda: model.validation_, lambda: save(model, path), model.set_params(n_estimators=1).report]
    needs[first]()
    assert len(refits) == 5
    save(model, path)
    assert model.validation_ == load(path).validation_ == expected()
    assert not any(again)
    assert first < 2 or model.report(X, Y)["auc"] == expected()["auc"]
    assert len(refits) == 5
    np.testing.assert_array_equal(model.predict_proba(X), before)


def test_true_validates_in_fit_and_false_never_in_clones_too(refits, tmp_path):
    model = clone(CatLeafClassifier(**QUICK, validate=True)).fit(X, Y)
    assert len(refits) == 5
    assert model.validation_ == expected()
    save(model.set_params(validate=False).fit(X, Y), tmp_path / "model")
    assert model._held is None
    with pytest.raises(AttributeError, match="validate was False"):
        model.validation_  # noqa: B018
    with pytest.raises(CatleafError, match="does not hold its training rows"):
        model.report()
    assert len(refits) == 5
    with pytest.raises(CatleafError, match="validate is 5"):
        model.set_params(validate=5).fit(X, Y)


def test_the_rows_get_into_no_pickle_copy_or_file(tmp_path):
    model, without = (CatLeafClassifier(**QUICK, validate=asked).fit(X, Y) for asked in (None, False))
    assert len(pickle.dumps(model)) == len(pickle.dumps(without))
    assert not hasattr(copy.deepcopy(model), "validation_")
    save(model, tmp_path / "with")
    save(without, tmp_path / "without")
    assert copy.deepcopy(model).validation_ == expected()
    assert copy.deepcopy(model)._held is None
    assert len(pickle.dumps(model)) - len(pickle.dumps(without)) < 8 * len(X)
    without._model.figures, without._model.quality = model._model.figures, model._model.quality
    save(without, tmp_path / "without")
    assert (tmp_path / "with").read_bytes() == (tmp_path / "without").read_bytes()


def test_partial_fit_lets_go_of_the_rows(refits):
    model = CatLeafClassifier(**QUICK).fit(X, Y)
    rows = weakref.ref(model._held.fit.examples)
    model.partial_fit(*churn_xy(50, seed=1), force=True)
    gc.collect()
    assert rows() is None
    with pytest.raises(AttributeError, match="updated"):
        model.validation_  # noqa: B018
    assert not refits


@pytest.mark.parametrize("given", [lambda cells: cells, lambda cells: pd.DataFrame(cells, copy=False)])
def test_changing_the_rows_in_place_changes_no_figure(given):
    random = np.random.RandomState(0)
    cells, weight = np.asfortranarray(random.rand(200, 3)), 1 + random.rand(200)
    y = cells[:, 0] + random.randn(200) / 3
    models = (CatLeafRegressor(**QUICK, time="x1", split="time", validate=when) for when in (True, None))
    at_once, later = (model.fit(given(cells), y, weight) for model in models)
    for array in cells, y, weight:
        array[:] = random.rand(*array.shape)
    assert later.validation_["rmse"] == at_once.validation_["rmse"]


@pytest.mark.parametrize("error", [CatleafError("No row has a new entity."), MemoryError("No row fits.")], ids=repr)
def test_a_failure_to_validate_does_not_stop_save(monkeypatch, tmp_path, error):
    def fail(*_):
        raise error

    monkeypatch.setattr(fitting, "refitted", fail)
    model = CatLeafClassifier(**QUICK).fit(X, Y)
    with pytest.warns(CatleafWarning, match="could not be validated.*No row"):
        save(model, tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict_proba(X), model.predict_proba(X))
    if isinstance(error, CatleafError):
        with pytest.warns(CatleafWarning, match="could not be validated. No row"):
            model.set_params(validate=True).fit(X, Y)
        with pytest.raises(AttributeError, match="No row has a new entity"):
            model.validation_  # noqa: B018


def test_under_a_budget_only_asking_for_a_figure_takes_more_time(refits, monkeypatch, tmp_path):
    monkeypatch.setattr(budget, "now", lambda: 0.0)
    save(model := CatLeafClassifier(**QUICK, minutes=1).fit(X, Y), tmp_path / "model")
    assert not refits
    assert model.validation_ == expected()
