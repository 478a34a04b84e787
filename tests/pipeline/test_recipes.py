"""The published figures, and the targets on real tables, through our own components."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.model_selection import StratifiedKFold

from catleaf.core.settings.sections import Boosting, ReadOptions, Train
from catleaf.evaluate.audit.checks import audit
from catleaf.features.encoder import Inputs
from catleaf.features.encoding import encode
from catleaf.model.fit import fit_blend
from catleaf.model.prepare import prepare
from catleaf.tables.read import load_table
from catleaf.tasks.auc import auc
from catleaf.tasks.binary import BINARY
from catleaf.trees.grow import boost, grow_tree
from catleaf.validation.split import random_split
from tests.helpers import fitted, packaged, repository_settings

pytestmark = pytest.mark.filterwarnings("ignore::catleaf.CatleafWarning")


@pytest.fixture(scope="module")
def adult():
    return packaged(repository_settings())


@pytest.fixture(scope="module")
def classic(adult):
    """The write-up's rows: pandas of the time read the last blank line as a row of missing values and label 0."""
    labels = pa.array([*adult.column("income").to_pylist(), "<=50K"])
    rows = np.arange(len(adult) + 1)
    cells = (
        adult.cells.take(pa.array(rows, mask=rows == len(adult))).drop_columns("income").append_column("income", labels)
    )
    _, examples, _ = prepare(
        replace(adult, cells=cells, records=rows), repository_settings(prepare={"factorize": "all"})
    )
    return [examples.take(part) for part in random_split(len(examples), 0.2, 0)]


def matrix(examples):
    return np.array(examples.rows.columns, np.float32).T


def test_published_tree(classic):
    X, y, weight = matrix(classic[0]), classic[0].y, classic[0].weight
    scores = [
        auc(y[held], grow_tree(X[fit], y[fit], weight[fit], Train(max_depth=8, seed=0), BINARY).score(X[held]))
        for fit, held in StratifiedKFold(5).split(X, y)
    ]
    assert np.mean(scores) == pytest.approx(0.8821, abs=0.0005)


def test_published_leaves_into_logistic_regression(classic):
    training, held = classic
    settings = repository_settings(
        gb={"engine": "sklearn", "max_leaves": 5, "colsample": 1}, train={"C": 1, "shrink_to": "zero"}
    )
    encoding = encode(training, settings, with_folds=False)
    score = fit_blend(training, encoding, settings).score(
        Inputs(encoding.encoder, encoding.encoder.transform(held.rows))
    )
    assert auc(held.y, score) == pytest.approx(0.9131, abs=0.0005)


def test_published_xgboost(classic):
    training, held = classic
    gb = Boosting(
        n_estimators=20,
        max_leaves=None,
        max_depth=6,
        learning_rate=0.3,
        colsample=1,
        objective="squared",
        tree_method="exact",
    )
    assert auc(
        held.y, boost(matrix(training), training.y, training.weight, gb, BINARY).score(matrix(held))
    ) == pytest.approx(0.9137, abs=0.0005)


@pytest.mark.parametrize("trees", [100, 200, 500])
def test_leaves_never_fall_far_below_their_own_trees(adult, trees):
    model, _, _, held = fitted(adult, repository_settings(gb={"n_estimators": trees}))
    ours = auc(held.y, model.predictions(held.rows))
    assert ours >= auc(held.y, model.encoder.trees.score(model.encoder.transform(held.rows))) - 0.001
    assert ours >= 0.924


@pytest.mark.parametrize(("scheme", "low", "high", "leaks"), [("guarded", 0.92, 1, []), ("loo", 0, 0.85, ["encoding"])])
def test_statistics_on_adult_collapse_only_when_unguarded(adult, scheme, low, high, leaks):
    settings = repository_settings(encode={"method": "loo"}, loo={"scheme": scheme}, train={"model": "xgboost"})
    model, training, encoding, held = fitted(adult, settings)
    assert low <= auc(held.y, model.predictions(held.rows)) <= high
    assert [finding.check for finding in audit(model.preparation, training, encoding, held, settings)] == leaks


@pytest.mark.parametrize(
    ("scheme", "on_training", "on_test"), [("guarded", 0.8530, 0.79665), ("greedy", 0.9832, 0.7488)]
)
def test_published_group_recipe(public_data, scheme, on_training, on_test):
    settings = repository_settings(dataset="titanic_kaggle", encode={"method": "loo"}, loo={"scheme": scheme})
    known, new = (load_table(public_data / f"titanic/{part}.csv", ReadOptions()) for part in ("train", "test"))
    model, training, encoding, _ = fitted(known, settings, unlabelled=new, split=False)
    groups = model.preparation.preparer.groups
    assert (len(groups), groups.sizes.max()) == (887, 11)
    assert np.bincount(encoding.training.matrix[:, 0].astype(int)).tolist() == [0, 515, 214, 69, 44, 10, 18, 21]
    seen = model.blend.score(encoding.inputs) > 0.5
    assert np.mean(seen == training.y) == pytest.approx(on_training, abs=0.0001)
    truth = pd.read_csv(public_data / "titanic/test_labels.csv").Survived
    assert np.mean((model.predictions(model.rows(new)) > 0.5) == truth) == pytest.approx(on_test, abs=0.0001)


def test_the_packaged_passenger_list_has_the_same_groups_and_the_same_leak():
    def run(scheme):
        settings = repository_settings(dataset="titanic", encode={"method": "loo"}, loo={"scheme": scheme})
        return fitted(packaged(settings), settings)[0]

    guarded, greedy = run("guarded"), run("greedy")
    assert len(guarded.preparation.preparer.groups) == 887
    assert guarded.train_auc < 0.93 < 0.99 < greedy.train_auc
