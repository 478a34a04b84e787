"""How often the 95% interval holds the true AUC, by simulation: python -m benchmarks.coverage [scores] [fits]"""

import io
import json
import sys
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from catleaf import load
from catleaf.cli.main import main
from catleaf.evaluate.report.text_table import markdown_table
from catleaf.tasks.auc import auc, auc_estimate

DRAWS, FITS = 2000, 100
# Each gives labels, two models' scores and any entities. `times` multiplies the size, to find the true AUC.
Sample = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]


def independent(random, times: int, positives: int, shift: float, blind: float = 0.0) -> Sample:
    """Beside 500 negatives. A `blind` share of the positives looks like them."""
    y = np.repeat([0, 1], [500 * times, positives * times])
    score = random.randn(len(y)) + shift * y * (random.rand(len(y)) >= blind)
    return y, score, score + 0.7 * random.randn(len(y)), None


def recurring(random, times: int, entities: int, rows: int, skew: float = 0, rate: float | None = None) -> Sample:
    """Each entity has a risk and an error of its own. With a `rate`, its label is the same in all its rows."""
    count = entities * times
    entity = np.arange(count).repeat(np.ceil(rows * random.lognormal(0, skew, count)).astype(int))

    def shared() -> np.ndarray:
        return random.randn(count)[entity]

    if rate:
        y = (np.arange(count) < rate * count).astype(int)[entity]
        signal = 1.2 * y
    else:
        signal = random.randn(len(entity)) + 0.5 * shared()
        y = (signal + shared() + random.logistic(size=len(entity)) > 1).astype(int)
    score = signal + 0.8 * shared() + 0.3 * random.randn(len(y))
    return y, score, score + 0.6 * shared(), entity


SCORES: dict[str, Callable[..., Sample]] = {
    "independent, 300 positives": partial(independent, positives=300, shift=1),
    "independent, 100 positives, AUC 0.98": partial(independent, positives=100, shift=3),
    "independent, 50 positives, AUC 0.98": partial(independent, positives=50, shift=3),
    "independent, 50 positives, a tenth unforeseeable": partial(independent, positives=50, shift=5, blind=0.1),
    "independent, 30 positives": partial(independent, positives=30, shift=1),
    "200 entities of 10 rows": partial(recurring, entities=200, rows=10),
    "200 entities, each of one outcome": partial(recurring, entities=200, rows=10, rate=0.3),
    "200 entities of very unequal size": partial(recurring, entities=200, rows=3, skew=1.5),
    "20 entities of 50 rows": partial(recurring, entities=20, rows=50),
    "8 entities of 100 rows": partial(recurring, entities=8, rows=100),
    "100 entities, 10 of them positive": partial(recurring, entities=100, rows=10, rate=0.1),
    "10 positives": partial(independent, positives=10, shift=1),
    "10 positives, AUC 0.98": partial(independent, positives=10, shift=3),
    "10 positives, a fifth unforeseeable": partial(independent, positives=10, shift=5, blind=0.2),
    "5 positives": partial(independent, positives=5, shift=2),
    "2 positives": partial(independent, positives=2, shift=2),
}


def of_scores(draw: Callable[..., Sample], draws: int = DRAWS, times: int = 2000) -> tuple[float, float, float]:
    """The interval's coverage and mean width, and the coverage of a paired difference."""
    random = np.random.RandomState(0)
    y, *scores, _ = draw(random, times)
    truth, other_truth = (auc(y, score) for score in scores)
    results = []
    for _ in range(draws):
        y, *scores, entity = draw(random, 1)
        first, other = (auc_estimate(y, score, cluster=entity) for score in scores)
        (low, high), change = first.interval(), first - other
        results.append([low <= truth <= high, high - low, abs(change.value - truth + other_truth) <= change.margin()])
    return tuple(np.mean(results, axis=0))


def table(random, entities: int, rows: int, positives: int | None) -> pd.DataFrame:
    """With several `rows` for each, an entity keeps its label and most of its columns."""
    y = random.rand(entities) < 0.3 if positives is None else random.permutation(entities) < positives
    entity_of_row = np.arange(entities).repeat(rows)
    columns = {
        name: (random.randn(entities) + shift * y)[entity_of_row]
        for name, shift in zip("abc", (1, 0.5, 0), strict=True)
    }
    return pd.DataFrame(
        {
            "id": entity_of_row,
            **columns,
            "usage": random.randn(len(entity_of_row)) + 0.3 * y[entity_of_row],
            "y": y[entity_of_row].astype(int),
        }
    )


TABLES = {
    "600 independent rows": (600, 1, None),
    "200 entities of 5 rows": (200, 5, None),
    "300 rows, 10 positives": (300, 1, 10),
}


def of_fits(entities: int, rows: int, positives: int | None, folder: Path) -> tuple[float, float]:
    """What `catleaf fit` prints, against the AUC of the model that it saves on new entities."""
    random, file, model, results = np.random.RandomState(0), folder / "rows.csv", folder / "model", []
    fresh = table(random, 20_000, 1, None)
    for _ in range(FITS):
        table(random, entities, rows, positives).to_csv(file, index=False)
        with redirect_stdout(io.StringIO()) as printed:
            main([*f"fit {file} -o {model} --target y --id id --effort 1 --on-leak ignore --json -q".split()])
        figures, truth = json.loads(printed.getvalue()), auc(fresh.y.to_numpy(), load(model).predict_proba(fresh)[:, 1])
        results.append([figures["auc_low"] <= truth <= figures["auc_high"], figures["auc_high"] - figures["auc_low"]])
    return tuple(np.mean(results, axis=0))


if __name__ == "__main__":
    parts = sys.argv[1:] or ["scores", "fits"]
    if "scores" in parts:
        lines = [["scored rows", "coverage", "mean width", "coverage of a paired difference"]]
        lines += [[name, *map(format, of_scores(draw), (".1%", ".3f", ".1%"))] for name, draw in SCORES.items()]
        print(markdown_table(lines), end="\n\n", flush=True)
    if "fits" in parts:
        with tempfile.TemporaryDirectory() as scratch:
            lines = [
                [name, *map(format, of_fits(*size, Path(scratch)), (".0%", ".3f"))] for name, size in TABLES.items()
            ]
        print(markdown_table([["table given to catleaf fit", "coverage", "mean width"], *lines]))
