"""Numbers with words among them, on every route."""

from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from catleaf import CatLeafRegressor
from catleaf.inference.export.formats import Exported
from catleaf.inference.records import RecordScorer
from catleaf.inference.score import predicted
from catleaf.tables.frames import as_table
from tests.helpers import fitted, settings_for

OUTCOMES = {"refused": 200, "non précisé": -200, None: -100, " 20 ": 20, "80.5": 80.5, "n/a": -100}


def incomes(mark="."):
    random = np.random.RandomState(0)
    numbers, words = random.uniform(10, 99, 600).round(2), random.choice([*list(OUTCOMES)[:3], *["number"] * 6], 600)
    cells = [str(n).replace(".", mark) if word == "number" else word for n, word in zip(numbers, words, strict=True)]
    y = [OUTCOMES.get(word, number) for number, word in zip(numbers, words, strict=True)]
    return pd.DataFrame({"income": cells, "other": random.rand(600), "y": y + 9 * random.randn(600)})


@cache
def model(mark):
    settings = settings_for(encode={"method": "none"}, train={"model": "xgboost"}, audit={"allow": ["income"]})
    return fitted(incomes(mark), settings)[0]


@pytest.mark.parametrize("mark", ".,")
def test_every_route_tells_the_numbers_the_words_and_the_gaps_apart(engine, mark):
    records = [{"income": cell and cell.replace(".", mark), "other": 0.5} for cell in OUTCOMES]
    rows, scorer = pa.Table.from_pylist(records), RecordScorer(model(mark))
    own = predicted(model(mark), as_table(rows), {}, None)["y"].to_pylist()
    refused, vague, empty, low, high, marker = own
    assert vague < empty == marker < low < high < refused
    assert [scorer.score([record])[0]["y"] for record in records] == pytest.approx(own)
    explained = scorer.score(records, reasons=1)
    assert [answer["y"] for answer in explained] == pytest.approx(own)
    assert explained[0]["explanation"]["value_1"] == "refused"
    exported = Exported.of(model(mark), engine[0]).scorer(engine[1])
    assert exported(rows)["y"].to_pylist() == pytest.approx(own, rel=1e-5, abs=1e-4)
    with pytest.raises(Exception, match="column 'income' holds neither"):
        exported(pa.table({"income": ["1.234" if mark == "," else "lots"], "other": [0.5]}))


def test_such_a_number_can_be_held_to_rise():
    X = incomes()
    rising = CatLeafRegressor(effort=1, increasing=["income"]).fit(X, X.pop("y"))
    assert np.diff(rising.predict(pd.DataFrame({"income": [20, 50, 90], "other": 0.5}))).min() >= 0
