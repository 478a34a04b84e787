"""Linked groups and history, for several classes and a number: they find a real signal, and none in shuffled rows."""

import numpy as np
import pandas as pd
import pytest

from tests.helpers import fitted, sales, settings_for

pytestmark = [
    pytest.mark.filterwarnings("ignore::catleaf.CatleafWarning"),
    pytest.mark.parametrize("task", ["multiclass", "regression"]),
]
ROWS = 1800
LINKED = {"groups": ["card", "phone"], "drop": ["card", "phone"]}


def households(task):
    """Three rows share a level of takings. The first two share a card and the last two a phone, so only links tell."""
    random, (home, member) = np.random.RandomState(0), np.divmod(np.arange(ROWS), 3)
    keys = {"card": np.where(member < 2, "c", "d"), "phone": np.where(member > 0, "p", "q")}
    frame = sales(ROWS).assign(**{name: np.char.add(kind, home.astype(str)) for name, kind in keys.items()})
    frame[list(keys)] = frame[list(keys)].to_numpy()[order := random.permutation(ROWS)]
    y = np.exp(random.randn(ROWS)[home] / 2 + 0.05 * random.randn(ROWS))[order]
    y = pd.qcut(y, 3, ["low", "middle", "high"]).astype(str) if task == "multiclass" else y
    return frame.drop(columns="takings").assign(y=y)


def aucs(frame, data, scheme, by):
    """On the training rows, where a leak would show, and on the held-out ones."""
    sections = {"encode": {"method": "loo"}, "train": {"model": "tree", "max_depth": 3}, "loo": {"scheme": scheme}}
    model, _, _, held_out = fitted(frame, settings_for(data, split={"by": by, "test_size": 0.3}, **sections))
    return model.train_auc, model.scored(held_out).auc.value


def test_a_linked_groups_other_members_tell_the_outcome(task):
    frame = households(task)
    assert aucs(frame, LINKED, "guarded", "random")[1] > 0.8
    assert aucs(frame, LINKED, "guarded", "group")[1] < 0.55


@pytest.mark.parametrize(
    ("scheme", "by", "data"),
    [
        ("guarded", "random", {}),
        ("kfold", "group", {}),
        ("ordered", "random", {}),
        ("guarded", "time", {"time": "at"}),
        ("guarded", "time", {"time": "at", "entity": ["shop"], "label_delay": "0s"}),
        ("greedy", "random", {}),
    ],
)
def test_shuffled_outcomes_give_no_skill_unless_the_scheme_is_greedy(task, scheme, by, data):
    frame = households(task)
    training, held_out = aucs(frame.assign(y=np.random.RandomState(1).permutation(frame.y)), LINKED | data, scheme, by)
    assert held_out == pytest.approx(0.5, abs=0.05)
    # A tree of eight leaves finds a little in any noise.
    assert training > 0.7 if scheme == "greedy" else training < 0.62
