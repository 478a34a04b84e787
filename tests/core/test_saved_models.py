import json
import os
import shutil
import subprocess
import sys
import zipfile
from dataclasses import make_dataclass

import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version
from sklearn.base import clone

from catleaf import CatLeafClassifier, CatleafError, LeafLogisticClassifier, load, pipeline, read_table, save
from catleaf.core.saved import archive, records
from catleaf.core.settings import workspace
from catleaf.core.settings.params import load_settings
from catleaf.core.settings.yaml_reader import read_yaml
from catleaf.evaluate.assessment import Assessment
from catleaf.evaluate.comparison import Run, compare
from tests.helpers import ROOT, churn_xy
from tests.saved.write_blends import answers
from tests.saved.write_examples import KINDS

SAVED = ROOT / "tests/saved"
EXAMPLE = SAVED / "format1/none_tree.catleaf"


@pytest.mark.parametrize(
    "path", sorted(SAVED.glob("format*/*.catleaf")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_models_of_every_release_still_predict_the_same(path):
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    rows = read_table(path.with_name("rows.csv"), as_text=True)
    # The first set was written when a tree could still answer exactly 1.
    tolerance = 1e-6 if path.parent.name == "format1" else 1e-9
    np.testing.assert_allclose(load(path).predict_proba(rows)[:, 1], expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("folder", sorted(SAVED.glob("related*")), ids=lambda path: path.name)
def test_models_with_related_tables_of_every_release_still_predict_the_same(folder):
    found, wanted = load(folder / "model.catleaf", related=folder / "shop").predict_active(), folder / "expected.csv"
    assert dict(zip(found.customer_id, found.y, strict=True)) == pytest.approx(
        pd.read_csv(wanted, index_col="customer_id").y.to_dict(), abs=1e-9
    )


@pytest.mark.parametrize("path", sorted(SAVED.glob("blends*/*.catleaf")), ids=lambda path: path.stem)
def test_blends_of_every_release_still_predict_the_same(path):
    expected, model = json.loads(path.with_name("expected.json").read_text())[path.stem], load(path)
    assert {learner.record for learner in model._model.blend.learners} == {"trees", "linear", "network", "extra_trees"}
    assert {block.record for block in model._model.encoder.blocks} >= {"arithmetic", "relative", "text"}
    np.testing.assert_allclose(answers(model, read_table(path.with_name("rows.csv"), as_text=True)), expected, 1e-6)


@pytest.mark.parametrize("path", sorted(SAVED.glob("format*/params.yaml")), ids=lambda path: path.parent.name)
def test_parameters_of_every_release_still_open(path):
    assert load_settings(path).datasets["titanic"].groups == [["ticket"], ["surname", "fare"]]


@pytest.mark.parametrize("kind", KINDS)
def test_round_trip_without_pickle(tmp_path, kind):
    X, y = churn_xy(300)
    model = CatLeafClassifier(**KINDS[kind]).fit(X, y)
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    np.testing.assert_array_equal(clone(loaded).fit(X, y).predict_proba(X), model.predict_proba(X))
    with zipfile.ZipFile(tmp_path / "model") as members:
        assert {name.rpartition(".")[2] for name in members.namelist()} <= {"json", "npy", "arrow", "ubj"}


def test_a_new_process_predicts_identically(tmp_path):
    X, y = churn_xy(300)
    model = LeafLogisticClassifier(10).fit(X, y == "Yes")
    save(model, tmp_path / "model")
    X.to_csv(tmp_path / "rows.csv", index=False)
    subprocess.run(
        [
            sys.executable,
            "-m",
            "catleaf",
            "predict",
            tmp_path / "model",
            tmp_path / "rows.csv",
            "-o",
            tmp_path / "out.parquet",
        ],
        check=True,
        cwd=ROOT,
    )
    np.testing.assert_array_equal(pd.read_parquet(tmp_path / "out.parquet").probability, model.predict_proba(X)[:, 1])
    assert load(tmp_path / "model").classes_.tolist() == [False, True]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"format_version": 1', b'"format_version": 3', r"edited was saved by a newer catleaf \(format version 3"),
        (b'"threshold": 0.3', b'"threshold": 0.4', "manifest.json fails its checksum"),
        (b"basic", b"basil", r"edited is damaged.*\.arrow fails its checksum"),
    ],
)
def test_edited_and_newer_models_are_refused(tmp_path, old, new, message):
    with zipfile.ZipFile(EXAMPLE) as source, zipfile.ZipFile(tmp_path / "edited", "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(old, new))
    with pytest.raises(CatleafError, match=message):
        load(tmp_path / "edited")


def with_state(path, change):
    """A whole, well-formed file such as a later release might write."""
    with zipfile.ZipFile(path) as source:
        members = {name: source.read(name) for name in source.namelist()}
    manifest = json.loads(members["manifest.json"])
    change(manifest["state"])
    manifest["checksum"] = archive._checksum([manifest["state"], manifest["files"]])
    with zipfile.ZipFile(path, "w") as copy:
        for name, data in (members | {"manifest.json": json.dumps(manifest)}).items():
            copy.writestr(name, data)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda state: state["preparation"]["task"].update(type="ranking"), "task 'ranking'"),
        (lambda state: state["encoder"]["blocks"].append({"type": "images"}), "block 'images'"),
        (lambda state: state["blend"]["learners"].append({"type": "oracle"}), "learner 'oracle'"),
        (lambda state: state["blend"].update(temperature=2), "key blend.temperature"),
        (lambda state: state["blend"]["learners"][0]["ensembles"][0].update(link="probit"), "value 'probit'"),
        (lambda state: state["settings"]["gb"].update(momentum=1), "parameter unknown here, in gb"),
    ],
)
def test_what_this_release_does_not_know_is_never_skipped(tmp_path, change, named):
    save(load(EXAMPLE), tmp_path / "model")
    with_state(tmp_path / "model", change)
    with pytest.raises(CatleafError, match=f"saved by a newer catleaf .*{named}"):
        load(tmp_path / "model")


def test_a_field_can_be_renamed_without_changing_the_format(monkeypatch):
    monkeypatch.setattr(records, "_classes", {})
    renamed = make_dataclass("Renamed", ["name", "rows", "digest", "ids"])
    with pytest.raises(TypeError, match="differ in"):
        records.saved("learnt")(renamed)
    record = {"type": "learnt", "source": "a.csv", "rows": 3, "digest": 7, "ids": "x"}
    records.saved("learnt", source="name")(renamed)
    assert records.unpack(record, "learnt", {}) == renamed("a.csv", 3, 7, "x")
    assert records.pack(renamed("a.csv", 3, 7, "x"), "learnt", {}) == record


def test_an_experiment_of_format_1_is_repeated_and_compared_with_the_new_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.unpack_archive(SAVED / "format1_project.zip")
    predictions = pd.read_csv(workspace.PREDICTIONS / "predictions.csv")
    old = Run.of("old", archive.read_archive(Assessment, workspace.ASSESSMENT))
    params = read_yaml(workspace.PARAMS)
    # That release gave an unseen store no typical one's code. Nothing else may differ.
    monkeypatch.setattr("catleaf.features.blocks.plain._typical", lambda *_: None)
    for step in "prepare", "encode", "train", "baselines", "evaluate", "predict":
        getattr(pipeline, step)(params)
    result = compare([old, Run.of("new", archive.read_archive(Assessment, workspace.ASSESSMENT))], None, [])
    assert {entry.verdict for entry in result.entries} == {"baseline", "within noise"}
    if Version(xgboost.__version__) < Version("3.3"):  # A later one may draw other columns from the same seed.
        assert [entry.difference for entry in result.entries] == [0, 0]
        # The last digit depends on the processor.
        pd.testing.assert_frame_equal(
            pd.read_csv(workspace.PREDICTIONS / "predictions.csv"), predictions, rtol=1e-12, atol=0
        )


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_any_damage_is_refused_or_harmless(tmp_path_factory, where, truncate):
    content, path = bytearray(EXAMPLE.read_bytes()), tmp_path_factory.mktemp("damage") / "model"
    at = int(where * len(content))
    content[at] ^= 0xFF
    path.write_bytes(content[:at] if truncate else content)
    try:
        model = load(path)
    except CatleafError as error:
        assert str(path) in str(error)
    else:
        X, _ = churn_xy(20)
        np.testing.assert_array_equal(model.predict_proba(X), load(EXAMPLE).predict_proba(X))


def test_a_full_disk_leaves_the_previous_model(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "model").write_bytes(b"previous")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(CatleafError, match="No space left"):
        save(load(EXAMPLE), tmp_path / "model")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("model", b"previous")]


def test_a_kill_leaves_the_previous_file(tmp_path):
    (tmp_path / "model").write_bytes(b"previous")
    script = "import os, sys\nfrom catleaf.core.atomic import atomic_write\n"
    script += "with atomic_write(sys.argv[1]) as f: f.write(b'half'); f.flush(); os.kill(os.getpid(), 9)"
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "model"], cwd=ROOT).returncode == -9
    assert (tmp_path / "model").read_bytes() == b"previous"
