"""`catleaf upgrade`, on projects that the earlier releases made and ran."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catleaf.core.settings import workspace
from catleaf.core.settings.params import load_settings
from catleaf.core.settings.yaml_reader import read_yaml
from catleaf.model.drift.profile import vocabularies
from catleaf.model.fitted import Model
from catleaf.pipeline.project import template
from catleaf.pipeline.project.comments import with_comments, without_comments
from catleaf.pipeline.project.yaml_files import parsed
from catleaf.prepare.store import read_examples
from tests.helpers import ROOT
from tests.projects import Project, stages_run

pytestmark = pytest.mark.filterwarnings("default::catleaf.CatleafWarning")
SAVED = ROOT / "tests/saved"
OWN_STAGE = """\
  # Finance wants this every Monday.
  count:
    cmd: "wc -l < data/predictions/submission.csv > count.txt # lines" # with the header
    deps:
      - data/predictions
    outs:
      - count.txt
"""


@pytest.fixture(params=["format1", "format2"])
def project(request, tmp_path, monkeypatch):
    """Made by `init`, run and committed, with an experiment named eight."""
    shutil.unpack_archive(SAVED / f"{request.param}_repository.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.long
def test_an_old_project_stops_with_advice_and_once_upgraded_gives_its_results(project):
    results = {name: Path("data", name).read_bytes() for name in ("model.catleaf", "predictions/predictions.csv")}
    auc, predictions = project.metrics["auc"], pd.read_csv("data/predictions/predictions.csv")
    project.edit("dvc.yaml", "\nplots:\n", f"\n{OWN_STAGE}\nplots:\n")
    assert "Run `catleaf upgrade`" in project.experiment("train.seed=2", fails=True)
    assert {name: Path("data", name).read_bytes() for name in results} == results

    project.run("catleaf", "upgrade")
    assert stages_run(project.run("dvc", "repro")) == [*template.pipeline()["stages"], "count"]
    # Those releases gave an unseen store no typical one's code. Nothing else may differ.
    model, stores = Model.load("data/model.catleaf"), pd.read_csv("data/input/churn.csv", dtype=str).store
    known = stores.isin(vocabularies(model.preparation.preparer)["store"].levels.to_pylist())
    assert known.mean() > 0.9
    # The last digit depends on the processor, and the project was run on another.
    now = pd.read_csv("data/predictions/predictions.csv")
    pd.testing.assert_frame_equal(now[known], predictions[known], rtol=1e-12, atol=0)
    held_out = read_examples(workspace.TEST_ROWS)
    assert round(model.scored(held_out).auc.value, 6) == project.metrics["auc"]
    model.encoder.blocks[0].fallbacks = None
    assert (round(model.scored(held_out).auc.value, 6), Path("count.txt").read_text().strip()) == (auc, "121")
    assert "eight" in project.run("dvc", "exp", "show", "--csv")
    assert re.search(r"^eight .* 8 ", project.run("catleaf", "compare"), re.MULTILINE)

    project.commit()
    project.experiment("gb.n_estimators=8", flags=["--name", "again"])
    rows = [line.split() for line in project.run("catleaf", "compare", "eight", "again").splitlines()[1:3]]
    assert {row[0] for row in rows} == {"eight", "again"}
    assert json.loads(project.run("dvc", "exp", "diff", "eight", "again", "--json", "--all"))["metrics"]


def test_an_untouched_project_becomes_what_init_makes_and_keeps_its_meaning(project, cli):
    before = load_settings()
    shown = cli("upgrade").out
    assert "+    cmd: python -m stages.encode" in shown and "added stages/encode.py" in shown
    assert read_yaml("dvc.yaml") == template.pipeline() and "#" not in Path("dvc.yaml").read_text()
    assert load_settings() == before
    assert read_yaml("params.yaml")["datasets"]["mine"].keys() == template.parameters()["datasets"]["mine"].keys()
    upgraded = files()
    assert "already" in cli("upgrade").out and files() == upgraded


def test_the_users_stages_values_and_comments_stay(project, cli):
    project.edit("dvc.yaml", "\nplots:\n", f"\n{OWN_STAGE}\nplots:\n")
    project.edit("dvc.yaml", "stages:\n", "# Ask Ops before you change this.\nstages:\n")
    project.edit("dvc.yaml", "      - ${input_dir}\n", "      - ${input_dir}\n      - export.sql # the query\n")
    project.edit("dvc.yaml", "- data/engine.json\n", "- data/engine.json # no idea what this is\n")
    project.edit("dvc.yaml", "cmd: catleaf stage prepare", "desc: slow\n    cmd: nice catleaf stage prepare && sync")
    project.edit("dvc.yaml", "- data/report.html", "- data/report.html:\n          cache: false # for the wiki")
    project.edit("params.yaml", "  max_leaves: 12", "  # 31 overfits\n  max_leaves: 7 # from the sweep")
    cli("upgrade")
    text, stages = Path("dvc.yaml").read_text(), read_yaml("dvc.yaml")["stages"]
    assert text.startswith("# Ask Ops") and OWN_STAGE in text and "# no idea what this is" in text
    assert "      - export.sql # the query\n" in text and "export.sql" in stages["download"]["deps"]
    assert (stages["prepare"]["cmd"], stages["prepare"]["desc"]) == ("nice python -m stages.prepare && sync", "slow")
    assert stages["report"]["outs"] == [{"data/report.html": {"cache": False}}] and "false # for the wiki" in text
    assert "  # 31 overfits\n  max_leaves: 7 # from the sweep\n" in Path("params.yaml").read_text()


def test_an_absent_key_is_added_with_the_value_that_its_absence_meant(project, cli):
    Path("params.yaml").write_bytes(b"\xef\xbb\xbfdataset: mine\r\ndatasets: {mine: {target: y}}\r\nengine:\r\n")
    before = load_settings()
    cli("upgrade")
    params = read_yaml("params.yaml")
    assert load_settings() == before and (params["split"]["by"], params["engine"]["kind"]) == ("random", "local")
    assert "  refit: false # true fits" in Path("params.yaml").read_text()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("stages/train.py", "print('mine')", "need these names: 'stages/train.py'"),
        ("params.yaml", "gb: {n_estimator: 3}", "gb.n_estimator is not a parameter"),
        ("dvc.yaml", "stages: {a: {cmd: ls}}", "not made by `catleaf init`"),
        ("dvc.yaml", "stages:\n\ta: 1", "line 2 is not valid YAML"),
        ("catleaf.yaml", "version: 10.0.0", "newer than"),
    ],
)
def test_a_refused_upgrade_changes_nothing(project, cli, name, text, message):
    Path("stages").mkdir()
    Path(name).write_text(text)
    before = files()
    assert message in cli("upgrade", status=1).err and files() == before


def test_an_edited_script_survives_when_an_old_experiment_brings_its_pipeline_back(project, cli):
    old = Path("dvc.yaml").read_text()
    cli("upgrade")
    project.edit("stages/train.py", '"""', '"""Edited. ')
    Path("dvc.yaml").write_text(old)
    cli("upgrade")
    assert read_yaml("dvc.yaml") == template.pipeline() and "Edited." in Path("stages/train.py").read_text()


VALUES = ["1", "'a # b'", "a#b", "[1,\n    2]", "|\n    one # two\n\n    # three", "\n    - x\n    - y: 1", "null"]
REMARKS = st.sampled_from(["", "# note", '# it\'s "odd": [', "## ñ"])


@given(st.lists(st.tuples(REMARKS, st.sampled_from(VALUES), REMARKS), min_size=1, max_size=5))
def test_taking_comments_out_and_back_keeps_them_and_the_content(entries):
    lines = ["top:"]
    for at, (above, value, beside) in enumerate(entries):
        lines += [f"  {above}", f"  key{at}: {value} {beside if value[0] != '|' else ''}".rstrip()]
    text = "\n".join(lines) + "\n"
    content, comments = without_comments(text)
    again = with_comments(content, comments)
    assert parsed(again) == parsed(text)
    assert [again.count(remark) for remark in ("# note", "odd", "ñ")] == [
        text.count(remark) for remark in ("# note", "odd", "ñ")
    ]
