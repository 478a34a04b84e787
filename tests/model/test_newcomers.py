"""Under a mixed split, one model serves known entities and new ones."""

import json
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pyarrow as pa
import pytest
import xgboost

from catleaf.inference.export import xgboost_json
from catleaf.inference.export.check import TOLERANCE, differences, own_answers
from catleaf.inference.export.formats import DIALECTS, Exported, Request
from catleaf.inference.export.postgres_server import private_server, programs
from catleaf.inference.predictor import Compiled
from catleaf.model.fitted import Model
from catleaf.model.preparation import labelled_examples, labelled_rows
from catleaf.model.update import Update
from catleaf.tables.frames import as_table
from tests.helpers import fitted, settings_for

pytestmark = [pytest.mark.xdist_group("newcomers"), pytest.mark.filterwarnings("ignore:.*scored as unseen")]
KNOWN = 80
# Each is a task, a method, and whether the IDs are whole numbers.
FORMS = [
    ("binary", "leaf", False),
    ("multiclass", "leaf", True),
    ("regression", "leaf", True),
    ("binary", "auto", True),
    ("regression", "auto", False),
]


def visits(task, numbered, rows, new=False, seed=0):
    """Each customer has an effect of their own, and a height that tells them from others and says nothing."""
    effect, height = np.random.RandomState(0).normal(size=(2, 2000))
    random = np.random.RandomState(seed + 1)
    who = random.randint(KNOWN, 2000, rows) if new else random.randint(KNOWN, size=rows)
    x = random.normal(size=rows).round(2)
    y = 1.5 * effect[who] + 1.2 * x + random.logistic(size=rows) / 2
    y = {"binary": y > 0, "multiclass": np.array(list("abc"))[np.digitize(y, [-1, 1])], "regression": y}[task]
    ids = who * 7919 % 10007
    customer = ids if numbered else [f"c{number}" for number in ids]
    return pd.DataFrame({"customer": customer, "height": height[who].round(2), "x": x, "y": y})


@cache
def model_of(task, method, numbered, by="auto", learner=None):
    sections = {"encode": {"method": method}, "train": {"model": learner, "n_estimators": 10}, "auto": {"effort": 1}}
    settings = settings_for({"entity": ["customer"]}, split={"by": by}, gb={"n_estimators": 40}, **sections)
    return fitted(visits(task, numbered, 1000), settings, split=False)[0]


def both_kinds(task, numbered, rows=60):
    frame = pd.concat([visits(task, numbered, rows, new, 1) for new in (False, True)], ignore_index=True)
    return frame.assign(customer=frame.customer.mask(frame.index == 0))


def scored(model, frame):
    return model.scored(labelled_examples(model.preparation, as_table(frame)))


@pytest.mark.parametrize(("task", "method", "numbered"), FORMS)
def test_each_kind_is_served_as_well_as_by_a_model_fitted_for_it_alone(task, method, numbered):
    both, random, group = (model_of(task, method, numbered, *by) for by in ([], ["random"], ["group"]))
    known, new = (visits(task, numbered, 3000, new, 1) for new in (False, True))
    assert both.preparation.validation.by == "mixed"
    assert scored(both, known).loss == pytest.approx(scored(random, known).loss, rel=1e-3)
    theirs = scored(both, new)
    constant = np.broadcast_to(theirs.y.mean() if task == "regression" else both.base_rate, theirs.prediction.shape)
    assert theirs.loss < both.task.loss(theirs.y, constant, theirs.weights)
    assert theirs.loss < 1.02 * scored(group, new).loss
    # The automatic model's statistics and ridge already shrink toward the mean. Trees on raw codes do not.
    assert method == "auto" or theirs.loss < 0.97 * scored(random, new).loss


@pytest.mark.parametrize(("task", "numbered"), [("binary", True), ("regression", False)])
def test_an_entity_that_is_held_out_whole_gets_no_statistic(task, numbered):
    model = model_of(task, "auto", numbered, "group")
    assert not model.encoder.statistics.keys
    assert scored(model, visits(task, numbered, 1000, seed=1)).auc.value > 0.65


@pytest.mark.parametrize(("method", "numbered"), [("leaf", True), ("auto", False)])
def test_prediction_intervals_cover_both_kinds(method, numbered):
    for new in False, True:
        rows = scored(model_of("regression", method, numbered), visits("regression", numbered, 3000, new, 1))
        assert 0.85 < np.mean((rows.interval[:, 0] <= rows.y) & (rows.y <= rows.interval[:, 1])) < 0.95


@pytest.mark.parametrize(("task", "method", "numbered"), FORMS)
def test_every_route_tells_the_two_apart(task, method, numbered, tmp_path):
    model, frame = model_of(task, method, numbered), both_kinds(task, numbered)
    rows = model.rows(as_table(frame))
    expected = model.predictions(rows)
    apart = [model.predictions(rows.take(part)) for part in (slice(1), slice(1, 60), slice(60, None))]
    np.testing.assert_array_equal(np.concatenate(apart), expected)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(Model.load(tmp_path / "model").predictions(rows), expected)
    np.testing.assert_array_equal(Compiled(model).predictions(rows), expected)

    shares = model.contributions(rows)
    assert np.ptp(shares[..., -1], axis=0).max() < 1e-5
    total = shares.sum(axis=-1)
    np.testing.assert_allclose(total if task == "regression" else model.task.predictions(total), expected, atol=1e-4)


@pytest.mark.parametrize(("method", "numbered"), [("leaf", True), ("auto", False)])
def test_onnx_has_both_blends_and_both_widths(cli, method, numbered):
    model, frame = model_of("regression", method, numbered), both_kinds("regression", numbered)[1:]
    model.save("model")
    cli("export", "model", "--format", "onnx", "--interval", 0.8, "-o", "out")
    session = onnxruntime.InferenceSession("out/model.onnx")
    inputs = {given.name: frame[given.name].to_numpy()[:, None] for given in session.get_inputs()}
    rows = model.rows(as_table(frame))
    expected = np.column_stack([model.predictions(rows), model.intervals(rows, 0.8)])
    np.testing.assert_allclose(np.column_stack(session.run(None, inputs)), expected, atol=1e-4)


@pytest.mark.parametrize(("task", "method", "numbered"), FORMS[1::3])
def test_sql_has_both_blends_and_both_widths(task, method, numbered):
    model, frame = model_of(task, method, numbered), both_kinds(task, numbered)
    assert model.blend.newcomers
    interval, rows = 0.8 if task == "regression" else None, pa.table(frame.drop(columns="y"))
    with ExitStack() as stack:
        server = (folder := programs()) and stack.enter_context(private_server(folder))
        for dialect in DIALECTS if server else ["duckdb"]:
            theirs = Exported.of(model, Request("sql", dialect, interval=interval)).scorer(server)(rows)
            assert differences(model, own_answers(model, rows, interval), theirs).max() <= TOLERANCE


@pytest.mark.parametrize(("task", "method", "numbered"), FORMS[:3])
def test_the_leaf_method_is_still_one_xgboost_model(task, method, numbered, tmp_path):
    model, frame = model_of(task, method, numbered), both_kinds(task, numbered)
    xgboost_json.export(model, tmp_path / "model.json", tmp_path / "features.json")

    def prepared(feature):
        cells = frame[feature["column"]]
        if feature["kind"] == "number":
            return cells
        keys = cells.astype("Int64").astype(str) if numbered else cells
        codes = keys.map({level: code for code, level in enumerate(feature["levels"])}).fillna(feature["unseen"])
        return codes.mask(cells.isna(), feature["missing"])

    features = np.column_stack(list(map(prepared, json.loads(Path(tmp_path, "features.json").read_text())["features"])))
    theirs = xgboost.Booster(model_file=tmp_path / "model.json").inplace_predict(features)
    np.testing.assert_allclose(theirs, model.predictions(model.rows(as_table(frame))), atol=1e-5)


def test_a_learner_that_was_asked_for_serves_both():
    model = model_of("binary", "leaf", False, learner="forest")
    assert model.blend.newcomers.link == model.blend.link == "identity"
    assert model.blend.summary.count("forest") == 2
    assert scored(model, visits("binary", False, 1000, True)).auc.value > 0.6


def updated(model, frame):
    return Update.of(model, *labelled_rows(model.preparation.labels, as_table(frame), None)).applied(0.1)


def test_an_update_moves_the_trees_that_score_its_rows():
    model = model_of("binary", "leaf", False)
    known, new = (visits("binary", False, 300, new, 2).assign(y=np.arange(300) > 10) for new in (False, True))
    for learnt, other in (known, new), (new, known):
        after = updated(model, learnt)
        assert scored(after, learnt).prediction.mean() > scored(model, learnt).prediction.mean() + 0.05
        np.testing.assert_array_equal(scored(after, other).prediction, scored(model, other).prediction)


def test_an_entity_is_known_once_an_update_has_given_it_a_statistic():
    model, new = model_of("regression", "auto", False), visits("regression", False, 4000, True, 2)
    later = new[new.duplicated("customer")]
    after = updated(model, new.drop(later.index))
    marked = [each.encoder.newcomer.transform(each.rows(as_table(later)))[0].mean() for each in (model, after)]
    assert marked == [1, 0]
    assert scored(after, later).loss < scored(model, later).loss
