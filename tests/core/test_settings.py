import re

import pytest

from catleaf import CatleafError
from catleaf.core.settings.params import load_settings
from catleaf.core.settings.sections import Dataset, ReadOptions, Settings
from catleaf.core.settings.yaml_reader import read_yaml
from tests.helpers import ROOT

SECTIONS = [name for name in Settings.model_fields if name not in ("dataset", "datasets", "input_dir")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gb: {n_estimator: 5}", "gb.n_estimator is not a parameter. Did you mean 'n_estimators'?"),
        ("gb: {n_estimators: 0}", "gb.n_estimators is 0, but it should be greater than or equal to 1."),
        ("gb: {n_estimators: true}", "gb.n_estimators is True, but it should be a number."),
        ("gb: {learning_rate: .nan}", "gb.learning_rate is nan"),
        ("gb: {max_leaves: null}", "gb needs max_leaves or max_depth"),
        ("encode: {method: leaves}", "should be 'leaf', 'loo', 'auto' or 'none'"),
        ("loo: {smoothing: -1}", "loo.smoothing is -1, but it should be 'auto' or a number"),
        ("train: {C: 0}", "train.C is 0"),
        ("train: {threshold: 2}", "train.threshold is 2"),
        ("dataset: adlt\ndatasets: {adult: {}}", "Did you mean 'adult'?"),
        ("datasets: {a: {derived: {b: {column: c, pattern: '('}}}}", "datasets.a.derived.b has a pattern"),
        ("datasets: {a: {train: {sha256: null}}}", "datasets.a.train.from is missing"),
        ("gb:\n\tseed: 1", "line 2 is not valid YAML"),
        ("gb: {seed: 1}\ngb: {seed: 2}", "duplicate key"),
        ("- a", "should hold 'name: value' lines"),
    ],
)
def test_one_clear_message(tmp_path, text, message):
    (tmp_path / "params.yaml").write_text(text)
    with pytest.raises(CatleafError, match=re.escape(message)):
        load_settings(tmp_path / "params.yaml")


def test_yaml_is_read_as_dvc_reads_it(tmp_path):
    (tmp_path / "p.yaml").write_text("train: {C: 1e-05}\ndatasets: {a: {positive: no, target: 2024, drop: x}}")
    settings = load_settings(tmp_path / "p.yaml")
    data = settings.datasets["a"]
    assert (settings.train.C, data.positive, data.target, data.drop) == (1e-5, "no", "2024", ["x"])


def test_params_yaml_lists_every_key_at_its_default():
    listed = read_yaml(ROOT / "params.yaml")
    # A file that leaves these two out was written when that meant random, and no refit.
    # The examples are public, and keep the codes of first appearance that their recipes have.
    defaults = Settings(split={"by": "auto"}, predict={"refit": "auto"}, prepare={"factorize": "categorical"})
    assert (Settings().split.by, Settings().predict.refit) == ("random", False)
    assert {name: listed[name] for name in SECTIONS} == defaults.model_dump(include=set(SECTIONS))
    assert listed["datasets"]["mine"].keys() == Dataset.model_fields.keys()
    assert listed["datasets"]["mine"]["read"].keys() == ReadOptions.model_fields.keys()


def test_every_key_is_documented():
    page = (ROOT / "docs/parameters.md").read_text()
    keys = [f"{name}.{key}" for name in SECTIONS for key in Settings().model_dump()[name]]
    assert [key for key in (*keys, *Dataset.model_fields, *ReadOptions.model_fields) if f"`{key}`" not in page] == []
