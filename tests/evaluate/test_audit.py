import numpy as np
import pandas as pd
import pytest

from catleaf import CatLeafClassifier, CatleafError
from catleaf.core.settings.sections import ReadOptions
from catleaf.evaluate.audit.checks import audit
from catleaf.features.encoding import encode
from catleaf.model.prepare import prepare
from catleaf.tables.frames import as_table
from catleaf.tables.read import load_table
from tests.helpers import churn, churn_xy, packaged, repository_settings, settings_for

pytestmark = pytest.mark.filterwarnings("ignore::catleaf.CatleafWarning")


def findings(table, settings, **options):
    table = as_table(table) if isinstance(table, pd.DataFrame) else table
    preparation, training, held_out = prepare(table, settings, **{"split": True} | options)
    return audit(preparation, training, encode(training, settings), held_out, settings)


def checks(frame, data=None, test=None, split=True, **sections):
    settings = settings_for(
        {"target": "Churn", "id": "customer"} | (data or {}), **{"encode": {"method": "none"}} | sections
    )
    found = findings(frame, settings, test=None if test is None else as_table(test), split=split)
    return [(finding.check, *finding.columns) for finding in found]


@pytest.mark.parametrize("method", ["leaf", "loo", "auto"])
@pytest.mark.parametrize("dataset", ["adult", "titanic"])
def test_silent_on_the_packaged_tables(dataset, method):
    settings = repository_settings(dataset=dataset, encode={"method": method})
    assert findings(packaged(settings), settings) == []


@pytest.mark.parametrize("method", ["leaf", "auto"])
def test_silent_on_amazon(public_data, method):
    table = load_table(public_data / "amazon/train.csv", ReadOptions())
    assert findings(table, settings_for({"target": "ACTION"}, encode={"method": method})) == []


def test_titanics_boat_and_body():
    settings = repository_settings(dataset="titanic", datasets={"titanic": {"drop": ["name", "surname"]}})
    boat, body = findings(packaged(settings), settings)
    assert "Whether 'boat' is missing nearly gives the label away" in boat.message
    assert [(finding.columns, finding.action) for finding in (boat, body)] == [
        (["boat"], "left out"),
        (["body"], "left out"),
    ]


def test_greedy_means_on_titanic():
    settings = repository_settings(dataset="titanic", encode={"method": "loo"}, loo={"scheme": "greedy"})
    (finding,) = findings(packaged(settings), settings)
    assert "'group' predicts far better on training rows" in finding.message


def test_an_id_that_predicts_the_label():
    frame = churn(800).sort_values("Churn").assign(customer=range(800))
    assert checks(frame) == [("id", "customer")]
    assert ("id", "customer") in checks(frame, {"id": None})


def test_copies_are_told_from_chance():
    frame = churn(2000)
    oversampled = pd.concat([frame, frame[frame.Churn == "Yes"]])
    assert checks(oversampled) == checks(oversampled, split=False) == [("copies",)]
    assert checks(frame, test=pd.concat([churn(400, seed=1), frame[:60]])) == [("copies",)]
    assert (
        checks(frame[["customer", "plan", "store", "Churn"]])
        == checks(frame[["customer", "plan", "store", "months", "Churn"]])
        == []
    )
    rare = frame[["customer", "store", "months"]].assign(Churn=np.where(frame.index % 200, "No", "Yes"))
    assert checks(rare) == []


def test_linking_that_merges_too_much():
    assert checks(churn(800), {"groups": ["store", "joined"]}) == [("groups", "store", "joined")]
    assert checks(churn(800), {"groups": ["store"]}) == []


def test_it_can_fail_the_fit():
    X, y = churn_xy(300)
    with pytest.raises(CatleafError, match="'copy' nearly gives the label away"):
        CatLeafClassifier(on_leak="fail").fit(X.assign(copy=y), y)


def test_copies_behind_row_numbers_or_in_great_number():
    frame = pd.concat([churn(200)] * 6)
    assert checks(frame.assign(index=range(1200)), split=False) == [("copies",)]


def test_a_field_that_is_zero_for_one_outcome():
    frame = churn(800)
    assert checks(frame.assign(refund=frame.months * (frame.Churn == "Yes") * (frame.index % 2))) == [
        ("column", "refund")
    ]


@pytest.mark.parametrize("rows", [150, 300, 500, 700, 1000])
def test_silent_where_levels_are_small_but_few(rows):
    assert [checks(churn(rows, seed), encode={"method": "loo"}) for seed in range(8)] == [[]] * 8
