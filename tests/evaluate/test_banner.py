"""The top of the report, from `catleaf fit` and from the pipeline."""

import html
import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from catleaf.evaluate.verdict import standing, verdict
from catleaf.tasks.binary import BINARY

QUICK = {"encode": {"method": "leaf"}, "gb": {"n_estimators": 5, "max_leaves": 4}, "cv": {"folds": 2}}


@dataclass
class Page:
    level: str
    # The words above the baselines.
    top: str
    warnings: list[str]


def orders(rows=900):
    random = np.random.RandomState(0)
    frame = pd.DataFrame(random.randn(rows, 3).round(2), columns=["a", "b", "c"])
    return frame.assign(y=1 * (frame.a + frame.b + random.logistic(size=rows) > 0))


@pytest.fixture(params=["fit", "pipeline"])
def report(request, cli, stages):
    def run(frame, data=None, **sections):
        Path("data/input").mkdir(parents=True)
        frame.to_csv("data/input/t.csv", index=False)
        datasets = {"d": {"train": "data/input/t.csv", "target": "y", **(data or {})}}
        Path("params.yaml").write_text(json.dumps({"dataset": "d", "datasets": datasets, **QUICK, **sections}))
        if request.param == "fit":
            said = cli("fit", "data/input/t.csv", "--config", "params.yaml", "-o", "m", "--report", "data/report.html")
        else:
            said = stages("download", "prepare", "encode", "train", "baselines", "evaluate", "report")
        page = html.unescape(Path("data/report.html").read_text(encoding="utf-8"))
        top = page[page.index("<body>") : page.index("Beside the baselines")]
        return Page(re.search(r'class="verdict (\w+)', top)[1], top, re.findall("^warning: (.*)", said.err, re.M))

    return run


def test_a_sound_model_is_green_and_says_how_rows_were_held_out(report):
    page = report(orders(), split={"by": "stratified"}, encode={"method": "none"}, train={"model": "logistic"}, gb={})
    assert "at random within each outcome, as split.by asks" in page.top and "audit found nothing" in page.top
    assert (page.level, page.warnings) == ("clear", [])


@pytest.mark.parametrize(("report", "count"), [("fit", 120), ("pipeline", 80)], indirect=["report"])
def test_a_random_split_of_repeated_customers_is_red(report, count):
    random = np.random.RandomState(0)
    customers = pd.DataFrame({"customer_id": [f"c{n}" for n in range(count)], "age": random.rand(count).round(3)})
    frame = customers.assign(y=random.randint(2, size=count)).sample(1200, replace=True, random_state=0)
    page = report(frame.assign(spend=random.rand(1200).round(3)), split={"by": "random"})
    assert page.level == "alarm"
    assert page.top.index("Do not trust") < page.top.index("puts rows of one value on both sides")
    assert "Rows were held out at random, as split.by asks" in page.top and "is off" not in page.top


@pytest.mark.parametrize(
    ("report", "audit", "said"),
    [
        ("fit", {}, ["Left out 'refund'"]),
        ("fit", {"allow": ["refund"]}, ["Allowed 'refund'", "Exempt from"]),
        ("pipeline", {"allow": ["refund"]}, ["Allowed 'refund'", "AUC without 'refund'", "Exempt from"]),
        ("pipeline", {"on_leak": "warn"}, ["Do not trust", "'refund'"]),
        ("fit", {"on_leak": "ignore"}, ["not run, as audit.on_leak is ignore"]),
    ],
    indirect=["report"],
)
def test_a_leak_is_never_green_whatever_is_done_about_it(report, audit, said):
    frame = orders()
    page = report(frame.assign(refund=np.where(frame.y & (frame.index % 3 > 0), frame.index % 50, np.nan)), audit=audit)
    assert page.level != "clear" and "found nothing" not in page.top
    assert [words for words in said if words not in page.top] == []


def test_every_warning_of_every_step_is_on_the_page_once(report):
    frame = orders(400).assign(shop=lambda frame: "s" + (frame.index % 30).astype(str), y=lambda frame: frame.y.drop(7))
    changes = {
        "encode": {"method": "loo"},
        "loo": {"scheme": "greedy"},
        "train": {"model": "xgboost", "threshold": "precision:1"},
    }
    page = report(frame, **changes, gb={"n_estimators": 1, "max_leaves": 2})
    for words in "with no label", "greedy scheme", "No threshold reaches":
        assert any(words in said for said in page.warnings)
    assert [said for said in page.warnings if page.top.count(said.removeprefix("Possible leak. ")) != 1] == []


@pytest.mark.parametrize("report", ["fit"], indirect=True)
def test_a_model_that_a_baseline_beats_is_red(report):
    page = report(orders(), gb={"n_estimators": 1, "max_leaves": 2})
    assert page.level == "alarm" and "(logistic regression alone) is better" in page.top


@pytest.mark.parametrize(
    ("auc", "loss", "place"),
    [(0.7, 0.6, "ahead"), (0.79, 0.49, "level"), (0.81, 0.5, "behind"), (0.83, 0.5, "beaten"), (0.79, 0.4, "beaten")],
)
def test_the_model_stands_by_its_auc_unless_its_probabilities_are_clearly_worse(auc, loss, place):
    figures = {"auc": 0.8, "auc_low": 0.78, "auc_high": 0.82, "log_loss": 0.4, "constant_log_loss": 0.5}
    figures |= {"log_loss": 0.5, "log_loss_low": 0.48, "log_loss_high": 0.52}
    figures["baselines"] = {"tree": {"auc": 0.6, "log_loss": 0.9}, "logistic": {"auc": auc, "log_loss": loss}}
    assert standing(BINARY, figures) == place
    assert "shares alone are better" in verdict(BINARY, figures | {"log_loss": 0.55}, False)
