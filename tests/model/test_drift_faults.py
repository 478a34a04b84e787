"""A broken column stops `predict`, and honest rows never do."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from catleaf import CatLeafClassifier, save
from catleaf.core.errors import CatleafError
from catleaf.core.settings.sections import Settings
from catleaf.pipeline.local.predict import predict_into

pytestmark = pytest.mark.xdist_group("drift_faults")


def loans(rows, seed=0, start="2023-01-01"):
    """The rare segment `corporate` has ten times the income. `rate` is the day's, and `volume` grows day by day."""
    random = np.random.RandomState(seed)
    date = pd.Timestamp(start) + pd.to_timedelta(random.randint(60, size=rows), "D")
    day = (date - pd.Timestamp("2023-01-01")).days.to_numpy()
    segment = random.choice(["retail", "small", "corporate"], rows, p=[0.68, 0.3, 0.02])
    income = np.round(random.lognormal(8, 0.5, rows) * np.where(segment == "corporate", 10, 1))
    X = pd.DataFrame({"date": date, "segment": segment, "income": income, "age": random.randint(18, 80, rows)})
    X["months"], X["celsius"] = random.randint(72, size=rows), random.normal(15, 6, rows).round(1)
    X["rate"], X["volume"] = np.round(3 + np.sin(day * 7.3), 3), np.round(np.exp(day / 30) * (100 + random.rand(rows)))
    X["debt"] = np.where(random.rand(rows) < 0.2, "not stated", random.randint(100, 9000, rows).astype(str))
    X["noise"] = random.rand(rows).round(3)
    odds = 2 * (np.log(income) - 8) + (X.age - 49) / 15 + (36 - X.months) / 15 + (X.celsius - 15) / 6 + X.rate - 3
    odds += 1.5 * (segment == "small") + (pd.to_numeric(X.debt, errors="coerce").fillna(4500) - 4500) / 2500
    return X, odds + random.logistic(size=rows) > 0


@cache
def fitted():
    return CatLeafClassifier(effort=1).fit(*loans(3000))


def broken(X):
    return {finding.column: finding.kind for finding in fitted().drift(X).findings if finding.broken}


@pytest.mark.parametrize("start", ["2023-01-01", "2023-03-02"])
@pytest.mark.parametrize(
    ("column", "change", "kind"),
    [
        ("income", lambda x: x * 100, "scale"),
        ("income", lambda x: x / 1000, "scale"),
        ("income", lambda x: x.where(x.index < 400, x * 1000), "scale"),
        ("months", lambda x: x / 12, "scale"),
        ("age", lambda x: x * 12, "scale"),
        ("age", lambda x: x * 2.2046, "scale"),
        ("celsius", lambda x: x * 1.8 + 32, "scale"),
        ("celsius", lambda x: x + 273.15, "scale"),
        ("income", lambda x: -x, "sign"),
        ("income", lambda x: -999, "constant"),
        ("income", lambda x: 9999, "constant"),
        ("age", lambda x: 0, "constant"),
        ("age", lambda x: x.mask(x.index % 3 == 0, 999), "sentinel"),
        ("debt", lambda x: "not stated", "sentinel"),
        ("segment", lambda x: "unknown", "constant"),
    ],
)
def test_a_broken_column_is_a_fault_at_any_date(column, change, kind, start):
    X, _ = loans(600, 1, start)
    assert broken(X.assign(**{column: change(X[column])})) == {column: kind}


def test_swapped_columns_are_a_fault():
    X, _ = loans(600, 1)
    assert broken(X.assign(age=X.income, income=X.age)) == {"age": "swapped", "income": "swapped"}


def test_another_unit_or_sign_is_a_fault_in_one_segment_and_in_few_rows():
    X, _ = loans(600, 1)
    for rows in (X[X.segment == "small"], X[:20]):
        assert broken(rows.assign(age=rows.age * 365)) == {"age": "scale"}
        assert broken(rows.assign(income=-rows.income)) == {"income": "sign"}


@pytest.mark.parametrize(
    "honest",
    [
        lambda X: X[X.segment == "corporate"],
        lambda X: X[X.months < 6],
        lambda X: X[X.income > X.income.quantile(0.98)],
        lambda X: X[X.age == 40],
        lambda X: X.assign(segment="online"),
        lambda X: X.assign(age=X.age + 25),
        lambda X: X.assign(income=X.income * 1.4),
        lambda X: X.assign(celsius=X.celsius - 20),
        lambda X: X.assign(months=X.months - 110),
        lambda X: X.assign(income=np.nan),
        lambda X: X.assign(months=X.months.mask(X.index % 3 == 0, 0)),
    ],
)
def test_a_segment_or_a_shift_is_named_and_is_no_fault(honest):
    drift = fitted().drift(honest(loans(6000, 1)[0]))
    assert drift.drifted and not drift.broken


@pytest.mark.parametrize("start", ["2023-01-01", "2023-03-02", "2023-04-01"])
def test_single_days_and_a_trend_are_no_fault(start):
    X, _ = loans(6000, 1, start)
    assert [broken(rows) for rows in (X, *(X[X.date == day] for day in X.date.unique()[:8]))] == [{}] * 9


def test_a_column_that_hardly_counts_is_only_named():
    X, _ = loans(600, 1)
    (finding,) = fitted().drift(X.assign(noise=X.noise / 1000)).findings
    assert (finding.column, finding.kind, finding.broken) == ("noise", "scale", False)


def test_words_among_numbers_are_not_called_empty():
    X, _ = loans(600, 1)
    drift = fitted().drift(X.assign(debt=X.debt.mask(X.index % 2 == 0, "not stated")))
    (finding,) = (finding for finding in drift.findings if finding.column)
    assert "is 'not stated' in place of a number in 6" in finding.message and not finding.broken
    assert "empty" not in repr(drift)


def test_predict_stops_for_a_fault_and_writes_nothing(cli):
    save(fitted(), "m.catleaf")
    X, _ = loans(300, 1)
    X.assign(income=X.income * 100).to_csv("cents.csv", index=False)
    X.assign(age=X.age + 25).to_csv("older.csv", index=False)
    assert "has shifted" in cli("predict", "m.catleaf", "older.csv", "-o", "kept.csv").err
    before = Path("kept.csv").read_bytes()
    for output in ([], ["-o", "kept.csv"], ["-o", "new.csv"]):
        stopped = cli("predict", "m.catleaf", "cents.csv", *output, status=1)
        assert "wrong values in 'income'" in stopped.err and "--on-drift" in stopped.err and not stopped.out
    assert Path("kept.csv").read_bytes() == before and not Path("new.csv").exists()
    assert len(cli("predict", "m.catleaf", "cents.csv", "--on-drift", "warn").out.splitlines()) == 301


def test_the_stage_stops_too_unless_its_parameters_say_warn(tmp_path):
    X, _ = loans(300, 1)
    X.assign(income=-X.income).to_csv(path := tmp_path / "new.csv", index=False)
    with pytest.raises(CatleafError, match="sign flipped"):
        predict_into(tmp_path / "out", fitted()._model, path, Settings())
    assert not list(tmp_path.glob("out/*"))
    with pytest.warns(UserWarning, match="sign flipped|scores have shifted"):
        assert predict_into(tmp_path / "out", fitted()._model, path, Settings(predict={"on_drift": "warn"})) == 300


@pytest.mark.parametrize("seed", range(4))
def test_the_training_rows_are_no_drift(seed):
    """Scores in a few tight clusters, or rows known by heart, are unlike those of validation."""
    random = np.random.RandomState(seed)
    X = pd.DataFrame({"zone": random.choice(list("abc"), 500), "x": random.randn(500).round(2)})
    X["shop"] = [f"s{shop}" for shop in random.randint(200, size=500)]
    y = random.rand(500) < np.where(X.zone == "a", 0.9, 0.15)
    model = CatLeafClassifier(*["leaf"] * (seed % 2), effort=1).fit(X, y)
    assert [model.drift(rows).findings for rows in (X, X.sample(250, random_state=0))] == [[], []]
    # Nor by the profile of an earlier release.
    profile = model._model.profile
    profile.scores = [replace(view, own=[]) for view in profile.scores]
    assert not model.drift(X).drifted
