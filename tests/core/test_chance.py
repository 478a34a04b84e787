import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, norm

from catleaf.core.chance import beyond_chance, binomial_surprise, normal_surprise


@given(st.integers(1, 300), st.floats(0, 1), st.floats(0.001, 0.999))
def test_the_binomial_surprise_never_overstates_the_exact_tail_and_stays_near_it(draws, share, probability):
    hits = round(share * draws)
    surprise, tail = binomial_surprise(hits, draws, probability), binom.pmf(range(hits, draws + 1), draws, probability)
    if tail.sum() > 1e-300:
        assert surprise - 1e-9 <= -math.log(tail.sum()) <= surprise + math.log(draws + 1)


@given(st.floats(-30, 30), st.floats(0.01, 100))
def test_the_normal_surprise_never_overstates_the_exact_tail(errors, error):
    assert normal_surprise(errors * error, error) <= -norm.logsf(errors)


@pytest.mark.parametrize(
    ("excess", "error", "tries", "beyond"),
    [(4.1, 1, 1, True), (3.9, 1, 1, False), (4.1, 1, 2, False), (-9, 1, 1, False), (1, 0, 1, True), (0, 0, 1, False)],
)
def test_one_try_takes_four_standard_errors_and_more_tries_take_more(excess, error, tries, beyond):
    assert beyond_chance(normal_surprise(excess, error), tries) is beyond
