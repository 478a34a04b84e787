"""What faulty batches and honest ones do to a model through `update`: python -m benchmarks.bad_batches"""

import copy
import itertools
import warnings
from collections import defaultdict
from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks import arena_tables
from catleaf import CatLeafClassifier, CatleafError, CatLeafRegressor
from catleaf.evaluate.report.text_table import markdown_table

TABLES = ["ames", "diamonds", "bank_customer_churn", "mlc_churn", "hpc_job_class"]
TRAINING_ROWS, SIZES, FRESH_ROWS = 1500, (15, 400), 1000
Fault = Callable[[pd.DataFrame], pd.DataFrame]


def of_label(change: Callable[[pd.Series], object]) -> Fault:
    return lambda rows: rows.assign(y=change(rows.y))


def faults(is_number: bool, pool: pd.DataFrame, first: str, second: str) -> dict[str, Fault]:
    """`first` and `second` are the columns of numbers that the model relies on most."""

    def drawn(among: pd.DataFrame) -> Fault:
        return lambda rows: among.sample(len(rows), replace=len(rows) > len(among), random_state=0).set_axis(rows.index)

    of_any = {
        "labels of other rows": of_label(lambda y: pool.y.sample(len(y), random_state=0).to_numpy()),
        "a column times 1,000": lambda rows: rows.assign(**{first: rows[first] * 1000}),
        "a column divided by 10": lambda rows: rows.assign(**{first: rows[first] / 10}),
        "a column of -999": lambda rows: rows.assign(**{first: -999}),
        "a column left empty": lambda rows: rows.assign(**{first: np.nan}),
        "two columns swapped": lambda rows: rows.assign(**{first: rows[second], second: rows[first]}),
    }
    if not is_number:
        rarest, commonest = pool.y.value_counts().index[[-1, 0]]
        return of_any | {
            "labels swapped": of_label(lambda y: (y + 1) % pool.y.nunique()),
            "the rarest outcome only": drawn(pool[pool.y == rarest]),
            "the commonest outcome only": drawn(pool[pool.y == commonest]),
            "a default for the label": of_label(lambda y: commonest),
        }
    return of_any | {
        "one label times 1,000": of_label(lambda y: y.mask(y.index == y.index[-1], y * 1000)),
        "one label times 10": of_label(lambda y: y.mask(y.index == y.index[-1], y * 10)),
        "labels in cents": of_label(lambda y: y * 100),
        "labels in thousands": of_label(lambda y: y / 1000),
        "labels times 2.2": of_label(lambda y: y * 2.2),
        "labels with their sign flipped": of_label(lambda y: -y),
        "labels of -999": of_label(lambda y: -999),
        "a default for the label": of_label(lambda y: 0),
    }


def places(rows: int) -> list[np.ndarray]:
    """All the rows, and a quarter of them: the first, the last, a middle one and every fourth row."""
    at = np.arange(rows) / rows
    return [at >= 0, at < 0.25, at >= 0.75, (at >= 0.4) & (at < 0.65), np.arange(rows) % 4 == 1]


def honest_changes(is_number: bool, pool: pd.DataFrame, first: str) -> dict[str, Fault]:
    if is_number:
        large = pool[first].median()
        changes = {
            "prices rise by 20%": of_label(lambda y: y * 1.2),
            "those of half the rows rise by 40%": lambda rows: rows.assign(
                y=rows.y * np.where(rows[first] > large, 1.4, 1)
            ),
        }
    else:
        commonest = pool.y.mode()[0]
        changes = {"the other outcomes' odds double": lambda rows: rows[(rows.y != commonest) | (rows.index % 2 == 0)]}
    return {"no change": lambda rows: rows} | changes


def loss(model, rows: pd.DataFrame) -> float:
    X = rows.drop(columns="y")
    if isinstance(model, CatLeafRegressor):
        return float(np.sqrt(np.mean((model.predict(X) - rows.y) ** 2)))
    return float(-np.log(model.predict_proba(X)[np.arange(len(X)), rows.y]).mean())


def updated(model, rows: pd.DataFrame, force: bool):
    return copy.copy(model).partial_fit(rows.drop(columns="y"), rows.y, force=force)


def fitted(name: str) -> tuple[CatLeafClassifier | CatLeafRegressor, pd.DataFrame, pd.DataFrame, list[str]]:
    """A model, the rows for batches, fresh rows, and the columns of numbers that it relies on most."""
    table = arena_tables.load(name)
    rows = table.X.drop(columns=table.id or []).assign(y=table.y).sample(frac=1, random_state=0, ignore_index=True)
    training, fresh = rows[:TRAINING_ROWS], rows[-FRESH_ROWS:]
    estimator = CatLeafRegressor if table.task == "regression" else CatLeafClassifier
    model = estimator(effort=1, split="random").fit(training.drop(columns="y"), training.y)
    numbers = [name for name in training.select_dtypes("number").columns.drop("y") if training[name].nunique() > 5]
    relied_on = model.explain(fresh.drop(columns="y"))[numbers].std().nlargest(2).index
    return model, rows[TRAINING_ROWS:-FRESH_ROWS], fresh, list(relied_on)


def bad_batches(model, pool: pd.DataFrame, fresh: pd.DataFrame, columns: list[str]):
    """Each batch's fault, and the loss on fresh rows over the old model's: checked, and forced if all rows have it."""
    old, kinds = loss(model, fresh), faults(isinstance(model, CatLeafRegressor), pool, *columns)
    for (kind, fault), size in itertools.product(kinds.items(), SIZES):
        for faulty in places(size):
            batch = pd.concat([pool[:size][~faulty], fault(pool[:size][faulty])]).sort_index()
            forced = _ratio(model, batch, True, fresh, old) if faulty.all() else 0
            yield kind, (_ratio(model, batch, False, fresh, old), forced)


def honest_batches(model, pool: pd.DataFrame, fresh: pd.DataFrame, columns: list[str]):
    """Each batch's change, whether it was learnt, and the loss on fresh rows with that change."""
    for kind, change in honest_changes(isinstance(model, CatLeafRegressor), pool, columns[0]).items():
        later = change(fresh)
        old = loss(model, later)
        for size, seed in itertools.product(SIZES, range(5)):
            ratio = _ratio(model, change(pool.sample(size, random_state=seed)), False, later, old)
            yield kind, ratio != 1, ratio


def _ratio(model, batch: pd.DataFrame, force: bool, fresh: pd.DataFrame, old: float) -> float:
    try:
        new = updated(model, batch, force)
    except CatleafError:  # no label is left
        return 1.0
    return 1.0 if new._model is model._model else loss(new, fresh) / old


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    bad, honest = defaultdict(list), defaultdict(list)
    for name in TABLES:
        given = fitted(name)
        for kind, ratios in bad_batches(*given):
            bad[kind].append(ratios)
        for kind, *result in honest_batches(*given):
            honest[kind].append(result)
    rows = [["fault", "batches", "over 5% worse", "worst", "forced"]]
    for kind, ratios in bad.items():
        over = int((np.array(ratios)[:, 0] > 1.05).sum())
        rows.append([kind, str(len(ratios)), str(over), *(f"{worst:,.3f}" for worst in np.max(ratios, axis=0))])
    print(markdown_table(rows), end="\n\n")
    rows = [["honest batch", "batches", "learnt", "mean", "worst"]]
    for kind, results in honest.items():
        learnt, ratios = np.transpose(results)
        rows.append([kind, str(len(learnt)), f"{learnt.sum():.0f}", f"{ratios.mean():.3f}", f"{ratios.max():.3f}"])
    print(markdown_table(rows))
