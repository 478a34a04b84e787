"""Figures, comparisons and reports for several classes and for a number, with and without weights."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn import metrics as theirs

from catleaf.core.atomic import to_json
from catleaf.core.settings.yaml_reader import read_yaml
from catleaf.evaluate.assessment import assess
from catleaf.evaluate.baselines import trees_alone
from catleaf.evaluate.classes import class_figures, confusion
from catleaf.evaluate.comparison import Run, compare
from catleaf.evaluate.curves import curves
from catleaf.evaluate.report.rules import RuleBook
from catleaf.evaluate.report.sweep import as_svg, as_text
from catleaf.evaluate.verdict import cautions, verdict
from catleaf.tasks import Scored
from catleaf.tasks.averages import Average
from catleaf.tasks.binary import BINARY
from catleaf.tasks.multiclass import Multiclass
from catleaf.tasks.regression import Regression
from tests.evaluate.test_report import selected
from tests.helpers import ROOT, fitted, settings_for

THREE, NUMBER = Multiclass(["a", "b", "c"], [0, 1, 2]), Regression()
WEIGHTS = st.sampled_from([1, 1, 0.25, 7])


def scored(task, y, prediction, weight=None, cluster=None):
    return Scored(task, np.arange(len(y)), y, prediction, np.zeros(len(y), np.int8), cluster, weight=weight)


def flats(rows, seed=0):
    """A skewed price, and a kind of flat in three classes."""
    random = np.random.RandomState(seed)
    area, town = random.gamma(8, 10, rows).round(), random.randint(4, size=rows)
    kind = np.digitize(area + 10 * random.randn(rows), [65, 95])
    return pd.DataFrame(
        {
            "area": area,
            "town": np.array(["Ayr", "Bath", "Cork", "Derry"])[town],
            "kind": np.array(["studio", "flat", "<b>loft"])[kind],
            "price": (2000 * area * np.exp(0.4 * town + 0.2 * random.randn(rows))).round(2),
        }
    )


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 9), WEIGHTS), min_size=2, max_size=30))
def test_weighted_figures_of_two_outcomes_agree_with_scikit_learn(rows):
    y, p, w = np.array(rows, float).T / [[1], [10], [1]]
    assume(0 < y.mean() < 1)
    expected = {
        "auc": theirs.roc_auc_score(y, p, sample_weight=w),
        "log_loss": theirs.log_loss(y, p, sample_weight=w),
        "calibration": (w @ p) / (w @ y),
        "average_precision": theirs.average_precision_score(y, p, sample_weight=w),
        "brier": theirs.brier_score_loss(y, p, sample_weight=w),
        "accuracy": theirs.accuracy_score(y, p > 0.5, sample_weight=w),
    }
    ours = BINARY.figures(scored(BINARY, y.astype(np.int8), p, w), 0.25, 0.5)
    assert {name: ours[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("weighted", [False, True])
def test_figures_of_several_classes_agree_with_scikit_learn(weighted):
    random = np.random.RandomState(0)
    y, w = random.choice(3, 300, p=[0.6, 0.3, 0.1]), random.rand(300) if weighted else None
    p = THREE.predictions((np.eye(3)[y] + random.randn(300, 3)).round(1))
    rows, answers = scored(THREE, y, p, w), p.argmax(axis=1)
    expected = {
        "auc": theirs.roc_auc_score(y, p, multi_class="ovr", sample_weight=w),
        "log_loss": theirs.log_loss(y, p, sample_weight=w),
        "accuracy": theirs.accuracy_score(y, answers, sample_weight=w),
        "balanced_accuracy": theirs.balanced_accuracy_score(y, answers, sample_weight=w),
    }
    ours, each = THREE.figures(rows, [0.6, 0.3, 0.1], 0.5), pd.DataFrame(class_figures(rows, THREE.classes)).T
    assert {name: ours[name] for name in expected} == pytest.approx(expected)
    np.testing.assert_allclose(confusion(rows, answers, 3), theirs.confusion_matrix(y, answers, sample_weight=w))
    np.testing.assert_allclose(
        each[["precision", "recall", "f1"]].T.astype(float),
        theirs.precision_recall_fscore_support(y, answers, sample_weight=w)[:3],
    )
    assert theirs.auc(*pd.DataFrame(curves(rows)["roc"]).T.values) == pytest.approx(ours["auc"], abs=0.005)


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 5), WEIGHTS), min_size=2, max_size=30))
def test_figures_of_a_number_agree_with_scikit_learn_and_scipy(rows):
    y, p, w = np.array(rows, float).T
    assume(np.ptp(y) and np.ptp(p))
    repeats = (4 * w).astype(int)
    expected = {
        "auc": (1 + stats.somersd(y.repeat(repeats), p.repeat(repeats)).statistic) / 2,
        "rmse": theirs.root_mean_squared_error(y, p, sample_weight=w),
        "mae": theirs.mean_absolute_error(y, p, sample_weight=w),
        "r2": theirs.r2_score(y, p, sample_weight=w),
    }
    ours = NUMBER.figures(scored(NUMBER, y, p, w), 0, 0.5)
    assert {name: ours[name] for name in expected} == pytest.approx(expected)
    assert all(ours[f"{name}_low"] <= ours[name] <= ours[f"{name}_high"] for name in expected)


def test_plain_intervals_are_wilsons_and_students():
    right, values = np.arange(40) < 31, np.linspace(-1, 3, 12)
    wilson = stats.binomtest(31, 40).proportion_ci(method="wilson")
    assert scored(BINARY, right, right).share(right).interval() == pytest.approx(wilson)
    assert Average.of(values, np.ones(12)).interval() == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )


@pytest.mark.parametrize("case", ["plain", "weights", "groups"])
def test_the_intervals_of_a_number_cover(case):
    random, covered = np.random.RandomState(0), []
    truth = {"rmse": 1, "mae": (2 / np.pi) ** 0.5, "r2": 0.5, "auc": 0.75}
    group = np.arange(100).repeat(3) if case == "groups" else np.arange(300)
    for _ in range(250):
        p, noise = random.randn(2, 300)[:, group]
        weight = random.lognormal(size=300) if case == "weights" else None
        ours = NUMBER.figures(scored(NUMBER, p + noise, p, weight, group if case == "groups" else None), 0, 0.5)
        covered.append([ours[f"{name}_low"] < value < ours[f"{name}_high"] for name, value in truth.items()])
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.04)


def test_intervals_use_the_effective_number_of_rows():
    random = np.random.RandomState(0)
    y = random.randint(3, size=3000)
    p, weight = THREE.predictions(np.eye(3)[y] + random.randn(3000, 3)), np.where(np.arange(3000) < 200, 1e6, 1)
    heavy, few = (
        THREE.figures(rows, [1 / 3] * 3, 0.5) for rows in (scored(THREE, y, p, weight), scored(THREE, y[:200], p[:200]))
    )
    assert heavy | {"rows": 200} == pytest.approx(few, abs=0.001)


def test_a_number_is_compared_by_its_error_and_not_by_its_order():
    random = np.random.RandomState(0)
    p = 1e-7 * random.randn(2000)
    y = p + 1e-7 * random.randn(2000)
    runs = {"base": p, "biased": p + 1e-7, "better": 0.9 * p + 0.1 * y, "same": p + 1e-10 * random.randn(2000)}
    result = compare(
        [Run(name, {"name": name}, scored(NUMBER, y, predicted)) for name, predicted in runs.items()], "base", []
    )
    verdicts = {entry.name: entry.verdict for entry in result.entries}
    assert verdicts == {"better": "better", "base": "baseline", "same": "within noise", "biased": "worse"}
    assert [result.entries[at].name for at in (0, -1)] == ["better", "biased"]
    assert "Ranked by held-out RMSE" in as_text(result)
    assert as_svg(result).count("<circle") == 4
    assert json.loads(to_json(result.entries[0].loss)) == pytest.approx(9e-8, rel=0.05)


@pytest.fixture(scope="module", params=["kind", "price"])
def run(request):
    objective = "gamma" if request.param == "price" else "auto"
    settings = settings_for({"target": request.param}, gb={"n_estimators": 30, "max_leaves": 4, "objective": objective})
    model, training, encoding, held_out = fitted(flats(1500), settings)
    baselines = trees_alone([(training, held_out)], settings, model.task)
    return (
        model,
        training,
        encoding,
        held_out,
        assess(model, model.scored(held_out), baselines, None, training, [], settings),
    )


def test_the_trees_alone_are_scored_under_the_models_own_link(run):
    model, _, _, held_out, assessment = run
    figures, margin = assessment.figures, model.encoder.trees.score(model.encoder.transform(held_out.rows))
    if model.task.name == "regression":
        expected = theirs.root_mean_squared_error(held_out.y, model.task.centre * np.exp(margin))
    else:
        expected = theirs.log_loss(held_out.y, special.softmax(margin, axis=1))
    assert figures["baselines"]["trees"][model.task.loss_name] == pytest.approx(expected)
    assert "The best baseline (boosted trees alone)" in verdict(model.task, figures, False)


def test_every_plot_that_dvc_lists_has_points(run):
    plots = run[-1].results().plots
    for listed in read_yaml(ROOT / "dvc.yaml")["plots"]:
        for path, axes in listed.items():
            points = pd.DataFrame(plots[Path(path).stem])
            assert points[[axes["x"], axes["y"]]].notna().sum().min() >= 3


def test_a_rule_has_the_mean_or_the_share_of_its_rows(run):
    model, training, encoding, *_ = run
    frame = flats(1500).iloc[training.records]
    for rule in (rules := RuleBook(model, training, encoding.training.matrix).strongest()):
        rows = frame[selected(rule, frame)]
        assert rule.rate == pytest.approx((rows.kind == rule.label).mean() if rule.label else rows.price.mean())
    assert len(rules) >= 3


def test_the_verdict_tells_of_no_skill_and_of_intervals_that_miss(run):
    model, _, _, held_out, assessment = run
    shuffled = model.scored(replace(held_out, y=np.random.RandomState(0).permutation(held_out.y)))
    figures = model.task.figures(shuffled, model.base_rate, 0.5)
    assert "do not show the model to be better" in verdict(model.task, figures, False)
    assert cautions(model, assessment.figures) == []
    if model.task.name == "regression":
        low, high = model.intervals(held_out.rows, 0.9).T
        assert assessment.figures["coverage"] == np.mean((low <= held_out.y) & (held_out.y <= high))
        assert "intervals hold only" in cautions(model, figures)[0]


@pytest.mark.parametrize(("target", "shown"), [("kind", "&lt;b&gt;loft"), ("price", "Within the 90% interval")])
def test_fit_evaluate_and_compare_from_the_command_line(cli, target, shown):
    flats(300).to_csv("old.csv", index=False)
    flats(400, 1).to_csv("new.csv", index=False)
    for name, trees in (("few", 2), ("many", 25)):
        Path("c.yaml").write_text(f"gb: {{n_estimators: {trees}, objective: auto}}\ncv: {{folds: 2}}")
        more = ("--report", "r.html") if name == "many" else ("--no-validate",)
        cli("fit", "old.csv", "--target", target, "--method", "none", "--config", "c.yaml", "-o", name, *more)
    page = Path("r.html").read_text(encoding="utf-8")
    assert shown in page and "<b>loft" not in page and "nan" not in page
    best = cli("compare", "few", "many", "--data", "new.csv").out.splitlines()[1].split()
    assert (best[0], best[-1]) == ("many", "better")
    assert ("precision" if target == "kind" else "coverage") in cli("evaluate", "many", "new.csv").out
    if target == "kind":
        flats(50, 2).replace("studio", "barge").to_csv("odd.csv", index=False)
        assert "'barge' is none of the classes" in cli("evaluate", "many", "odd.csv", status=1).err
