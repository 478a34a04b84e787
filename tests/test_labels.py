import pandas as pd
import pytest

from catleaf import CatleafError
from catleaf.settings.sections import Dataset
from catleaf.tables.frames import as_table
from catleaf.tasks.inference import fit_labels


def table(*labels):
    return as_table(pd.DataFrame({"y": labels}))


@pytest.mark.parametrize(
    ("labels", "positive", "outcomes"),
    [
        (["Yes", "yes ", "Yes", "NO"], "Yes", [1, 1, 1, 0]),
        ([True, True, False], "true", [1, 1, 0]),
        ([1.0, 1.0, 0.0, None], "1", [1, 1, 0, -1]),
        (["2", "2", "1", "?"], "2", [1, 1, 0, -1]),
        ([">50K.", "<=50K", "<=50K."], ">50K.", [1, 0, 0]),
        (["fraud", "fraud", "none"], "fraud", [1, 1, 0]),
        (["+", "-", "+"], "+", [1, 0, 1]),
        (["Left", "Left", "Not Left"], "Left", [1, 1, 0]),
        (["non-fraud", "fraud", "fraud"], "fraud", [0, 1, 1]),
        (["NoDefault", "Default", "Default"], "Default", [0, 1, 1]),
        (["bought", "bought", "didn't buy"], "bought", [1, 1, 0]),
        (["WILL_RENEW", "WILL_RENEW", "WILL_NOT_RENEW"], "WILL_RENEW", [1, 1, 0]),
        (["normal", "normal", "notable"], "notable", [0, 0, 1]),
        (["show", "show", "no-show"], "no-show", [0, 0, 1]),
    ],
)
def test_two_labels_in_any_spelling(labels, positive, outcomes):
    found = fit_labels(table(*labels), Dataset(target="y"))
    assert (found.positive, found.read(table(*labels)).tolist()) == (positive, outcomes)


@pytest.mark.parametrize(
    ("labels", "positive", "message"),
    [
        (["a", "A"], None, "only one class"),
        (["a", "NA"], None, "only one class"),
        (["a", "a", "b", "b", "c"], None, "3 values.*'c', is at row 5"),
        (["a", "b"], "c", "no value 'c'"),
    ],
)
def test_unusable_targets(labels, positive, message):
    with pytest.raises(CatleafError, match=message):
        fit_labels(table(*labels), Dataset(target="y", positive=positive))


def test_an_unknown_label_is_never_negative():
    with pytest.raises(CatleafError, match="row 2, column 'y': 'maybe' is neither"):
        fit_labels(table("yes", "no"), Dataset(target="y")).read(table("no", "maybe"))
