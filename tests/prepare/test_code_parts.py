"""The parts of codes and addresses."""

import hashlib

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from catleaf.prepare.code_parts import structured_parts
from catleaf.prepare.derive import derive
from catleaf.tables.text import TEXT
from tests.helpers import fitted, settings_for

QUICK = settings_for(encode={"method": "auto"}, auto={"effort": 1})
# A value, the n-th of others like it, and the value's parts.
SHAPES = {
    "AB-1234-X": (
        lambda n: f"{'ABC'[n % 3]}{'ABCD'[n % 4]}-{1000 + n % 50}-{'XY'[n % 2]}",
        {"part 1": "AB", "part 2": 1234, "part 3": "X", "before the second '-'": "AB-1234", "first character": "A"},
    ),
    "C85": (lambda n: f"{'ABC'[n % 3]}{10 + n}", {"letters": "C", "number": 85, "first 2 characters": "C8"}),
    "a.b@mail.com": (
        lambda n: f"{'x.' * (n % 3)}u{n}@{['mail.com', 'uni.ac.uk'][n % 2]}",
        {"part 1": "a.b", "part 2": "mail.com", "after the last '.'": "com"},
    ),
    "ann.lee@mail.com": (
        lambda n: f"u.v{n}@host{n % 5}.com",
        {"part 1": "ann", "part 2": "lee@mail", "part 3": "com", "after '@'": "mail.com"},
    ),
    "10.2.3.4": (
        lambda n: f"10.{n % 3}.{n % 7}.{n}",
        {f"part {at}": value for at, value in enumerate([10, 2, 3, 4], 1)}
        | {"before the second '.'": "10.2", "before the third '.'": "10.2.3"},
    ),
    "SW1A 1AA": (
        lambda n: f"{['N', 'SE', 'B', 'EC'][n % 4]}{n % 9} {n % 7}XY",
        {"part 1": "SW1A", "part 2": "1AA", "letters": "SW", "first character": "S"},
    ),
    "E11.9": (
        lambda n: f"{'EIJK'[n % 4]}{10 + n}" + f".{n % 7}" * (n % 2),
        {"before the first '.'": "E11", "letters": "E", "first 2 characters": "E1"},
    ),
    "02134": (
        lambda n: f"{n * 1237:05}",
        {"first character": "0", "first 2 characters": "02", "first 3 characters": "021"},
    ),
    "https://a.org/news/7?x=1": (
        lambda n: f"https://site{n % 5}.com/{'ab'[n % 2]}/c/d" + f"/{n}" * (n % 3),
        {"host": "a.org", "host and first folder": "a.org/news"},
    ),
    "c7": (lambda n: f"c{n}", {}),
    "deadbeef": (lambda n: hashlib.md5(bytes([n])).hexdigest()[:8], {}),
}


@pytest.mark.parametrize("value", SHAPES)
def test_the_parts_of_a_code(value):
    other, expected = SHAPES[value]
    rules = structured_parts("c", pa.array(list(map(other, range(80))), TEXT))
    parts = {name: derive(rule, {"c": pa.array([value], TEXT)})[0].as_py() for name, rule in rules.items()}
    assert parts == {f"c ({title})": part for title, part in expected.items()}


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.text("aB1é.-/ @", min_size=1, max_size=7), min_size=20, max_size=24, unique=True))
def test_a_part_is_a_piece_of_its_value(values):
    column = pa.array(values, TEXT)
    for rule in structured_parts("c", column).values():
        parts = derive(rule.model_copy(update={"kind": "category"}), {"c": column}).to_pylist()
        assert all(part is None or part in value for part, value in zip(parts, values, strict=True))


def test_only_the_parts_that_help_are_kept():
    random, rows = np.random.RandomState(0), 1500
    network, risky = random.randint(40, size=rows), random.rand(40) < 0.5
    frame = pd.DataFrame(
        {
            "ip": [f"{10 + net % 6}.{net // 6}.{random.randint(250)}.{random.randint(250)}" for net in network],
            "ticket": [f"{random.choice(list('ABCDE'))}{random.randint(900)}" for _ in network],
            "y": risky[network] ^ (random.rand(rows) < 0.1),
        }
    )
    model, *_, held = fitted(frame, QUICK)
    names = [feature.name for feature in model.encoder.features]
    assert "ip (before the second '.') target" in names
    assert not [name for name in names if name.startswith("ticket (") or "ip (part 4)" in name]
    assert "parts of codes that did not help: " in "\n".join(model.encoder.choices)
    assert roc_auc_score(held.y, model.predictions(held.rows)) > 0.85


def test_a_table_of_one_code():
    codes = [f"{'ABC'[number % 3]}{number}" for number in range(120)]
    model, *_, held = fitted(pd.DataFrame({"code": codes, "y": np.arange(120) % 3 == 0}), QUICK)
    assert roc_auc_score(held.y, model.predictions(held.rows)) == 1
