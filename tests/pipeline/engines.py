"""What the tests of the Dask engine share: the stages, tables in uneven parts, and a comparison of rows."""

import numpy as np
import pytest

from catleaf.pipeline.common.prepared import partitions_of
from catleaf.prepare.rows import Examples
from catleaf.prepare.store import read_examples
from tests.helpers import churn, outcomes_xy

STAGES = ["download", "prepare", "encode", "train", "baselines", "evaluate", "predict", "report"]
LINKED = {"groups": ["card", ["phone", "plan"]], "drop": ["card", "phone"]}
# Every table of the tests then fits in one sample, though its files still make several partitions.
IN_ONE_SAMPLE = {"partition_rows": 100_000}
one_cluster = pytest.mark.xdist_group("dask")


def customers(rows, seed=0, outcome=None):
    """With keys that link rows across files, a placeholder among them, and some rows unlabelled."""
    frame, random = churn(rows, seed), np.random.RandomState(seed + 7)
    if outcome:
        frame["Churn"] = outcomes_xy(outcome, rows, seed)[1]
    frame["card"] = [f"c{number}" for number in random.randint(6000, size=rows)]
    frame["phone"] = np.where(
        random.rand(rows) < 0.5, None, [f"p{number}" for number in random.randint(2000, size=rows)]
    )
    frame.loc[random.rand(rows) < 0.05, "card"] = "0000"
    frame.loc[random.rand(rows) < 0.01, "Churn"] = None
    return frame


def write_parts(frame, folder, form="csv"):
    """Uneven ones: an empty one, one of a single row, and one that must be cut."""
    folder.mkdir(parents=True)
    edges = [0, 0, 1, len(frame) // 10, len(frame) // 10, len(frame)]
    for number in range(len(edges) - 1):
        getattr(frame[edges[number] : edges[number + 1]], f"to_{form}")(folder / f"{number}.{form}", index=False)


def all_rows(folder):
    return Examples.joined(list(map(read_examples, partitions_of(folder))))


def assert_same_rows(local, partitioned):
    expected, found = read_examples(local), all_rows(partitioned)
    assert found.rows.features == expected.rows.features
    assert found.rows.marks.keys() == expected.rows.marks.keys()
    each = ([e.y, e.weight, e.records, *e.rows.marks.values(), *e.rows.columns] for e in (found, expected))
    for column, other in zip(*each, strict=True):
        np.testing.assert_array_equal(column, other)
