"""Kernels compute what numpy does."""

import operator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catleaf.core.kernels import kernel
from catleaf.core.kernels.control import Variable, cases, last_reached, loop
from catleaf.core.kernels.values import Span, at_least, at_most

FLOATS = np.array([0.0, -0.0, 0.1, -2.5, 1e30, np.inf, -np.inf, np.nan])


@kernel
def pairwise(left, right, results, *, apply):
    for row in loop(0, left.shape[0]):
        results[row, Span(0, 8)] = apply(left[row], right[Span(0, 8)])


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "lt", "gt", "ge"])
def test_floats_are_widened_rounded_and_compared_as_in_numpy(name):
    apply, results = getattr(operator, name), np.empty((8, 8))
    for right in FLOATS, FLOATS.astype(np.float32):
        pairwise(left := FLOATS.astype(np.float32), right, apply=apply)(results)
        with np.errstate(all="ignore"):
            np.testing.assert_array_equal(results, apply(left[:, None], right))


@pytest.mark.parametrize("dtype", ["i1", "u1", "u2", "i4", "u4"])
def test_narrow_integers_keep_their_sign_when_widened(dtype):
    left, results = np.array([-1, 0, 100]).astype(dtype), np.empty((3, 8), np.int64)
    pairwise(left, np.arange(8), apply=operator.add)(results)
    np.testing.assert_array_equal(results, left[:, None] + np.arange(8))


def test_a_bound_leaves_a_missing_value_missing():
    results = np.empty((1, 8))
    pairwise(np.ones(1), FLOATS, apply=lambda bound, x: at_most(at_least(x, -1), bound))(results)
    np.testing.assert_array_equal(results[0], FLOATS.clip(-1, 1))


@kernel
def running_sums(table, sums):
    total = Variable(0)
    for row in loop(0, table.shape[0]):
        for column in loop(0, table.shape[1]):
            total.set(total + table[row, column])
        sums[row] = total


@given(st.integers(0, 5), st.integers(0, 5))
def test_loops_carry_a_variable_through_any_part_of_a_table(rows, columns):
    table, sums = np.arange(100).reshape(10, 10)[::-2, 3:][:rows, :columns], np.empty(rows, np.int64)
    running_sums()(table, sums)
    assert sums.tolist() == table.sum(axis=1).cumsum().tolist()


def test_items_that_lie_apart_are_refused():
    with pytest.raises(ValueError, match="side by side"):
        running_sums()(np.ones((3, 3), np.int64).T, np.empty(3, np.int64))


def test_python_cannot_branch_on_a_kernel_s_value():
    with pytest.raises(TypeError, match="not known until it runs"):
        kernel(lambda numbers: max(numbers[0], 0))()(np.ones(1))


def test_one_case_runs_or_else_none_in_threads_that_compile_at_once():
    @kernel
    def choose(number, result):
        for choice in cases(number[0], [10, 20, 30]):
            result[0] += choice

    def chosen(number):
        choose(np.array([number]))(result := np.zeros(1))
        return result[0]

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(chosen, range(4))) == [10, 20, 30, 0]


@kernel
def search(numbers, edges, places):
    places[0], places[1] = last_reached(numbers.first(2), edges, places[0], edges.shape[0])


@given(st.lists(st.integers(-9, 9), min_size=1, unique=True), st.lists(st.integers(-10, 10), min_size=2, max_size=2))
def test_the_binary_search_is_numpy_s(edges, numbers):
    search(np.array(numbers, float), np.sort(edges).astype(float))(places := np.zeros(2, np.int64))
    assert places.tolist() == (np.searchsorted(np.sort(edges), numbers, "right") - 1).clip(0).tolist()
