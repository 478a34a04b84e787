import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn import metrics as theirs

from benchmarks.coverage import SCORES, of_scores
from catleaf import CatleafError
from catleaf.core.atomic import to_json
from catleaf.evaluate.assessment import cross_validate
from catleaf.evaluate.comparison import Run, compare
from catleaf.evaluate.report.sweep import as_markdown, as_svg
from catleaf.evaluate.verdict import beside_best_baseline
from catleaf.tasks import Scored
from catleaf.tasks.auc import auc, auc_estimate
from catleaf.tasks.binary import BINARY
from tests.helpers import churn, fitted, settings_for


def scored(y, probability, first_record=0):
    return Scored(
        BINARY,
        np.arange(len(y)) + first_record,
        np.asarray(y, np.int8),
        np.asarray(probability),
        np.zeros(len(y), np.int8),
        None,
    )


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 9)), min_size=2, max_size=40))
def test_figures_agree_with_scikit_learn(rows):
    y, p = np.array(rows, int).T / [[1], [10]]
    assume(0 < y.mean() < 1)
    expected = {
        "auc": theirs.roc_auc_score(y, p),
        "log_loss": theirs.log_loss(y, p),
        "ne": theirs.log_loss(y, p) / theirs.log_loss([1, 0, 0, 0], [0.25] * 4),
        "constant_log_loss": theirs.log_loss(y, np.full(len(y), 0.25)),
        "calibration": p.mean() / y.mean(),
        "average_precision": theirs.average_precision_score(y, p),
        "brier": theirs.brier_score_loss(y, p),
        "accuracy": theirs.accuracy_score(y, p > 0.5),
    }
    ours = BINARY.figures(scored(y, p), base_rate=0.25, threshold=0.5)
    assert {name: ours[name] for name in expected} == pytest.approx(expected)


def test_the_interval_of_the_calibration_covers_95_percent():
    random = np.random.RandomState(0)
    chances = random.beta(1, 5, (1000, 400))
    each = [BINARY.figures(scored(random.rand(400) < p, 0.8 * p), 0.2, 0.5) for p in chances]
    assert np.mean([f["calibration_low"] < 0.8 < f["calibration_high"] for f in each]) == pytest.approx(0.95, abs=0.02)


def test_a_baseline_with_one_score_for_all_rows_is_no_rival_in_ranking():
    figures = BINARY.figures(scored([0, 1] * 50, [0.3, 0.7] * 50), 0.5, 0.5)
    figures["baselines"] = {"recent_mean": {"auc": 0.5, "log_loss": 0.693}}
    assert beside_best_baseline(BINARY, figures) is None
    figures["baselines"]["recent_mean"]["auc"] = 0.6
    assert "has AUC 0.600" in beside_best_baseline(BINARY, figures)


def test_one_outcome_gives_null_not_nan():
    assert '"auc": null' in to_json(BINARY.figures(scored([0, 0], [0.1, 0.2]), 0.5, 0.5))


def test_delong_agrees_with_a_bootstrap():
    random = np.random.RandomState(0)
    y = (random.rand(1500) < 0.3).astype(int)
    score = (y + random.randn(1500)).round(1)
    other = score + 0.5 * random.randn(1500)
    draws = np.array(
        [[auc(y[rows], score[rows]), auc(y[rows], other[rows])] for rows in random.randint(1500, size=(1500, 1500))]
    )
    assert auc_estimate(y, score).error == pytest.approx(draws[:, 0].std(), rel=0.06)
    assert (auc_estimate(y, score) - auc_estimate(y, other)).error == pytest.approx(np.diff(draws).std(), rel=0.06)


@pytest.mark.parametrize(("rows", "shift", "copies"), [(200, 1.0, 1), (400, 2.3, 1), (200, 1.0, 4)])
def test_the_interval_covers_95_percent(rows, shift, copies):
    random, truth = np.random.RandomState(0), norm.cdf(shift / 2**0.5)
    group = np.arange(rows).repeat(copies)
    y = (group < rows / 4).astype(int)
    estimates = (
        auc_estimate(y, shift * y + random.randn(rows)[group], cluster=group if copies > 1 else None)
        for _ in range(1500)
    )
    assert np.mean(
        [low < truth < high for low, high in (estimate.interval() for estimate in estimates)]
    ) == pytest.approx(0.95, abs=0.017)


@pytest.mark.parametrize("name", ["10 positives, a fifth unforeseeable", "100 entities, 10 of them positive"])
def test_the_interval_covers_with_few_rows_or_entities(name):
    coverage, width, paired = of_scores(SCORES[name], draws=400, times=100)
    assert min(coverage, paired) >= 0.92
    assert width < 0.4


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5), st.integers(0, 1), st.integers(-1, 4)), max_size=30))
def test_any_interval_holds_its_auc_and_is_never_a_point(rows):
    y, score, fold, cluster = np.array([(0, 1, 0, 0), (1, 2, 0, 1), *rows], int).T
    estimate = auc_estimate(y, score, fold, cluster)
    low, high = estimate.interval()
    assert 0 <= low <= estimate.value <= high <= 1
    assert high - low > 0.05


def test_cross_validation_refits_what_sees_labels():
    frame = churn(1500).assign(
        pair=lambda frame: frame.index // 2, Churn=np.random.RandomState(1).choice(["Yes", "No"], 1500)
    )
    settings = settings_for(
        {"target": "Churn", "groups": ["pair"]}, encode={"method": "loo"}, loo={"scheme": "greedy"}, cv={"folds": 3}
    )
    with pytest.warns(match="greedy"):
        model, training, _, _ = fitted(frame, settings)
    result = cross_validate(training, settings)
    assert sorted(result.records) == list(training.records)
    assert model.train_auc > 0.85
    assert auc(result.y, result.prediction) == pytest.approx(0.5, abs=0.05)


@pytest.fixture
def make_run():
    random = np.random.RandomState(0)
    y = random.rand(3000) < 0.4
    shared = random.randn(3000)

    def make(name, strength, first_record=0, cv_strength=None):
        def scores(strength):
            return scored(y, norm.cdf(strength * y + shared + 0.1 * random.randn(3000)), first_record)

        return Run(name, {"depth": strength, "seed": 0}, scores(strength), cv_strength and scores(cv_strength))

    return make


def test_verdicts(make_run):
    runs = [
        make_run("base", 1),
        make_run("same", 1),
        make_run("up", 1.1),
        make_run("a|<b>", 0.9),
        make_run("far", 2, 7),
    ]
    result = compare(runs, None, [])
    assert {entry.name: entry.verdict for entry in result.entries} == {
        "up": "better",
        "base": "baseline",
        "same": "within noise",
        "a|<b>": "worse",
    }
    assert (result.entries[0].name, result.parameters) == ("up", ["depth"])
    assert result.problems == ["far was scored on other rows than the baseline, so it is not paired"]
    assert result.entries[0].margin > 1.2 * compare([runs[0], runs[2]], None, []).entries[0].margin
    assert r"| a\|\<b\> | 0.9 |" in as_markdown(result)
    assert as_svg(result).count("<circle") == 4
    with pytest.raises(CatleafError, match="different rows"):
        compare([runs[0], runs[4]], None, [])


def test_the_cross_validated_score_ranks_where_there_is_one(make_run):
    result = compare([make_run("plain", 1), make_run("a", 1, cv_strength=2), make_run("b", 2, cv_strength=1)], None, [])
    assert ([entry.name for entry in result.entries], result.baseline, result.cross_validated) == (
        ["a", "b"],
        "a",
        True,
    )
