"""Arithmetic on numbers, and numbers against their category's mean."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catleaf.features.blocks.arithmetic import Formula
from catleaf.features.blocks.relative import level_means
from catleaf.features.interactions import InteractionSearch
from catleaf.features.keys import Key, KeyColumn
from catleaf.features.methods import choose_encoder
from catleaf.features.schemes import CrossFit
from catleaf.model.prepare import prepare
from catleaf.prepare.rows import Examples, Feature, Rows
from catleaf.tables.frames import as_table
from catleaf.tables.types.inference import looks_like_codes
from tests.helpers import settings_for


def measurements(rows=3000, seed=0):
    random = np.random.RandomState(seed)
    frame = pd.DataFrame(random.lognormal(0, 0.5, (rows, 8)), columns=list("abcdefgh"))
    shop = random.randint(60, size=rows)
    return frame.assign(shop=[f"shop {at}" for at in shop], price=frame.pop("h") * random.lognormal(0, 1, 60)[shop])


def made_names(frame, y):
    settings = settings_for(encode={"method": "auto"}, audit={"on_leak": "ignore"})
    encoder = choose_encoder(prepare(as_table(frame.assign(y=y)), settings)[1], settings)
    names = [
        feature.name
        for block in encoder.blocks
        if block.record in ("arithmetic", "relative")
        for feature in block.features
    ]
    assert all(repr(name) in "".join(encoder.decisions) for name in names)
    return names


def noisy(score):
    return (score - np.median(score)) / np.std(score) + 0.1 * np.random.RandomState(1).randn(len(score))


@pytest.mark.parametrize(
    ("formula", "task", "parts"),
    [("a + c + e", "binary", "++ace"), ("b / d", "multiclass", "/bd"), ("(a - b) * c", "regression", "()*-abc")],
)
def test_a_planted_formula_is_found_and_named(formula, task, parts):
    frame = measurements()
    score = noisy(frame.eval(formula))
    y = {"binary": score > 0, "multiclass": pd.qcut(score, 3, list("xyz")), "regression": score}[task]
    assert parts in ["".join(sorted(name.replace(" ", ""))) for name in made_names(frame, y)]


def test_whole_prices_that_heap_like_codes_still_enter_formulas():
    random = np.random.RandomState(0)
    listed = random.choice(random.randint(3000, 9000, 900), 3000, p=random.dirichlet(np.full(900, 0.15)))
    frame = pd.DataFrame({"listed": listed, "paid": listed + random.normal(0, 200, 3000)})
    assert looks_like_codes("listed", listed.astype(float))
    assert any("listed" in name and "mean" not in name for name in made_names(frame, noisy(frame.paid - listed) > 0))


def test_a_price_against_its_shop_s_mean_is_found():
    frame = measurements()
    y = noisy(frame.price / frame.groupby("shop").price.transform("mean")) > 0
    assert "price / mean(price by shop)" in made_names(frame, y)


def test_on_a_log_the_mean_of_a_few_large_levels_does_not_stand_in_for_the_period():
    random, day = np.random.RandomState(0), np.arange(3000) // 10
    depot = random.randint(3, size=len(day))
    # Distances grow from day to day, and so does the mean of the earlier ones.
    km = day + 150 * depot + random.normal(0, 300, len(day))
    rows = Rows([Feature("km", ["km"], "number"), Feature("depot", ["depot"], "code", 3)], [km, depot], time=day)
    ones = np.ones(len(day))
    plan = CrossFit.in_folds(Examples(rows, np.zeros(len(day), int), ones, np.arange(len(day)), "time"), 0)
    residual = (day - day.mean()) / 300 + random.normal(0, 0.3, len(day))
    search = InteractionSearch(plan, residual[None], ones[None] / 4, (np.arange(0, 3000, 2), np.arange(1, 3000, 2)))
    blocks = search.run([0], [Key.of([KeyColumn(1)], rows)], 5)
    assert "mean(km by depot)" not in [feature.name for block in blocks for feature in block.features]


def test_chance_makes_next_to_no_features():
    tables = [measurements(1500, seed) for seed in range(6)]
    assert sum(len(made_names(frame, np.random.RandomState(9).rand(1500) < 0.3)) for frame in tables) <= 1


@given(st.lists(st.sampled_from("+-*/"), min_size=1, max_size=3), st.integers(0, 99))
def test_a_formula_s_name_evaluates_to_its_values(operators, seed):
    frame = pd.DataFrame(np.random.RandomState(seed).randint(-2, 3, (20, 4)) * 1.0, columns=list("abcd"))
    rows = Rows([Feature(name, [name], "number") for name in frame], list(frame.to_numpy().T))
    formula = Formula(list(range(len(operators) + 1)), operators)
    expected = frame.eval(formula.feature(rows).name).replace([np.inf, -np.inf], np.nan)
    np.testing.assert_allclose(formula.values(rows), expected)


@given(st.lists(st.tuples(st.integers(-1, 3), st.sampled_from([np.nan, 0.0, 1.5, -4.0])), min_size=1, max_size=20))
def test_a_row_s_own_number_is_left_out_of_its_mean(cells):
    frame = pd.DataFrame(cells, columns=["level", "x"])
    known = frame[frame.level >= 0]
    means, of_others = level_means(frame.x.to_numpy(), frame.level.to_numpy(), 4)
    np.testing.assert_allclose(means, known.groupby("level").x.mean().reindex(range(5)))
    np.testing.assert_allclose(
        of_others, [known.x[(known.level == level) & (known.index != at)].mean() for at, level in frame.level.items()]
    )
