"""Numbers with words among them, of extreme sizes or in percent, and flags, on every route."""

from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from catleaf import CatLeafRegressor
from catleaf.core.errors import CellError, RecordError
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


ODD = {"tiny": 1e-49, "huge": 1e60, "rate": "10%", "member": "no", "age": 30}


@cache
def odd_model():
    random = np.random.RandomState(0)
    tiny, huge, rate, member = (
        random.randn(400),
        random.randn(400),
        random.randint(40, size=400),
        random.rand(400) < 0.5,
    )
    frame = pd.DataFrame({"tiny": tiny * 1e-49, "huge": huge * 1e60, "rate": [f"{n}%" for n in rate]})
    frame = frame.assign(member=np.where(member, "yes", "no"), age=random.randint(20, 60, 400))
    frame["y"] = tiny + huge + rate / 10 + 2 * member + frame.age / 20 + 0.3 * random.randn(400)
    return fitted(frame, settings_for(encode={"method": "none"}, train={"model": "xgboost"}))[0]


def own_answers(changes):
    records = [ODD | change for change in changes]
    answers = [predicted(odd_model(), as_table(pd.DataFrame([one])), {}, None)["y"][0].as_py() for one in records]
    assert [answer["y"] for answer in RecordScorer(odd_model()).score(records)] == pytest.approx(answers)
    return answers


def test_extreme_sizes_shares_and_flags_on_every_route(engine):
    changes = [{}, {"tiny": -1e-49}, {"huge": -1e60}, *({"member": yes} for yes in ("yes", "Y", "1", "T"))]
    changes += [{"tiny": 1e300, "huge": 1e-300}, {"tiny": None, "huge": None, "rate": None}]
    usual, less_tiny, less_huge, *members = (own := own_answers(changes))[:-2]
    assert max(less_tiny, less_huge) < usual - 0.5
    assert min(members) == max(members) > usual + 0.5
    exported = Exported.of(odd_model(), engine[0]).scorer(engine[1])
    rows = pa.Table.from_pylist([ODD | {"rate": 0.1, "age": 30.0} | change for change in changes])
    assert exported(rows)["y"].to_pylist() == pytest.approx(own, rel=1e-5)
    with pytest.raises(Exception, match="column 'rate' holds a number that is too large for a share"):
        exported(pa.Table.from_pylist([ODD | {"rate": 12.0, "age": 30.0}]))


@pytest.mark.parametrize("change", [{"rate": 12}, {"rate": "12"}, {"age": True}, {"age": np.True_}, {"age": "inf"}])
def test_a_frame_and_a_record_refuse_what_only_passes_for_a_number(change):
    with pytest.raises(CellError, match=next(iter(change))):
        predicted(odd_model(), as_table(pd.DataFrame([ODD | change])), {}, None)
    with pytest.raises(RecordError, match=next(iter(change))):
        RecordScorer(odd_model()).score([ODD | change])


@pytest.mark.parametrize("spread", [lambda x: 10 ** (-200 * x), lambda x: 1e-12 * x, lambda x: 10 ** (100 * x)])
def test_numbers_of_any_size_keep_their_order(spread):
    x = np.random.RandomState(0).rand(300)
    frame = pd.DataFrame({"x": spread(x), "y": np.sin(9 * x)})
    model = fitted(frame, settings_for(encode={"method": "none"}, train={"model": "forest"}, audit={"allow": ["x"]}))[0]
    assert np.corrcoef(predicted(model, as_table(frame), {}, None)["y"], frame.y)[0, 1] > 0.85
