"""What an estimator tells of itself: validated figures, importances, reports and drift, in text and in HTML."""

import html
import json
import re
from functools import cache
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics import roc_auc_score

from catleaf import CatLeafClassifier, CatleafError, CatLeafRegressor, CatleafWarning, load, save
from catleaf.core.atomic import to_json
from tests.helpers import ROOT, churn_xy, outcomes_xy, payments
from tests.shops import shop

pytestmark = [pytest.mark.usefixtures("validating"), pytest.mark.xdist_group("notebook")]
QUICK = {"method": "none", "n_estimators": 10}
HOSTILE = '<img src=x onerror="alert(1)">&amp;'
(X, Y), (NEW_X, NEW_Y) = churn_xy(400), churn_xy(300, seed=1)


@cache
def fitted():
    return CatLeafClassifier(**QUICK).fit(X, Y)


def tags(markup):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(markup)
    return found


def test_the_figures_the_saved_record_and_the_report_are_those_of_the_command_line(cli):
    X.assign(Churn=Y).to_parquet("rows.parquet")
    printed = cli("fit", "rows.parquet", "--target", "Churn", "--effort", 1, "--json", "--report", "r.html", "-o", "a")
    model = CatLeafClassifier(effort=1).fit(X, Y)
    assert json.loads(to_json(dict(model.validation_))) == json.loads(printed.out) | {"baselines": {}}
    save(model, "b")
    theirs, ours = (cli("inspect", name).out.partition("How good it was")[2] for name in "ab")
    assert f"validated: AUC {model.validation_['auc']:.4f}" in ours
    assert ours == theirs
    assert load("b").validation_ == model.validation_
    report = model.report()
    assert report == load("a").validation_
    assert json.loads(to_json(dict(report))) == json.loads(printed.out)
    report.write_html("ours.html")
    assert Path("ours.html").read_text() == Path("r.html").read_text() == report.html() == load("b").report(X, Y).html()


def test_the_validated_figure_finds_no_skill_in_noise():
    random = np.random.RandomState(0)
    model = CatLeafClassifier(**QUICK).fit(random.rand(300, 10), random.randint(2, size=300))
    assert model.validation_["auc_low"] < 0.5 < 0.8 < model.validation_["train_auc"]
    assert "do not show the model to be better than chance" in str(model.validation_)


@pytest.mark.parametrize("rows", [40, 400])
@pytest.mark.parametrize("options", [QUICK, {"method": "leaf", "n_estimators": 10}, {"effort": 1}], ids=str)
def test_importances_follow_the_columns_and_are_saved(tmp_path, options, rows):
    random = np.random.RandomState(0)
    table = pd.DataFrame({"same": 1, "noise": random.rand(rows), "dropped": 0.5, "signal": random.rand(rows)})
    y = table.signal + random.randn(rows) / 10
    model = CatLeafRegressor(**options, drop=["dropped"], validate=False).fit(table, y)
    shares = model.feature_importances_
    assert shares.sum() == pytest.approx(1)
    assert shares[0] == shares[2] == 0 <= shares[1] < 0.3
    save(model, tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").feature_importances_, shares)


def test_importances_select_columns():
    selector = SelectFromModel(CatLeafClassifier(**QUICK), threshold=-np.inf, max_features=2)
    y = (X.plan == "basic") | (X.months < 15)
    assert selector.fit(X, y).get_feature_names_out().tolist() == ["plan", "months"]
    assert selector.transform(X).shape == (len(X), 2)
    assert not hasattr(CatLeafClassifier(), "feature_importances_")


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("tests/saved/*/*.catleaf")), ids=lambda path: path.parent.name + path.stem
)
def test_older_files_show_what_they_know(path):
    model = load(path)
    assert "Quality" in model._repr_html_()
    if model._model.profile:
        assert model.feature_importances_.shape == model.feature_names_in_.shape
        assert model.feature_importances_.sum() == pytest.approx(1)
    else:
        assert not hasattr(model, "feature_importances_")


def test_a_report_on_new_rows_measures_only_those_not_learnt():
    model, weight = fitted(), 1 + np.arange(len(NEW_X)) % 3
    chances = model.predict_proba(NEW_X)[:, 1]
    report = model.report(NEW_X.iloc[:, ::-1].assign(Churn="?"), NEW_Y.to_numpy())
    assert report["auc"] == pytest.approx(roc_auc_score(NEW_Y, chances))
    assert "Trained on 400 rows" in report.html()
    assert "Judged on 300 new labelled rows" in report.html()
    assert "found nothing" not in report.html()
    with pytest.warns(CatleafWarning, match="trained on 100 of the 400 rows"):
        mixed = model.report(pd.concat([X[:100], NEW_X]), pd.concat([Y[:100], NEW_Y]), np.append(np.ones(100), weight))
    assert mixed["auc"] == pytest.approx(roc_auc_score(NEW_Y, chances, sample_weight=weight))
    for learnt in (X[:200], Y[:200]), (X, Y, 1 + np.arange(len(X)) % 3):
        with pytest.raises(CatleafError, match="no row is left"):
            model.report(*learnt)


@pytest.mark.parametrize(("estimator", "target"), [(CatLeafClassifier, "queue"), (CatLeafRegressor, "price")])
def test_a_loaded_model_of_each_task_has_both_reports(tmp_path, estimator, target):
    (X, y), new = outcomes_xy(target, 200), outcomes_xy(target, 100, seed=1)
    model = estimator(**QUICK).fit(X, y)
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.report(X, y)["auc"] == model.validation_["auc"]
    assert loaded.report(*new)["rows"] == 100


@pytest.mark.filterwarnings("ignore::catleaf.CatleafWarning")
def test_a_loaded_model_knows_the_column_that_it_was_allowed(tmp_path):
    table = X.assign(refund=X.months.where(Y == "Yes") * 1.5)
    save(CatLeafClassifier(**QUICK, allow="refund", validate=False).fit(table, Y), tmp_path / "model")
    report = load(tmp_path / "model").report(table, Y)
    assert report["auc"] > 0.95
    assert "kept by the argument allow, though it looks like a leak: 'refund'" in str(report)


@pytest.mark.filterwarnings("ignore::catleaf.CatleafWarning")
def test_a_summary_names_arguments_and_not_flags():
    log = payments(500).rename(columns={"at": "--minutes"})
    y = log.pop("fraud")
    said = str(
        CatLeafClassifier(**QUICK, id="id", time="--minutes", split="time", max_rows=400).fit(log, y).validation_
    )
    assert "the argument label_delay says" in said
    assert "the argument max_rows limited" in said
    assert said.count("--") == said.count("by '--minutes'") == 1


@pytest.mark.filterwarnings("ignore::catleaf.CatleafWarning")
def test_a_log_is_validated_on_later_rows_and_its_history_counts_for_its_columns():
    log = payments(900)
    y, roles = log.pop("fraud"), {"id": "id", "time": "at", "entity": ["shop"], "label_delay": "1d"}
    model = CatLeafClassifier(**QUICK, **roles).fit(log[:700], y[:700])
    assert "later rows by 'at'" in str(model.validation_)
    assert dict(zip(log, model.feature_importances_, strict=True))["shop"] > 0.2
    assert model.report(log[700:], y[700:])["rows"] == 200
    assert "before it was updated" in str(model.partial_fit(log[700:], y[700:], force=True).validation_)


def test_related_tables_count_for_their_key_and_events_need_no_rows():
    rule = {"events": "orders", "entity": "customer_id", "outcome": "none", "horizon": "30d"}
    model = CatLeafClassifier(**QUICK, related=shop(60), **rule).fit()
    assert dict(zip(model.feature_names_in_, model.feature_importances_, strict=True))["customer_id"] > 0.7
    assert model.report()["auc"] == model.validation_["auc"]


def test_drift_prints_a_few_lines():
    spoilt = NEW_X.assign(spend=NEW_X.spend * 100, months=-NEW_X.months, plan="gold", store=None)
    for rows, verdict in (NEW_X, "No drift was found"), (spoilt, "Drift was found in 4 columns"), (NEW_X[:0], "There"):
        drift = fitted().drift(rows)
        assert str(drift) == repr(drift)
        assert str(drift).startswith(verdict)
        assert len(str(drift).splitlines()) <= 12
        assert verdict in drift._repr_html_()
    assert re.search(r"and \d more, in .findings$", str(fitted().drift(spoilt)))


@pytest.mark.filterwarnings("ignore::catleaf.CatleafWarning")
def test_html_keeps_users_text_as_text_and_leaves_the_notebooks_styles_alone():
    old, new = (rows.rename(columns={"plan": HOSTILE}).replace("basic", HOSTILE) for rows in (X, NEW_X))
    model = CatLeafClassifier(**QUICK).fit(old, Y.rename(HOSTILE + "y"))
    report = model.report(new, NEW_Y)
    for card in model._card(), model.drift(new.assign(**{HOSTILE: HOSTILE}))._repr_html_(), report._repr_html_():
        assert HOSTILE in html.unescape(html.unescape(card) if "iframe" in card else card)
        assert {tag for tag, _ in tags(card)}.isdisjoint({"img", "style", "script", "link"})
    assert dict(tags(report._repr_html_()))["iframe"]["srcdoc"] == report.html()
    assert "img" not in dict(tags(report.html() + model._repr_html_()))


def test_scikit_learns_diagram_and_repr_stay():
    model = fitted()
    auc, card = model.validation_["auc"], model._card()
    assert repr(model) == "CatLeafClassifier(method='none', n_estimators=10)"
    for shown in model._repr_html_(), model._repr_mimebundle_()["text/html"]:
        assert "sk-container" in shown
        assert shown.endswith(card)
    assert f"AUC {auc:.3f}" in card
    assert "Quality" not in CatLeafClassifier()._repr_html_()
    with config_context(display="text"):
        assert not hasattr(model, "_repr_html_")
        assert model._repr_mimebundle_() == {"text/plain": repr(model)}
