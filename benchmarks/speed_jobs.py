"""Both sides of each job in benchmarks/speed.py. A function prepares its inputs and returns what is timed."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import xgboost
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder

from benchmarks import tables
from benchmarks.clicks import named
from catleaf import CatLeafClassifier, GroupLinker, TargetStatsEncoder, read_table
from catleaf.core.settings.params import settings_for_fit
from catleaf.features.encoder import Encoded
from catleaf.features.encoding import ValidationFold, encode
from catleaf.learners.solvers.leaf_weights import fit_leaf_weights, loss_on_leaves
from catleaf.learners.solvers.newton import Problem
from catleaf.model.fit import fit_model
from catleaf.model.fitted import Model
from catleaf.model.prepare import prepare
from catleaf.prepare.store import read_examples, write_examples
from catleaf.tables.frames import as_table
from catleaf.tasks.binary import BINARY
from catleaf.trees.grow import boost
from catleaf.validation.split import validation_folds

LEAF = settings_for_fit(
    None,
    {"target": "y"},
    {"encode": {"method": "leaf"}, "gb": {"n_estimators": 200}, "split": {"by": "random"}},
    "the benchmark",
)


def fit_flights(folder: Path) -> None:
    table = tables.flights()
    preparation, examples, _ = prepare(as_table(table.X.assign(y=table.y).iloc[table.splits[0][0]]), LEAF)
    encoding = encode(examples, LEAF)
    model = fit_model(preparation, examples, encoding, LEAF)
    model.save(folder / "flights.catleaf")
    write_examples(examples, folder / "flights.parquet")


def _flights(folder: Path, scale: float):
    """At another scale the rows repeat, or are drawn at random."""
    examples, model = read_examples(folder / "flights.parquet"), Model.load(folder / "flights.catleaf")
    order = np.arange(len(examples) * max(1, scale), dtype=int) % len(examples)
    if scale < 1:
        order = np.sort(np.random.RandomState(0).permutation(order)[: round(scale * len(order))])
    examples = examples.take(order)
    return model, examples, model.encoder.transform(examples.rows)


def _objective(z: np.ndarray, y: np.ndarray, coefficients: np.ndarray) -> float:
    return float((np.logaddexp(0, z) - y * z).sum() + np.square(coefficients).sum() / 2)


def _one_hot(booster: xgboost.Booster, matrix: np.ndarray):
    return OneHotEncoder().fit_transform(booster.predict(xgboost.DMatrix(matrix), pred_leaf=True))


def our_weights(folder: Path, scale: float, tolerance: float):
    model, examples, matrix = _flights(folder, scale)
    trees = model.encoder.trees

    def job():
        loss = loss_on_leaves(BINARY, trees, Encoded(matrix, trees.leaves(matrix), examples.y, examples.weight))
        centre = np.append(np.zeros(trees.leaf_counts.sum()), BINARY.constant_score(examples.base_rate))
        problem = Problem(loss, centre, indicators=True)
        b = problem.solve(1.0, tolerance=tolerance)
        return lambda: _objective(trees.with_leaf_values(b[:-1], b[-1]).score(matrix), examples.y, b[:-1])

    return job


def their_weights(folder: Path, solver: str, iterations: int):
    model, examples, matrix = _flights(folder, 1)
    warnings.simplefilter("ignore")

    def job():
        X = _one_hot(model.encoder.trees.booster, matrix)
        fitted = LogisticRegression(solver=solver, max_iter=iterations, tol=1e-12, random_state=0).fit(X, examples.y)
        return lambda: _objective(fitted.decision_function(X), examples.y, fitted.coef_)

    return job


def our_penalty(folder: Path, scale: float):
    """An honest choice needs trees that have not seen the validation rows, so growing those is part of the job."""
    model, examples, matrix = _flights(folder, scale)

    def encoded(trees, rows):
        return Encoded(matrix[rows], trees.leaves(matrix[rows]), examples.y[rows], examples.weight[rows])

    def job():
        folds = []
        for fit, valid in validation_folds(examples, 0):
            trees = boost(matrix[fit], examples.y[fit], examples.weight[fit], LEAF.gb, BINARY)
            folds.append(ValidationFold(encoded(trees, fit), encoded(trees, valid), trees))
        fit_leaf_weights(BINARY, model.encoder.trees, encoded(model.encoder.trees, slice(None)), folds, LEAF.train)

    return job


def their_penalty(folder: Path):
    model, examples, matrix = _flights(folder, 1)
    warnings.simplefilter("ignore")
    search = LogisticRegressionCV(scoring="neg_log_loss")
    return lambda: search.fit(_one_hot(model.encoder.trees.booster, matrix), examples.y).C_


def target_statistics(side: str, scale: float):
    import category_encoders

    random, rows = np.random.RandomState(0), round(2_000_000 * scale)
    levels = [100, 10_000, round(100_000 * scale), round(1_000_000 * scale)]
    X = pa.table({f"key{at}": named("k", random.randint(count, size=rows)) for at, count in enumerate(levels)})
    X, y = X.to_pandas(), (random.rand(rows) < 0.3).astype(int)
    encoder = {
        "catleaf": TargetStatsEncoder,
        "category_encoders": category_encoders.LeaveOneOutEncoder,
        "scikit-learn": TargetEncoder,
    }[side]
    return lambda: encoder().fit_transform(X, y)


def linking(side: str, scale: float, text: bool):
    """A tenth of the rows, scattered among the others, form one chain."""
    random, rows = np.random.RandomState(0), round(10_000_000 * scale)
    keys = random.randint(2 * rows, size=(2, rows))
    chain = np.arange(rows // 10)
    keys[:, random.permutation(rows)[: len(chain)]] = 2 * rows + np.array([chain // 2, (chain + 1) // 2])
    X = pa.table([named("k", key) if text else key for key in keys], ["card", "phone"]).to_pandas()

    def link():
        labels = GroupLinker().fit(X).labels_
        assert np.bincount(labels).max() == len(chain)

    return link if side == "catleaf" else lambda: [pd.factorize(X[name]) for name in X]


def batch_scoring(side: str, folder: Path, scale: float):
    model, examples, matrix = _flights(folder, scale)
    booster = model.blend.trees.ensembles[0].booster
    return (lambda: model.predictions(examples.rows)) if side == "catleaf" else lambda: booster.inplace_predict(matrix)


def one_row(side: str, calls: int):
    """Each call gets another row of Adult, as a data frame."""
    table = tables.adult()
    model = CatLeafClassifier("leaf").fit(table.X, table.y)
    if side != "catleaf":
        codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
        columns = ColumnTransformer([("codes", codes, table.categories)], remainder="passthrough")
        trees = xgboost.XGBClassifier(n_estimators=100, max_leaves=12, max_depth=0, grow_policy="lossguide")
        leaves = FunctionTransformer(trees.fit(columns.fit_transform(table.X), table.y).apply)
        steps = columns, leaves, OneHotEncoder(handle_unknown="ignore"), LogisticRegression(solver="liblinear")
        model = make_pipeline(*steps).fit(table.X, table.y)
    rows = [table.X.iloc[[at]] for at in range(calls)]
    return lambda: [model.predict_proba(row) for row in rows]


def reading(side: str, path: Path):
    return (lambda: read_table(path)) if side == "catleaf" else lambda: pa.csv.read_csv(path)


def automatic_model(rows: int, columns: int):
    """Half numbers and half categories of 3 to 3,000 levels, ever weaker, with a product and a cross among them."""
    random, pairs = np.random.RandomState(0), columns // 2
    numbers, sizes = random.randn(pairs, rows), np.resize([3, 10, 30, 300, 3000], pairs)
    codes = [random.randint(size, size=rows) for size in sizes]
    effects = [np.sin(number) + random.randn(3000)[code] for number, code in zip(numbers, codes, strict=True)]
    score = effects / np.arange(1, pairs + 1)[:, None]
    score = score.sum(axis=0) + numbers[0] * numbers[1] + random.randn(10, 30)[codes[1], codes[2]]
    X = (
        pd.DataFrame(numbers.T)
        .add_prefix("x")
        .assign(**{f"c{at}": named("v", column) for at, column in enumerate(codes)})
    )
    y = score + random.logistic(size=rows) > 0
    CatLeafClassifier(split="random").fit(X.iloc[:600, [0, -1]], y[:600])  # imports are no part of the growth
    return lambda: CatLeafClassifier(split="random").fit(X, y) and None
