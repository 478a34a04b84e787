"""Drift is named, and nothing else is."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp

from catleaf import CatLeafClassifier, CatLeafRegressor, load, save
from catleaf.inference.monitoring import monitor_of
from catleaf.model.drift import sample
from catleaf.model.drift.histograms import Numbers
from tests.helpers import ROOT, churn, outcomes_xy, payments

pytestmark = pytest.mark.xdist_group("drift")
OLD = ROOT / "tests/saved/format1/auto.catleaf"


@cache
def fitted():
    X = churn(3000)
    return CatLeafClassifier(effort=1, id="customer").fit(X, X.pop("Churn"))


@pytest.fixture
def model(cli):
    save(fitted(), "m.catleaf")
    return "m.catleaf"


def some(values, share):
    return np.random.RandomState(1).rand(len(values)) < share


@pytest.mark.parametrize(
    ("column", "change", "kind", "words"),
    [
        ("spend", lambda x: x / 100, "scale", "1/100 of what it was"),
        ("spend", lambda x: x * 1.609, "scale", "changed scale"),
        ("spend", lambda x: x.where(x.index < 600, x * 1000), "scale", "from about row 60"),
        ("spend", lambda x: -x, "sign", "sign flipped"),
        ("months", lambda x: x + 25, "shift", "has shifted"),
        ("spend", lambda x: x.round(-3), "rounded", "multiples of 1,000"),
        ("months", lambda x: x.clip(upper=40), "clipped", "clipped at 40"),
        ("months", lambda x: x.mask(some(x, 0.1), -999), "sentinel", "is -999 in"),
        ("months", lambda x: x * 0 + 12, "constant", "it is 12 in every row"),
        ("months", lambda x: x * np.nan, "missing", "empty in 100%"),
        ("plan", lambda x: x.mask(some(x, 0.3)), "missing", "gone missing"),
        ("joined", lambda x: "1970-01-01", "range", "100% of its dates long before training's, such as 1970-01-01"),
        ("joined", lambda x: x.mask(some(x, 0.3), "1900-01-01"), "range", "such as 1900-01-01"),
        ("plan", lambda x: "pro", "constant", "every row has 'pro'"),
        ("plan", lambda x: x.mask(some(x, 0.3), "gold"), "unseen", "such as 'gold'"),
        ("plan", lambda x: x.str.upper(), "spelling", "spelt another way"),
        ("store", lambda x: x.astype(int), "spelling", "leading zeros"),
        ("plan", lambda x: x.mask(some(x, 0.6), "team"), "mix", "'team' from 33%"),
    ],
)
def test_planted_drift_is_named_and_no_other_column_is(column, change, kind, words):
    X = churn(800, seed=1)
    (finding,) = (
        finding for finding in fitted().drift(X.assign(**{column: change(X[column])})).findings if finding.column
    )
    assert (finding.column, finding.kind) == (column, kind) and words in finding.message


def test_a_limit_at_a_value_that_was_common_is_named():
    random = np.random.RandomState(0)
    X = pd.DataFrame({"days": np.where(random.rand(2500) < 0.25, 30, random.randint(36, size=2500))})
    model = CatLeafClassifier("none", n_estimators=5).fit(X[:2000], random.rand(2000) < 0.5)
    assert not model.drift(X[2000:]).drifted
    assert model.drift(X[2000:].clip(upper=30)).findings[0].kind == "clipped"


def test_findings_are_ranked_by_reliance_and_the_scores_come_last():
    X = churn(800, seed=1)
    findings = fitted().drift(X.assign(spend=X.spend * 100, months=X.months * 30)).findings
    assert [finding.column for finding in findings] == ["months", "spend", None]
    assert findings[0].reliance > 2 * findings[1].reliance


@pytest.mark.parametrize("rows", [1, 20, 500, 6000])
def test_fresh_rows_with_new_ids_are_no_drift(rows):
    assert [fitted().drift(churn(rows, seed)).findings for seed in range(1, 6)] == [[]] * 5


def test_time_moving_on_is_no_drift():
    X = payments(3000).assign(number=np.arange(3000), month=lambda log: log["at"].dt.month)
    model = CatLeafClassifier(effort=1, id="id", split="random").fit(X, X.pop("fraud"))
    later = payments(900, seed=0).assign(
        number=np.arange(900) + 3000, month=9, amount=X.amount.sample(900, random_state=0).values
    )
    later["at"] += pd.Timedelta(days=240)
    assert [finding for finding in model.drift(later).findings if finding.column] == []
    assert [finding.column for finding in model.drift(later.assign(amount=later.amount * 100)).findings] == [
        "amount",
        None,
    ]


@pytest.mark.parametrize(("target", "method"), [("queue", "auto"), ("price", "leaf")])
def test_every_task_notices_a_shift_in_its_scores(target, method):
    kind = CatLeafRegressor if target == "price" else CatLeafClassifier
    model, X = kind(method, effort=1).fit(*outcomes_xy(target, 1500)), outcomes_xy(target, 500, seed=1)[0]
    assert not model.drift(X).drifted
    assert [finding.kind for finding in model.drift(X.assign(months=X.months * 12)).findings] == ["scale", "scores"]


def test_predict_warns_and_fails_as_asked(cli, model):
    X = churn(500, seed=1)
    X.to_csv("same.csv", index=False)
    X.assign(months=X.months * 30).to_csv("days.csv", index=False)
    assert "warning" not in cli("predict", model, "same.csv", "-o", "kept.csv", "--on-drift", "fail").err.lower()
    warned = cli("predict", model, "days.csv", "--on-drift", "warn")
    assert "'months'" in warned.err and "30 times" in warned.err and "The scores have shifted" in warned.err
    ignored = cli("predict", model, "days.csv", "--on-drift", "ignore")
    assert ignored.out == warned.out and "months" not in ignored.err
    before = Path("kept.csv").read_bytes()
    for output in ([], ["-o", "kept.csv"], ["-o", "new.parquet"]):
        failed = cli("predict", model, "days.csv", *output, "--on-drift", "fail", status=1)
        assert "'months'" in failed.err and not failed.out
    assert Path("kept.csv").read_bytes() == before
    assert {path.name for path in Path().iterdir()} == {model, "same.csv", "days.csv", "kept.csv"}


def test_a_few_respelt_values_get_a_warning_and_no_failure(cli, model):
    X = churn(500, seed=1)
    X.assign(plan=X.plan.mask(X.index == 7, "PRO")).to_csv("new.csv", index=False)
    assert "'PRO' are scored as unseen" in cli("predict", model, "new.csv", "--on-drift", "fail").err


def test_the_whole_picture_as_text_json_and_a_page(cli, model, tmp_path):
    X, hostile = churn(500, seed=1), "<script>document.title='run'</script>"
    X.assign(plan=X.plan.mask(some(X, 0.4), hostile)).to_csv("new.csv", index=False)
    text = cli("drift", model, "new.csv", "--report", "drift.html").out
    assert "Drift was found in 1 column" in text and all(name in text for name in ("store", "months", "spend"))
    found = json.loads(cli("drift", model, "new.csv", "--json").out)
    assert found["drifted"] and found["rows"] == 500 and found["findings"][0]["kind"] == "unseen"
    page = Path("drift.html").read_text()
    assert "&lt;script&gt;" in page and "<script" not in page and "://" not in page


def test_an_older_model_says_that_it_has_no_profile(cli):
    rows = OLD.with_name("rows.csv")
    assert "no profile" in cli("predict", OLD, rows).err
    assert "no profile" in cli("drift", OLD, rows, status=1).err
    assert "no profile" in cli("predict", OLD, rows, "--on-drift", "fail", status=1).err


def test_an_update_adds_its_rows_to_the_profile(model):
    X, estimator = churn(3000, seed=2), load(model)
    X = X.assign(spend=X.spend.where(some(X, 0.6)))
    assert [finding.kind for finding in estimator.drift(X).findings] == ["missing"]
    estimator.partial_fit(X, X.pop("Churn"), force=True)
    assert estimator._model.profile.rows == 6000
    assert not estimator.drift(pd.concat([X[:300], churn(300, seed=3)]).sample(frac=1, random_state=0)).drifted


def test_the_profile_holds_no_value_of_a_single_row():
    values = np.random.RandomState(0).lognormal(size=500)
    assert not np.isin(Numbers.of(values).edges, values).any()


def test_the_distance_of_numbers_is_kolmogorov_and_smirnov_s():
    random = np.random.RandomState(0)
    old, new = random.randn(5000), random.randn(2000) + 0.5
    histogram = Numbers.of(old)
    assert histogram.change(histogram.count(new))[0] == pytest.approx(ks_2samp(old, new).statistic, abs=0.01)


@given(st.lists(st.integers(1, 299), max_size=80))
def test_the_sample_is_bounded_and_the_same_however_rows_are_batched(cuts):
    def sampled(parts):
        monitor = monitor_of(fitted()._model)
        for rows in parts:
            monitor.add(dict.fromkeys(monitor.profile.reliance, pa.array(rows)), rows / 300)
        return monitor.sample()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sample, "SAMPLE_ROWS", 40)
        whole, cut = sampled([np.arange(300)]), sampled(np.split(np.arange(300), sorted(cuts)))
    assert len(whole) == 40 and cut.columns["months"].to_pylist() == cut.records.tolist() == whole.records.tolist()


def test_new_customers_at_the_end_of_a_sorted_file_are_no_drift_unless_they_are_too_many():
    def visits(rows, seed, new=0):
        X = churn(rows, seed)
        numbers = np.random.RandomState(seed).randint(900, size=rows - new)
        return X.assign(customer=[f"c{number:04d}" for number in (*np.sort(numbers), *range(1000, 1000 + new))])

    X = visits(2000, 0)
    model = CatLeafClassifier("loo", split="random").fit(X, X.pop("Churn"))
    assert not model.drift(visits(800, 1, new=20)).drifted
    (finding,) = (found for found in model.drift(visits(800, 1, new=400)).findings if found.column)
    assert (finding.column, finding.kind) == ("customer", "unseen")
