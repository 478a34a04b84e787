"""No command destroys a file of another kind, or an object in a cache."""

import gzip
import os
import shutil
import stat
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from catleaf import CatLeafClassifier, CatLeafRegressor, save
from catleaf.core.saved.archive import write_archive
from catleaf.model.fitted import Model
from tests.helpers import ROOT, churn, outcomes_xy
from tests.projects import Project

pytestmark = pytest.mark.filterwarnings("ignore::catleaf.CatleafWarning")
FIT = "fit churn.csv --target Churn --method leaf --config small.yaml"
COMMANDS = {
    "model": f"{FIT} --no-validate -o",
    "report": f"{FIT} -o {os.devnull} --report",
    "predictions": "predict m1 new.csv -o",
    "reasons": "explain m1 new.csv -o",
    "drift": "drift m1 new.csv --report",
    "markdown": "compare m1 m2 --data new.csv --markdown",
    "plot": "compare m1 m2 --data new.csv --plot",
}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    (frame := churn(200).drop(columns="customer")).to_csv(folder / "churn.csv", index=False)
    churn(100, seed=1).to_csv(folder / "new.csv", index=False)
    (folder / "small.yaml").write_text("gb: {n_estimators: 3}\ncv: {folds: 2}\n")
    for name, trees in {"m1": 3, "m2": 5}.items():
        save(CatLeafClassifier("leaf", n_estimators=trees).fit(frame.iloc[:, :-1], frame.Churn), folder / name)
    save(CatLeafClassifier("leaf", n_estimators=3).fit(*outcomes_xy("queue", 200)), folder / "queue")
    save(CatLeafRegressor("leaf", n_estimators=3).fit(*outcomes_xy("price", 200)), folder / "price")
    return folder


@pytest.fixture(autouse=True)
def _files(sources, tmp_path):
    shutil.copytree(sources, tmp_path, dirs_exist_ok=True)


def refuses(cli, command, path, *more):
    before = Path(path).read_bytes()
    (error,) = cli(*command.split(), *(more or [path]), status=1).err.splitlines()
    assert f"would replace {path}" in error
    assert Path(path).read_bytes() == before


def test_a_model_that_follows_markdown_is_not_overwritten(cli):
    refuses(cli, "compare --markdown", "queue", "queue", "m1", "m2", "--data", "new.csv")


def test_each_output_replaces_its_own_kind_and_no_other(cli):
    written = {
        "table": Path("churn.csv").read_bytes(),
        "notes": b"# Notes\n",
        "picture": b"<svg></svg>",
        "bytes": b"\xff\0",
    }
    out = Path("out.svg")  # a name that every command takes
    for kind, command in COMMANDS.items():
        out.write_bytes(b"")
        cli(*command.split(), out)
        written[kind] = out.read_bytes()
        cli(*command.split(), out)
    written["annotated"] = written["markdown"] + b"\nWe chose m2.\n"
    for kind, command in [*COMMANDS.items(), ("model", "update m1 new.csv -o")]:
        for other in written.keys() - {kind}:
            out.write_bytes(written[other])
            refuses(cli, command, out)


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.parquet"])
def test_predictions_replace_those_of_another_model_or_with_other_columns(cli, name):
    for asked in "price --keep plan", "price", "price --interval 0.9", "queue --keep plan", "m1", "price":
        model, *flags = asked.split()
        cli("predict", model, "new.csv", "-o", name, *flags)


def test_tables_that_resemble_predictions_are_kept(cli):
    X, price = outcomes_xy("price", 20)
    tables = [
        pd.DataFrame({"row": range(20), "price": price}),
        pd.DataFrame({"day": range(20), "price": price / 7}),
        pd.DataFrame({"deal": range(20), "probability": 0.25, "stage": "open"}),
        pd.concat([X.reset_index(names="row"), price / 7], axis=1),
    ]
    for table in tables:
        Path("out.csv.gz").write_bytes(gzip.compress(table.to_csv(index=False).encode()))
        refuses(cli, "predict price new.csv -o", "out.csv.gz")


def test_a_model_replaces_an_old_or_damaged_one_but_no_other_archive(cli):
    for content in (ROOT / "tests/saved/format1/auto.catleaf").read_bytes(), Path("m1").read_bytes()[:500]:
        Path("out").write_bytes(content)
        cli(*COMMANDS["model"].split(), "out")
    write_archive(Model.load("m1").preparation, "out")
    refuses(cli, COMMANDS["model"], "out")
    with zipfile.ZipFile("out", "w") as archive:
        archive.writestr("manifest.json", '{"name": "an add-on"}')
    refuses(cli, COMMANDS["model"], "out")


@pytest.mark.parametrize("form", ["xgboost", "onnx", "sql"])
def test_an_export_replaces_only_an_export(cli, form):
    command = f"export m1 --format {form} -o out"
    for _ in range(2):
        cli(*command.split())
    for path in Path("out").iterdir():
        ours = path.rename("aside")
        path.write_text('{"mine": 1}')
        assert "would replace" in cli(*command.split(), status=1).err
        assert path.read_text() == '{"mine": 1}'
        ours.replace(path)


@pytest.mark.parametrize("link", ["symlink", "hardlink"])
def test_an_update_leaves_dvcs_cache_as_it_was(cli, tmp_path, link):
    project, original = Project(tmp_path), Path("m1").read_bytes()
    project.run("dvc", "init", "--no-scm")
    Path(".dvc/config.local").write_text(f"[cache]\ntype = {link}\n")
    project.run("dvc", "add", "m1")
    (cached,) = Path(".dvc/cache/files/md5").glob("*/*")
    assert cached.samefile("m1")
    Path("current").symlink_to("m1")
    cli("update", "current", "new.csv", "--force")
    assert (list(cached.parent.iterdir()), cached.read_bytes()) == ([cached], original)
    assert Path("current").readlink() == Path("m1")
    assert len(Model.load("m1").preparation.learnt) == 2
    assert Path("m1").stat().st_mode & stat.S_IWUSR
    assert "in a cache" in cli("update", cached, "new.csv", "--force", status=1).err
    assert cached.read_bytes() == original


def test_an_ordinary_link_stays_and_its_file_is_replaced(cli):
    Path("current").symlink_to("m1")
    Path("m1").chmod(0o600)
    cli("update", "current", "new.csv", "--force")
    assert Path("current").is_symlink()
    assert (len(Model.load("m1").preparation.learnt), stat.S_IMODE(Path("m1").stat().st_mode)) == (2, 0o600)
    Path("loop").symlink_to("loop")
    assert "leads back to itself" in cli("predict", "m1", "new.csv", "-o", "loop", status=1).err
