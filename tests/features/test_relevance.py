"""Columns that say nothing of the outcome are left out, and no others."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

from catleaf.features.association import Errors
from catleaf.features.methods import choose_encoder
from catleaf.model.prepare import prepare
from catleaf.tables.frames import as_table
from tests.helpers import settings_for


def table_with_noise(columns, rows=2400):
    """`left` and `right` count only together."""
    random = np.random.RandomState(0)
    frame = pd.DataFrame(random.randn(rows, 3), columns=["plain", "left", "right"])
    frame["y"] = frame.plain + 2 * np.sign(frame.left * frame.right) + random.randn(rows) > 0
    for at in range(columns):
        frame[f"noise {at}"] = random.randn(rows) if at % 2 else random.choice(list("abcdefg"), rows)
    return frame


def columns_read(frame):
    settings = settings_for(encode={"method": "auto"})
    encoder = choose_encoder(prepare(as_table(frame), settings)[1], settings)
    return {name for feature in encoder.features for name in feature.sources}, " ".join(encoder.decisions)


def test_noise_is_left_out_and_an_interaction_is_kept():
    read, decisions = columns_read(table_with_noise(24))
    assert read >= {"plain", "left", "right"} and len(read) <= 7
    assert "no test links them to the outcome: 'noise" in decisions


def test_a_few_useless_columns_stay():
    frame = table_with_noise(4)
    assert columns_read(frame)[0] == set(frame) - {"y"}


@pytest.mark.parametrize("levels", [0, 3, 400])
def test_chance_gives_small_p_values_no_more_often_than_they_say(levels):
    random = np.random.RandomState(0)
    errors = Errors((random.rand(1, 1000) < 0.03) * 1.0)
    columns = (random.randint(levels, size=1000) if levels else random.randn(1000) for _ in range(400))
    p = np.array([errors.p_value(column, bool(levels)) for column in columns])
    assert 0.01 < np.mean(p < 0.05) < 0.08


def test_a_category_is_tested_as_by_chi_square():
    random = np.random.RandomState(0)
    level = random.randint(5, size=5000)
    y = random.rand(5000) < 0.4 + 0.018 * level
    expected = chi2_contingency(pd.crosstab(level, y)).pvalue
    assert expected < 0.1 and Errors(y[None] * 1.0).p_value(level, True) == pytest.approx(expected, rel=0.05)
