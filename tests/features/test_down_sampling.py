import numpy as np
import pytest
import xgboost

from benchmarks.clicks import clicks
from catleaf import CatLeafClassifier, CatleafError, LeafLogisticClassifier, load, save
from catleaf.features.sampling import kept_rows
from catleaf.model.fitted import Model
from catleaf.tasks.binary import BINARY
from tests.helpers import churn, churn_xy, fitted, settings_for

CLICKS = {"target": "click", "id": "id"}


@pytest.fixture(scope="module")
def rare():
    return clicks(150_000, users=300, log_odds=-5.6).to_pandas()


@pytest.mark.parametrize(
    ("method", "changes"),
    [
        ("leaf", {}),
        ("leaf", {"gb": {"objective": "squared", "n_estimators": 30}}),
        ("loo", {"train": {"n_estimators": 20}}),
        ("loo", {"train": {"model": "logistic"}}),
        ("loo", {"train": {"model": "xgboost"}, "gb": {"n_estimators": 50}}),
        ("auto", {"auto": {"effort": 1}}),
    ],
)
def test_a_tenth_of_the_negatives_stays_calibrated(rare, method, changes):
    settings = settings_for(CLICKS, encode={"method": method, "keep_negatives": 0.1}, **changes)
    model, training, encoding, held = fitted(rare, settings)
    assert 0.008 < training.base_rate == model.base_rate < 0.015
    assert encoding.training.y.sum() == training.y.sum()
    assert len(encoding.training.y) == pytest.approx(0.11 * len(training), rel=0.05)
    # Against the training rate, since the held-out rows' own 300 positives vary by more than 5%.
    probability = model.predictions(held.rows)
    assert probability.mean() / training.base_rate == pytest.approx(1, abs=0.05)
    total = model.contributions(held.rows.take(np.arange(50))).sum(axis=1)
    np.testing.assert_allclose(BINARY.predictions(total, model.blend.link), probability[:50], atol=1e-5)


def test_statistics_and_counts_are_those_of_all_rows():
    whole, sampled = (
        settings_for({"target": "Churn"}, encode={"method": "loo", "keep_negatives": share}) for share in (1, 0.3)
    )
    (_, training, everyone, held), (_, _, some, _) = fitted(churn(2000), whole), fitted(churn(2000), sampled)
    np.testing.assert_array_equal(some.training.matrix, everyone.training.matrix[kept_rows(training, sampled)])
    np.testing.assert_array_equal(some.encoder.transform(held.rows), everyone.encoder.transform(held.rows))


def test_the_saved_and_the_exported_model_apply_the_papers_correction(cli, churn_file):
    arguments = ["--target", "Churn", "--method", "leaf", "--keep-negatives", "0.4", "--no-validate", "-o", "m"]
    assert "of the negatives" in cli("fit", churn_file, *arguments, "--split", "random").err
    cli("export", "m", "-o", "out")
    model, (new, _) = Model.load("m"), churn_xy(100, 1)
    matrix, share = model.encoder.transform(load("m")._rows(new)), model.encoder.kept_negatives
    raw = model.blend.trees.ensembles[0].booster.inplace_predict(matrix)
    corrected = load("m").predict_proba(new)[:, 1]
    assert share == pytest.approx(0.4, abs=0.07)
    np.testing.assert_allclose(corrected, raw / (raw + (1 - raw) / share), atol=1e-6)
    np.testing.assert_allclose(
        xgboost.Booster(model_file="out/model.json").inplace_predict(matrix), corrected, atol=1e-6
    )


def test_the_estimators_take_it_and_refuse_too_little(tmp_path):
    X, y = churn_xy(300)
    save(LeafLogisticClassifier(10, keep_negatives=0.5).fit(X, y), tmp_path / "m")
    assert "of the negatives" in load(tmp_path / "m").decisions_[0]
    assert CatLeafClassifier(config={"encode": {"keep_negatives": 0.5}})._settings().encode.method == "auto"
    for share, message in ((1e-9, "leaves no negative rows"), (0, "greater than 0")):
        with pytest.raises(CatleafError, match=message):
            CatLeafClassifier("leaf", keep_negatives=share).fit(X, y)
