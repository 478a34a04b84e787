"""A cached encoding serves every learner."""

import numpy as np
import pytest

from catleaf.core.settings.sections import Settings
from catleaf.features.encoding import encode
from catleaf.model.fit import fit_model
from catleaf.model.prepare import prepare
from catleaf.tables.frames import as_table
from tests.helpers import churn, outcomes_xy, payments, settings_for

LATER_SECTIONS = ("train", "cv", "audit", "predict")


def skewed_prices():
    X, y = outcomes_xy("price", 600)
    return X.assign(y=y)


TABLES = {
    "two outcomes": (lambda: churn(600), {"target": "Churn", "groups": ["store"], "text": ["plan"]}),
    "a skewed number": (skewed_prices, {}),
    "a log": (lambda: payments(600), {"target": "fraud", "time": "at", "entity": "card", "label_delay": "1d"}),
}


@pytest.mark.parametrize("method", ["leaf", "loo", "auto", "none"])
@pytest.mark.parametrize("table", TABLES)
def test_encoding_reads_no_setting_of_a_later_stage(table, method, monkeypatch):
    make, data = TABLES[table]
    split = {"by": "time" if "time" in data else "random"}
    settings = settings_for(data, encode={"method": method}, gb={"n_estimators": 3}, split=split)
    examples, read = prepare(as_table(make()), settings, split=False)[1], set()

    def recorded(self, name):
        read.add(name)
        return object.__getattribute__(self, name)

    monkeypatch.setattr(Settings, "__getattribute__", recorded)
    encode(examples, settings)
    assert "encode" in read
    assert read.isdisjoint(LATER_SECTIONS)


@pytest.mark.parametrize(("method", "learner"), [("leaf", "tree"), ("loo", "forest")])
def test_a_forest_or_a_tree_fits_squared_error_on_an_encoding_that_chose_otherwise(method, learner):
    predictions, links = [], []
    for objective in "auto", "squared":
        gb, train = {"n_estimators": 5, "objective": objective}, {"model": learner, "n_estimators": 5}
        settings = settings_for(encode={"method": method}, gb=gb, train=train)
        preparation, examples, held_out = prepare(as_table(skewed_prices()), settings, split=True)
        encoding = encode(examples, settings)
        links.append(encoding.task.link)
        predictions.append(fit_model(preparation, examples, encoding, settings).intervals(held_out.rows, 0.8))
    assert links == ["log", "identity"]
    np.testing.assert_array_equal(*predictions)
