import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from catleaf.evaluate.report.rules import LevelCondition, RuleBook
from tests.helpers import churn, fitted, settings_for

ATTACK = "<script>document.title='broken'</script>"


def selected(rule, frame):
    """The rule as a reader would apply it to their own table."""
    rows = np.ones(len(frame), bool)
    for condition in rule.conditions:
        values = frame[condition.name]
        if isinstance(condition, LevelCondition):
            rows &= (values.isin(condition.values) | (values.isna() & (None in condition.values))) != condition.negated
        else:
            low, high = (
                default if bound is None else bound
                for bound, default in ((condition.low, -np.inf), (condition.high, np.inf))
            )
            rows &= (values.between(low, high, inclusive="left") & (not condition.only_missing)) | (
                values.isna() & condition.or_missing
            )
    return np.asarray(rows)


@pytest.mark.parametrize(("method", "engine"), [("leaf", "xgboost"), ("leaf", "sklearn"), ("auto", "xgboost")])
def test_a_rule_selects_exactly_the_rows_of_its_leaf(method, engine):
    frame = churn(1500).drop(columns=["joined", *["store"] * (method == "auto")])
    frame = frame.assign(plan=frame.plan.where(frame.index % 9 > 0), noise=np.random.RandomState(0).randn(1500))
    settings = settings_for({"target": "Churn"}, encode={"method": method}, gb={"engine": engine, "n_estimators": 20})
    model, training, encoding, _ = fitted(frame, settings, split=False)
    book = RuleBook(model, training, encoding.training.matrix)
    leaves = book.ensemble.leaves(encoding.training.matrix[:, : book.ensemble.booster.num_features()])
    nodes = book.ensemble.nodes
    for at, of_tree in enumerate(nodes.by_tree(nodes.leaves)[:20]):
        for rank, leaf in enumerate(of_tree):
            rule, members = book.rule(nodes, leaf), leaves[:, at] == rank
            np.testing.assert_array_equal(selected(rule, frame), members)
            assert (rule.rows, rule.rate) == (members.sum(), pytest.approx((frame.Churn[members] == "Yes").mean()))


@pytest.fixture
def awkward_report(cli):
    random = np.random.RandomState(0)
    frame = pd.DataFrame(random.randint(5, size=(400, 197))).add_prefix("a_rather_long_column_name_")
    attacked, city = random.rand(400) < 0.5, random.choice(["İstanbul", "Iğdır", "東京"], 400)
    gone = 2 * attacked + 2 * (city == "東京") + random.logistic(size=400) > 2
    frame = frame.assign(
        **{
            ATTACK: np.where(attacked, ATTACK, "fine"),
            "şehir": city,
            "家族": frame.index // 3,
            "解約": np.where(gone, "はい", "いいえ"),
        }
    )
    frame.to_csv("awkward.csv", index=False)
    Path("settings.yaml").write_text(
        "dataset: a\ndatasets: {a: {groups: [家族]}}\ngb: {n_estimators: 10, max_leaves: 4}", encoding="utf-8"
    )
    cli(
        "fit",
        "awkward.csv",
        "--target",
        "解約",
        "--positive",
        "はい",
        "--method",
        "leaf",
        "--config",
        "settings.yaml",
        "-o",
        "model",
        "--report",
        "report.html",
    )
    return Path("report.html").resolve()


def test_the_page_is_self_contained_and_text_stays_text(awkward_report):
    page = awkward_report.read_text(encoding="utf-8")
    assert re.findall(r"<script|<link|<img|src=|href=|url\(|@import", page) == []
    for expected in (
        "&lt;script&gt;",
        "東京",
        "şehir",
        "Predicted <bdi>はい",
        "Group target, groups of 3",
        "xgboost at its defaults",
        "185 more",
    ):
        assert expected in page
