"""What a saved model and its exports hold of the training table, read from their bytes."""

import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from catleaf.evaluate.assessment import Assessment
from catleaf.inference.export.formats import Request, export
from catleaf.model.prepare import prepare
from catleaf.model.update import Update
from catleaf.tables.frames import as_table
from tests.helpers import fitted, settings_for

pytestmark = pytest.mark.filterwarnings("ignore:.*scored as unseen")
QUICK = {"auto": {"effort": 1}, "gb": {"n_estimators": 5}, "split": {"by": "random"}, "audit": {"on_leak": "ignore"}}


def people(rows=600, seed=0):
    """Each person comes a few times, with one name and one secret, neither of which is in any order."""
    random = np.random.RandomState(seed)
    names, secrets = (np.array([tag + random.bytes(5).hex() for _ in range(120)]) for tag in ("name", "secret"))
    who, plan, x = random.randint(120, size=rows), random.randint(5, size=rows), random.randn(rows)
    y = x + np.sin(7 * who) + plan % 2 + random.randn(rows) / 2 > 0.5
    return pd.DataFrame(
        {"name": names[who], "ssn": secrets[who], "plan": np.array(list("edcba"))[plan], "x": x, "y": y.astype(int)}
    )


def members(model, folder):
    model.save(folder / "model")
    with zipfile.ZipFile(folder / "model") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def dictionaries(model, folder):
    tables = [pa.ipc.open_file(data).read_all() for name, data in members(model, folder).items() if "arrow" in name]
    return [table.column(0).to_pylist() for table in tables]


def held(values, contents):
    return {value for value in set(values) if any(value.encode() in content for content in contents)}


def test_a_model_and_its_exports_hold_nothing_of_an_unused_column(tmp_path):
    frame = people()
    model = fitted(frame, settings_for(encode={"method": "auto"}, **QUICK), split=False)[0]
    assert model.unused == {"ssn"}
    later = people(100, seed=1)
    updated = Update.of(model, as_table(later), later.y.to_numpy(), np.ones(100)).applied(0.1)
    files = [list(members(saved, tmp_path).values()) for saved in (model, updated)]
    for request in Request("onnx"), Request("sql", "duckdb"):
        files.append([path.read_bytes() for path in export(model, tmp_path / request.format, request)])
    for contents in files:
        assert held(frame.name, contents) == set(frame.name)
        assert not held([*frame.ssn, *later.ssn], contents)


def test_a_key_that_only_kept_rows_together_is_not_saved(tmp_path):
    frame = people()
    settings = settings_for({"groups": ["ssn"], "drop": ["ssn"]}, encode={"method": "leaf"}, **QUICK)
    model = fitted(frame, settings)[0]
    assert model.unused == {"ssn"} and not held(frame.ssn, members(model, tmp_path).values())
    with_key, without = (model.predictions(model.rows(as_table(rows))) for rows in (frame, frame.drop(columns="ssn")))
    np.testing.assert_array_equal(with_key, without)


def test_only_the_part_of_a_code_that_helps_is_saved_and_watched(tmp_path):
    frame = people(1500).drop(columns="ssn")
    domain = np.where(frame.groupby("name").y.transform("mean") > 0.5, "@one.org", "@two.org")
    frame["name"] += domain
    settings = settings_for({"entity": ["name"]}, encode={"method": "auto"}, **QUICK | {"split": {"by": "group"}})
    model = fitted(frame, settings, split=False)[0]
    assert not model.unused and not held(frame.name.str[:14], members(model, tmp_path).values())
    assert any(view.name.startswith("name ") for view in model.profile.views)


def test_an_unused_column_is_not_quoted_in_the_reason_for_its_type(tmp_path):
    frame = people()
    frame["ssn"] = [f"{at + 100}E4" for at in pd.factorize(frame.name)[0]]
    settings = settings_for(encode={"method": "auto"}, **QUICK)
    assert "E4" in prepare(as_table(frame), settings)[0].preparer.schema.types[1].reason
    model = fitted(frame, settings)[0]
    assert model.unused == {"ssn"} and not held(frame.ssn, [members(model, tmp_path)["manifest.json"]])


@pytest.mark.parametrize("method", ["auto", "loo", "leaf"])
def test_every_saved_dictionary_is_sorted(tmp_path, method):
    frame, random = people(), np.random.RandomState(0)
    words = ["".join(random.permutation(list("aeinrst"))) for _ in range(60)]
    frame["note"] = [" ".join(random.choice(words, 6)) for _ in frame.y]
    data = {"groups": [["ssn", "plan"]], "text": ["note"]}
    settings = settings_for(data, encode={"method": method}, loo={"keys": [["name", "plan"]]}, **QUICK)
    found = [values for values in dictionaries(fitted(frame, settings)[0], tmp_path) if len(values) > 4]
    assert len(found) >= 5 and all(values == sorted(values) for values in found)


def test_codes_follow_the_rows_only_when_asked():
    frame = people()
    preparer = prepare(as_table(frame), settings_for(prepare={"factorize": "categorical"}, **QUICK))[0].preparer
    assert preparer.makers[0].vocabulary.levels.to_pylist() == list(frame.name.unique())


def test_an_update_adds_its_new_values_in_sorted_order():
    model = fitted(people(), settings_for(encode={"method": "loo"}, **QUICK), split=False)[0]
    later = people(200, seed=1)
    updated = Update.of(model, as_table(later), later.y.to_numpy(), np.ones(200)).applied(0.1)
    old, new = (each.preparation.preparer.makers[0].vocabulary.levels.to_pylist() for each in (model, updated))
    assert new == old + sorted(set(later.name))


def test_the_report_still_divides_rows_by_a_column_that_the_model_forgot():
    frame = people(900).assign(tier=lambda rows: "tier " + rows.plan)
    settings = settings_for(encode={"method": "auto"}, **QUICK)
    model, training, _, _ = fitted(frame, settings, split=False)
    assert "tier" in model.unused
    assessment = Assessment({}, model.scored(training), None, {"tier": 1.0}, [], "", {})
    coder = prepare(as_table(frame), settings)[0].preparer
    assert assessment.by_column(model, coder, training, training).segments.shown[0].column == "tier"
