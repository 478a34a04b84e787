"""Each fast path gives what the library, or our own plain path, gives."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from catleaf import CatLeafClassifier, CatleafError, GroupLinker, TargetStatsEncoder, read_table
from catleaf.core.settings.sections import Boosting, Train
from catleaf.evaluate.baselines import _one_tree
from catleaf.learners.solvers import newton
from catleaf.learners.solvers.leaf_design import LeafDesign
from catleaf.learners.solvers.newton import Problem, RowsLoss, scores
from catleaf.prepare import distinct
from catleaf.prepare.components import _union_find, components
from catleaf.prepare.vocabulary import Vocabulary
from catleaf.tables.formats import delimited
from catleaf.tables.text import TEXT
from catleaf.tables.types.keys import tidy
from catleaf.tasks.binary import BINARY
from catleaf.trees.ensemble import indicators
from catleaf.trees.grow import boost, grow_tree
from tests.helpers import churn, churn_xy


@pytest.fixture(scope="module")
def boosted():
    random = np.random.RandomState(0)
    X = random.randn(8000, 5).round(1).astype(np.float32)
    y = (X[:, 0] * X[:, 1] + X[:, 2] + random.logistic(size=len(X)) > 0).astype(np.int8)
    X[random.rand(*X.shape) < 0.1] = np.nan
    return X, y, boost(X, y, np.ones(len(y)), Boosting(n_estimators=45), BINARY)


def test_leaves_found_by_column_are_xgboosts(boosted):
    X, _, trees = boosted
    first_leaves = np.cumsum(trees.leaf_counts) - trees.leaf_counts
    nodes = trees.nodes.leaves[first_leaves + trees.leaves(X)] - trees.nodes.roots
    np.testing.assert_array_equal(nodes, trees.booster.predict(xgboost.DMatrix(X), pred_leaf=True))
    np.testing.assert_array_equal(trees.leaves(X[:50]), trees.leaves(X)[:50])


def test_compiled_products_are_numpys_on_any_number_of_threads(boosted, monkeypatch):
    X, y, trees = boosted
    leaves, random = trees.leaves(X), np.random.RandomState(0)
    matrix = indicators(leaves, trees.leaf_counts, np.float64)
    b, values = random.randn(matrix.shape[1]), random.randn(len(y))
    plain, compiled = (LeafDesign.of(leaves, trees.leaf_counts, total) for total in (0, 10**9))
    assert (plain.large, compiled.large) == (False, True)
    np.testing.assert_allclose(plain.times(b), matrix @ b, atol=1e-10)
    np.testing.assert_allclose(plain.transposed_times(values), matrix.T @ values, atol=1e-10)
    for threads in "1", "2", "3":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        np.testing.assert_array_equal(compiled.times(b), plain.times(b))
        np.testing.assert_array_equal(compiled.transposed_times(values), plain.transposed_times(values))


@pytest.mark.parametrize("c", [1.0, 30.0])
def test_the_sketch_reaches_the_same_optimum_in_fewer_products(boosted, monkeypatch, c):
    X, y, trees = boosted
    leaves, weight = trees.leaves(X), np.random.RandomState(0).exponential(size=len(y))
    loss, matrix = (
        RowsLoss(BINARY, LeafDesign.of(leaves, trees.leaf_counts), y, weight),
        indicators(leaves, trees.leaf_counts),
    )
    monkeypatch.setattr(newton, "products_worth_a_sketch", lambda *_: 10)
    plain, sketched = (Problem(loss, np.zeros(matrix.shape[1] + 1), binary) for binary in (False, True))
    plain.solve(c, tolerance=1e-10)
    # The weights carry C, which scikit-learn 1.10 deprecates.
    theirs = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(matrix.astype(float), y, c * weight)
    ours = scores(loss.design, sketched.solve(c, tolerance=1e-10))
    np.testing.assert_allclose(ours, theirs.decision_function(matrix), atol=1e-3)
    assert sketched._products < plain._products / 3


@given(st.lists(st.tuples(st.integers(0, 19), st.integers(0, 19)), min_size=1))
def test_union_find_numbers_components_as_scipy_does(edges):
    tails, heads = np.array(edges).T
    np.testing.assert_array_equal(_union_find(tails, heads, 20), components(tails, heads, 20))


def test_a_long_shuffled_chain_of_integer_keys_breaks_only_at_its_gap(monkeypatch):
    monkeypatch.setattr("catleaf.prepare.components._COMPILED_FROM_EDGES", 0)
    at = np.random.RandomState(0).permutation(200_000)
    X = pd.DataFrame({"card": at // 2, "phone": (at + 1) // 2 + (at >= 150_000)})
    linker = GroupLinker().fit(X)
    assert sorted(np.bincount(linker.labels_)) == [50_000, 150_000]
    np.testing.assert_array_equal(linker.labels_, GroupLinker().fit(X.astype(str)).labels_)
    np.testing.assert_array_equal(linker.transform(X.astype(str))[:, 0], linker.labels_)


def test_statistics_do_not_depend_on_the_threads(monkeypatch):
    random = np.random.RandomState(0)
    X = np.column_stack([random.randint(levels, size=120_000) for levels in (5, 50_000, 900)])
    y, results = random.randint(2, size=len(X)), []
    for threads in "1", "3":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        results.append(TargetStatsEncoder(counts=True, noise=0.1).fit_transform(X, y))
    np.testing.assert_array_equal(*results)


SPELLINGS = st.sampled_from(["1", "0", "1.00", "1,0", "true", "false", "a", "10", None])


@given(st.lists(SPELLINGS, min_size=1), st.lists(SPELLINGS, min_size=1, max_size=5))
def test_a_few_values_get_the_codes_that_many_would(known, asked):
    vocabulary, _ = Vocabulary.fit(pa.array(known, TEXT))
    many = vocabulary.codes(pa.array(asked * 20, TEXT))
    np.testing.assert_array_equal(vocabulary.codes(pa.array(asked, TEXT)), many[: len(asked)])


@pytest.mark.parametrize("method", ["leaf", "loo"])
def test_a_row_scores_alone_as_in_a_batch(method):
    model, (new, _) = CatLeafClassifier(method).fit(*churn_xy(500)), churn_xy(30, 1)
    alone = np.concatenate([model.predict_proba(new.iloc[[at]]) for at in range(len(new))])
    np.testing.assert_array_equal(alone, model.predict_proba(new))


@given(st.lists(st.none() | st.text(" \t\u00a0aé0", max_size=3)), st.integers(0, 2))
def test_tidying_by_bytes_is_trimming(cells, skipped):
    expected = [(cell or "").strip() or None for cell in cells[skipped:]]
    assert tidy(pa.array(cells, TEXT)[skipped:], []).to_pylist() == expected


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("late", ["7", "007", "7.5", "NA", "seven", '"two\nlines"', "12345678901234567890", ""])
@pytest.mark.filterwarnings("ignore::catleaf.CatleafWarning")
def test_a_file_reads_in_many_blocks_as_in_one(tmp_path, monkeypatch, ending, late):
    lines = churn(300).assign(last=np.arange(300) * 7919).to_csv(index=False).splitlines()
    lines[250] = f"{lines[250].rpartition(',')[0]},{late}"
    (tmp_path / "a.csv").write_bytes(ending.join(lines).encode())
    whole = read_table(tmp_path / "a.csv")
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    for size in (40, 333, 1024):
        monkeypatch.setattr(delimited, "_BLOCK_BYTES", size)
        pd.testing.assert_frame_equal(read_table(tmp_path / "a.csv"), whole)
    whole.iloc[0] = whole.iloc[1]  # the frame is the user's to change


def test_a_fault_in_a_late_block_names_its_line(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 64)
    (tmp_path / "a.csv").write_text("a,b\n" + "1,2\n" * 500 + "1,2,3\n" + "1,2\n" * 500)
    with pytest.raises(CatleafError, match="line 502"):
        read_table(tmp_path / "a.csv")


def test_the_baseline_tree_is_scikit_learns(boosted):
    X, y = np.random.RandomState(1).randn(8000, 2).astype(np.float32) + np.nan_to_num(boosted[0][:, 1:3]), boosted[1]
    ours, theirs = (
        _one_tree(X, y, np.ones(len(y)), BINARY),
        grow_tree(X, y, np.ones(len(y)), Train(max_depth=8, seed=0), BINARY),
    )
    assert np.isclose(ours.score(X), theirs.score(X), atol=1e-5).mean() > 0.99


def test_a_small_fit_compiles_nothing():
    fit = "import catleaf; catleaf.CatLeafClassifier('leaf', groups=['store', 'months']).fit(*churn_xy(3000))"
    check = "import sys; assert not {'numba', 'onnx'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", f"from tests.helpers import churn_xy; {fit}; {check}"], check=True)


def assert_coded_as_by_arrow(ours, values):
    theirs = values.dictionary_encode()
    assert ours.dictionary.equals(theirs.dictionary) and ours.indices.equals(theirs.indices)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.none() | st.text("a\0é好", max_size=3), max_size=40), st.integers(0, 3))
def test_texts_are_coded_in_batches_as_arrow_codes_them(texts, skipped):
    values = pa.array(texts, TEXT)[skipped:]
    assert_coded_as_by_arrow(distinct.in_batches(values), values)


def test_many_distinct_texts_are_coded_in_batches(monkeypatch):
    numbers, taken, in_batches = np.random.RandomState(0).randint(300_000, size=200_000), [], distinct.in_batches
    monkeypatch.setattr(distinct, "_COMPILED_FROM_ROWS", len(numbers))
    monkeypatch.setattr(distinct, "in_batches", lambda texts: taken.append(texts) or in_batches(texts))
    columns = [pa.array(numbers, mask=numbers < 9).cast(TEXT), pa.array(numbers % 99).cast(TEXT), pa.array(numbers)]
    for values in columns:
        assert_coded_as_by_arrow(distinct.encoded(values), values)
    assert taken == columns[:1]
