"""The contracts of blocks, learners and engines, and that a new block or learner is one file."""

import importlib
import inspect
import runpy
import shutil
import subprocess
import sys
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from catleaf.core import graph
from catleaf.core.saved.records import pack, unpack
from catleaf.features.blocks import Block, as_matrix
from catleaf.features.blocks.arithmetic import Arithmetic, Formula
from catleaf.features.blocks.flags import Flags
from catleaf.features.blocks.history import Past
from catleaf.features.blocks.leaves import Leaves
from catleaf.features.blocks.newcomer import Newcomer
from catleaf.features.blocks.plain import Plain
from catleaf.features.blocks.relative import Relative, ToMean
from catleaf.features.blocks.statistics import Statistics
from catleaf.features.blocks.text import Text
from catleaf.features.encoder import BLOCKS, Encoder, Inputs
from catleaf.features.encoding import encode
from catleaf.features.keys import Key, KeyColumn
from catleaf.inference.compiled.encoder import CompiledEncoder
from catleaf.model.blend import LEARNERS
from catleaf.model.prepare import prepare
from catleaf.prepare.rows import Feature
from catleaf.tables.frames import as_table
from tests.helpers import ROOT, churn, payments, settings_for

SETTINGS = settings_for(
    {"target": "Churn", "groups": ["store"]}, loo={"scheme": "kfold"}, gb={"n_estimators": 5}, train={"n_estimators": 5}
)
AS_A_LOG = settings_for(
    {"target": "Churn", "time": "joined", "entity": "store", "label_delay": "7d"}, split={"by": "time"}
)
AS_TEXT = settings_for({"target": "Churn", "text": ["customer", "plan"]})
UNFITTED = {
    "plain": lambda rows: Plain.of(rows, [2, 0]),
    "flags": lambda rows: Flags.of(rows, [[0, 0], [1, 3]]),
    "statistics": lambda rows: Statistics(
        [*Key.of_groups(rows), Key.of([KeyColumn(0), KeyColumn(1)], rows)], True, True
    ),
    "arithmetic": lambda rows: Arithmetic.of(rows, [Formula([2, 3, 2], ["-", "/"])]),
    "relative": lambda rows: Relative.of(
        rows, [ToMean(2, Key.of([KeyColumn(at)], rows), sign) for at in (0, 1) for sign in ("/", None)]
    ),
    "newcomer": lambda rows: Newcomer.of(rows.take(slice(2)), 1, []),
    "leaves": lambda rows: Leaves([]),
    "history": lambda rows: Past(rows.history_features[::2]),
}


@pytest.fixture(scope="module")
def prepared():
    return prepare(as_table(churn(500)), SETTINGS, split=True)


def reloaded(value):
    files = {}
    return unpack(pack(value, "record", files), "record", files)


@pytest.mark.parametrize("name", BLOCKS)
def test_the_block_contract(prepared, name):
    preparation, training, held_out = (
        prepare(as_table(churn(500)), AS_A_LOG, split=True) if name == "history" else prepared
    )
    if name == "text":
        preparation, training, held_out = prepare(as_table(churn(500)), AS_TEXT, split=True)
    unfitted = Text.offer(training, AS_TEXT) if name == "text" else UNFITTED[name](training.rows)
    block, cross_fitted = unfitted.fit(training, SETTINGS)
    new = as_matrix(block.transform(held_out.rows))
    assert (as_matrix(cross_fitted).shape, new.shape) == tuple(
        (len(rows), len(block.features)) for rows in (training, held_out)
    )
    assert all(
        feature.sources and set(feature.sources) <= set(preparation.preparer.schema.names) for feature in block.features
    )

    np.testing.assert_array_equal(as_matrix(reloaded(block).transform(held_out.rows)), new)
    for rows in np.arange(0), np.array([7]), np.arange(len(held_out))[::-1]:
        np.testing.assert_array_equal(as_matrix(block.transform(held_out.rows.take(rows))), new[rows])
    assert [feature.name for feature in block.updated(held_out).features] == [
        feature.name for feature in block.features
    ]
    np.testing.assert_array_equal(as_matrix(block.transform(held_out.rows)), new)

    if name == "leaves":  # its trees see every label, so its promise is that a row gets what its twin would
        np.testing.assert_array_equal(cross_fitted, block.transform(training.rows))
        return
    for row in range(0, len(training), 40):
        flipped = replace(training, y=training.y ^ (np.arange(len(training)) == row))
        np.testing.assert_allclose(
            as_matrix(unfitted.fit(flipped, SETTINGS)[1])[row], as_matrix(cross_fitted)[row], atol=1e-6
        )


def visits():
    """A log in the order of its times, with the columns that `UNFITTED` takes by their places."""
    random, frame = np.random.RandomState(0), churn(400).drop(columns="customer").sort_values("joined")
    words = np.array([f"{first}{vowel}{last}" for first in "bdklms" for vowel in "aeiou" for last in "nprt"])
    return frame.assign(
        note=[" ".join(random.choice(words, 6)) for _ in range(len(frame))],
        till=random.randint(30, size=len(frame)).astype(str),
    ).reset_index(drop=True)


def toy_block():
    # Its record stays out of this process's format.
    with patch("catleaf.core.saved.records.saved", lambda *_: lambda kind: kind):
        return runpy.run_path(str(ROOT / "tests/toys/block.py"))["Product"]


def shows_unseen_rows(name, by, fitted_as=None, **loo):
    """Whether some row's features follow later rows, or the other rows of its entity.

    The rows keep their times and entities. What the unfitted block holds stays fixed too: its keys' levels, its
    knots, and a text's penalty, flags and components. They are chosen once, as the learners' settings are.
    The leaves' trees stay fixed as well, since they are a learner's first half and cannot be cross-fitted.
    """
    data = {"target": "Churn", "time": "joined", "entity": "store", "groups": ["till"], "text": ["note"]}
    settings = settings_for(data, split={"by": by}, loo=loo, gb={"n_estimators": 5})
    examples = replace(prepare(as_table(visits()), settings)[1], split_by=fitted_as or by)
    rows, kind = examples.rows, toy_block() if name == "toy" else BLOCKS[name]
    unfitted = UNFITTED[name](rows) if name in UNFITTED else kind.offer(examples, settings)
    block, values = unfitted.fit(examples, settings)
    assert np.ptp(np.nan_to_num(as_matrix(values)), axis=0).any()
    shown = []
    for row in 20, 170, 333:
        unseen = rows.time > rows.time[row] if by == "time" else rows.entities == rows.entities[row]
        unseen[row] = False
        others = np.where(unseen, np.random.RandomState(row).permutation(len(rows)), np.arange(len(rows)))
        changed = replace(rows.take(others), time=rows.time, entities=rows.entities)
        changed = replace(examples, rows=changed, y=examples.y ^ unseen)
        again = block.transform(changed.rows) if name == "leaves" else unfitted.fit(changed, settings)[1]
        assert unseen.any()
        shown.append(not np.allclose(as_matrix(again)[row], as_matrix(values)[row], atol=1e-6, equal_nan=True))
    return any(shown)


@pytest.mark.parametrize("by", ["time", "group"])
@pytest.mark.parametrize("name", [*sorted(set(BLOCKS) - {"history"}), "toy"])
def test_no_block_sees_later_rows_or_the_row_s_own_entity(name, by):
    assert not shows_unseen_rows(name, by)


@pytest.mark.parametrize("by", ["time", "group"])
@pytest.mark.parametrize("loo", [{"scheme": "ordered"}, {"smoothing": 3}, {"encoder": "target", "folds": 3}], ids=str)
def test_nor_do_the_other_safe_statistics(loo, by):
    assert not shows_unseen_rows("statistics", by, **loo)


@pytest.mark.parametrize("by", ["time", "group"])
@pytest.mark.parametrize("name", ["statistics", "relative", "text"])
def test_that_check_fails_a_block_that_ignores_the_split(name, by):
    assert shows_unseen_rows(name, by, fitted_as="random")


def test_history_sees_no_later_rows():
    """Its values are made when the rows are prepared, and only under a split by time."""
    data = {"target": "fraud", "id": "id", "time": "at", "entity": ["card"], "label_delay": "1d"}
    frame, settings = payments(600), settings_for(data, split={"by": "time"})
    other = pd.concat([frame[:400], payments(600, 1)[400:].assign(at=frame["at"])])
    prepared = [prepare(as_table(table), settings)[1] for table in (frame, other)]
    first, second = (as_matrix(Past(prepared[0].rows.history_features).fit(rows, settings)[1]) for rows in prepared)
    np.testing.assert_allclose(first[:400], second[:400], rtol=1e-5)
    assert not np.allclose(first[400:], second[400:], equal_nan=True)


@pytest.mark.parametrize("method", ["leaf", "auto"])
@pytest.mark.parametrize("name", LEARNERS)
def test_the_learner_contract(prepared, name, method):
    _, training, held_out = prepared
    encoding = encode(
        training, SETTINGS.model_copy(update={"encode": SETTINGS.encode.model_copy(update={"method": method})})
    )
    learner, _ = LEARNERS[name].fit(encoding, SETTINGS)
    inputs = Inputs(encoding.encoder, encoding.encoder.transform(held_out.rows))
    score, shares = learner.score(inputs), learner.contributions(inputs, exact=True)
    assert (score.shape, shares.shape) == ((len(held_out),), (len(held_out), len(encoding.encoder.features) + 1))
    np.testing.assert_allclose(shares.sum(axis=1), score, atol=1e-5)
    np.testing.assert_array_equal(reloaded(learner).score(inputs), score)


@pytest.mark.parametrize("stage", ["labels", "prepare", "predict"])
def test_both_engines_have_the_same_function(stage):
    local, dask = (
        getattr(importlib.import_module(f"catleaf.pipeline.{kind}.{stage}"), stage) for kind in ("local", "dask")
    )
    assert inspect.signature(local).parameters == inspect.signature(dask).parameters


def test_a_new_block_and_a_new_learner_are_one_file_each(tmp_path, cli):
    shutil.copytree(ROOT / "catleaf", tmp_path / "catleaf")
    shutil.copy(ROOT / "tests/toys/block.py", tmp_path / "catleaf/features/blocks/product.py")
    shutil.copy(ROOT / "tests/toys/learner.py", tmp_path / "catleaf/learners/slope.py")
    frame = churn(400).assign(**dict(zip("ab", np.random.RandomState(0).randn(2, 400), strict=True)))
    frame.assign(y=frame.a * frame.b > 0)[["a", "b", "plan", "y"]].to_csv("rows.csv", index=False)
    (tmp_path / "slope.yaml").write_text("train: {model: slope}")
    fit = "from catleaf.cli.main import main\n"
    fit += "main('fit rows.csv --target y --method none --config slope.yaml -o m --report r.html'.split())\n"
    fit += "main('fit rows.csv --target y --no-validate -o auto'.split())"
    use = "from catleaf.cli.main import main\n"
    use += "main('explain m rows.csv --top 2 -o why.csv'.split())\n"
    use += "main('export m --format onnx -o exported'.split())"
    said = [
        subprocess.run([sys.executable, "-c", code], check=True, text=True, capture_output=True) for code in (fit, use)
    ]
    assert "validated: AUC 1.0000" in said[0].stderr
    assert "one slope" in said[0].stderr.rpartition("boosters")[2]  # it was tried in the automatic blend too

    why = pd.read_csv("why.csv")
    assert set(why.reason_1) | set(why.reason_2) == {"a", "b"}
    np.testing.assert_array_equal(why.probability > 0.5, frame.a * frame.b > 0)
    session = onnxruntime.InferenceSession("exported/model.onnx")
    (exported,) = session.run(["probability"], {name: frame[[name]].to_numpy() for name in "ab"})
    np.testing.assert_allclose(exported.ravel(), why.probability, atol=1e-6)
    assert "saved by a newer catleaf" in cli("predict", "m", "rows.csv", status=1).err


class Logarithm(Block):
    """Its graph has an operation that the compiled loop lacks."""

    features = (Feature("log months", ["months"], "number"),)

    def transform(self, rows):
        return [np.log(rows.columns[2])]

    def graph(self, row):
        return [graph.log(row.features[2])]


class Stump(Logarithm):
    """Its graph has a tree that is no search among edges."""

    def transform(self, rows):
        return [rows.columns[2] < 30]

    def graph(self, row):
        tree = graph.Forest(np.array([0]), np.array([0]), np.array([30.0]), np.array([[2, 1]]))
        return graph.items(graph.leaves(graph.packed([graph.filled(row.features[2], 0)]), tree))


class Ungraphed(Logarithm):
    graph = Block.graph


@pytest.mark.parametrize("kind", [Logarithm, Stump, Ungraphed])
def test_a_block_that_cannot_be_compiled_runs_as_it_is(prepared, kind):
    rows = prepared[1].rows
    encoder = Encoder("none", [kind(), Plain.of(rows, [2, 3])])
    np.testing.assert_array_equal(CompiledEncoder(encoder, rows.features).by_feature(rows).T, encoder.transform(rows))


def test_a_learner_without_a_graph_is_refused_by_the_exports(cli, monkeypatch):
    churn(200).to_csv("rows.csv", index=False)
    cli("fit", "rows.csv", "--target", "Churn", "--method", "none", "--no-validate", "-o", "m")
    monkeypatch.delattr(LEARNERS["xgboost"], "graph")
    assert "the learner Trees has no graph" in cli("export", "m", "--format", "onnx", "-o", "out", status=1).err
