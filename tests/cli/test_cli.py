import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xgboost

from tests.helpers import ROOT, churn, repository_settings

pytestmark = pytest.mark.filterwarnings("default::catleaf.CatleafWarning")


@pytest.fixture
def model(cli, churn_file):
    cli("fit", churn_file, "--target", "churn", "--id", "customer", "--method", "leaf", "--no-validate", "-o", "model")
    return "model"


def table(text):
    return pd.read_csv(io.StringIO(text), dtype={"customer": str}, keep_default_na=False)


def test_fit_says_what_it_chose_and_its_estimate_holds(cli, churn_file):
    fit = cli("fit", churn_file, "--target", "Churn", "--id", "customer", "-o", "model", "--json")
    assert "'Yes' is positive" in fit.err
    assert "large categories, as statistics: 'store'" in fit.err
    churn(3000, seed=1).to_csv("new.csv", index=False)
    estimate, measured = json.loads(fit.out), json.loads(cli("evaluate", "model", "new.csv", "--json").out)
    known = estimate.pop("known")  # as the new rows' stores are
    assert estimate["auc"] < known["auc_low"] < measured["auc"] < known["auc_high"]
    assert measured.keys() == estimate.keys() == json.loads((ROOT / "metrics/auc.json").read_text()).keys()


def test_a_spreadsheet_export_scores_as_the_clean_file_does(cli, model):
    frame = churn(200, seed=1)
    frame.to_csv("clean.csv", index=False)
    frame = (
        frame.assign(joined=pd.to_datetime(frame.joined).dt.strftime("%d.%m.%Y"), note="é")
        .iloc[:, ::-1]
        .rename(columns=str.upper)
    )
    Path("export.csv").write_bytes(
        ("Kunden\r\n\r\n" + frame.to_csv(sep=";", decimal=",", index=False)).encode("cp1252")
    )
    clean = cli("predict", model, "clean.csv").out
    assert cli("predict", model, "export.csv").out == clean
    assert list(table(clean)) == ["customer", "probability", "Churn"]
    assert table(clean).customer.tolist() == frame.CUSTOMER.tolist()


def test_kept_columns_come_through_as_they_were_written(cli, model):
    frame = churn(30, seed=1).assign(note=["=1+1", "NA", "a,b"] * 10, row="x", Churn_="y")
    frame.to_csv("new.csv", index=False)
    plain = table(cli("predict", model, "new.csv").out)
    text = cli("predict", model, "new.csv", "--keep", "STORE,note", "customer", "Churn", "Churn_").out
    kept = pd.read_csv(io.StringIO(text), dtype={"store": str}, keep_default_na=False)
    assert list(kept) == ["customer", "store", "note", "Churn__", "Churn_", "probability", "Churn"]
    assert kept[list(plain)].equals(plain) and kept.store.equals(frame.store) and kept.Churn__.equals(frame.Churn)
    assert kept.note[:3].tolist() == ["'=1+1", "NA", "a,b"]
    frame.drop(columns="customer").to_csv("bare.csv", index=False)
    assert cli("predict", model, "bare.csv", "--keep", "row").out.splitlines()[1].startswith("1,x,")
    assert "Did you mean 'note'?" in cli("predict", model, "new.csv", "--keep", "notes", "-o", "out.csv", status=1).err
    assert not Path("out.csv").exists()


def test_training_conventions_settle_a_lone_ambiguous_row(cli):
    rows = [f"{day:02d}/01/2024;{day}.000,5;{int(day > 14)}\n" for day in range(1, 29)]
    Path("train.csv").write_text("day;amount;y\n" + "".join(rows * 3))
    cli("fit", "train.csv", "--target", "y", "--no-validate", "-o", "model")
    Path("one.csv").write_text("day;amount\n02/01/2024;20.000\n")
    row = table(cli("explain", "model", "one.csv", "--top", 4).out).iloc[0]
    values = {row[f"reason_{rank}"]: str(row[f"value_{rank}"]) for rank in range(1, 5)}
    assert (values["day (trend)"], values["amount"]) == ("2024-01-02", "20000")
    Path("us.csv").write_text("day;amount\n01/02/2024;1\n01/25/2024;1\n")
    assert "line 3, column 'day'" in cli("predict", "model", "us.csv", status=1).err


def test_formulas_stay_text(cli, model):
    ids = ["=1+1", "@SUM(A1)", "-5", "+1 555", 'a,"b"', "007"]
    churn(6).assign(customer=ids).to_csv("new.csv", index=False)
    assert table(cli("predict", model, "new.csv").out).customer.tolist() == [
        "'=1+1",
        "'@SUM(A1)",
        "-5",
        "'+1 555",
        'a,"b"',
        "007",
    ]
    cli("predict", model, "new.csv", "-o", "out.parquet")
    assert pd.read_parquet("out.parquet").customer.tolist() == ids


def test_many_batches_stay_in_order_and_a_late_error_leaves_the_old_output(cli, model):
    frame = churn(120_000, seed=2)
    frame.to_csv("big.csv", index=False)
    cli("predict", model, "big.csv", "-o", "out.csv.gz")
    assert pd.read_csv("out.csv.gz").customer.tolist() == frame.customer.tolist()
    before = Path("out.csv.gz").read_bytes()
    with Path("big.csv").open("a") as file:
        file.write("x,pro,001,many,1,2022-01-01,No\n")
    assert (
        "big.csv, line 120,002, column 'months': 'many' is not a number"
        in cli("predict", model, "big.csv", "-o", "out.csv.gz", status=1).err
    )
    assert Path("out.csv.gz").read_bytes() == before


def test_a_file_of_only_a_header(cli, model):
    churn(5)[:0].to_csv("none.csv", index=False)
    assert cli("predict", model, "none.csv").out == "customer,probability,Churn\n"


def test_pipes(cli, model, churn_file, tmp_path):
    command = [sys.executable, "-m", "catleaf", "predict", tmp_path / model, "-"]
    done = subprocess.run(command, input=churn_file.read_bytes(), capture_output=True, check=True, cwd=ROOT)
    assert done.stdout.decode() == cli("predict", model, churn_file).out


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "catleaf", "fit", "--help"],
        capture_output=True,
        text=True,
        check=True,
        cwd=ROOT,
    )
    assert "--target" in done.stdout
    assert [name for name in ("numpy", "pyarrow", "pydantic") if name in done.stderr] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit gone.csv --target y -o m", "gone.csv does not exist"),
        ("fit churn.csv -o m", "No target is set"),
        ("fit churn.csv --target plan --task binary -o m", "has 3 values"),
        ("fit churn.csv --target Churn -o churn.csv", "would overwrite"),
        ("fit churn.csv --target Churn -o churn.csv/m", "not a writable folder"),
        ("fit churn.csv --target Churn -o m --effort 9", "auto.effort is 9"),
        ("fit churn.csv --target Churn -o m --drop plan,stor", "Did you mean 'store'"),
        ("predict churn.csv churn.csv", "is not a catleaf model"),
        ("compare", "no dvc.yaml here"),
        ("init new --data churn.csv --target nothing", "no column 'nothing'"),
        ("stage encode train", "Run `catleaf upgrade`"),
        ("upgrade", "no dvc.yaml here"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(cli, churn_file, arguments, message):
    before = churn_file.read_bytes()
    (error,) = [line for line in cli(*arguments.split(), status=1).err.splitlines() if line.startswith("error:")]
    assert message in error
    assert (list(churn_file.parent.iterdir()), churn_file.read_bytes()) == ([churn_file], before)


def test_inspect(cli, tmp_path):
    churn(300).assign(shop_id=lambda frame: frame.months * 7).to_csv("a.csv", sep=";", decimal=",", index=False)
    out = cli("inspect", "a.csv", "--target", "Churn").out
    for expected in (
        "300 rows",
        "semicolons",
        "decimal comma",
        "leading zeros",
        "'shop_id' holds whole numbers that look like categories",
        "'customer' is different in every row",
        "'Yes' is positive",
    ):
        assert expected in out


def test_reasons_sum_to_the_score(cli, model, churn_file):
    reasons = table(cli("explain", model, churn_file, "--top", 2).out)
    total = reasons.baseline + reasons.contribution_1 + reasons.contribution_2 + reasons.other
    np.testing.assert_allclose(total, reasons.score, atol=1e-9)
    np.testing.assert_allclose(
        1 / (1 + np.exp(-total)), table(cli("predict", model, churn_file).out).probability, atol=1e-5
    )
    assert (reasons.contribution_1.abs() >= reasons.contribution_2.abs()).all()


def test_saved_models_are_compared_on_new_rows(cli, model, churn_file):
    cli("fit", churn_file, "--target", "Churn", "--no-validate", "-o", "auto")
    churn(3000, seed=1).to_csv("new.csv", index=False)
    best = cli("compare", model, "auto", "--data", "new.csv").out.splitlines()[1].split()
    assert (best[0], best[-1]) == ("auto", "better")
    assert "target statistics" in cli("export", "auto", "-o", "out", "--format", "xgboost", status=1).err


def test_stock_xgboost_scores_an_export_from_its_description(cli, model):
    frame = churn(300, seed=1).assign(plan=lambda frame: frame.plan.replace({"team": "unseen", "pro": None}))
    frame.to_csv("new.csv", index=False)
    cli("export", model, "-o", "out")
    days = pd.to_datetime(frame.joined)
    parts = {
        "days since 1970": (days - pd.Timestamp(0)).dt.days,
        "month": days.dt.month,
        "day of month": days.dt.day,
        "weekday": days.dt.day_of_week,
    }
    columns = []
    for feature in json.loads(Path("out/features.json").read_text())["features"]:
        values = frame[feature["column"]]
        if feature["kind"] == "category":
            codes = {level: code for code, level in enumerate(feature["levels"])}
            values = values.map(codes).fillna(feature["unseen"]).where(values.notna(), feature["missing"])
        columns.append(parts[feature["part"]] if feature["kind"] == "date" else values)
    stock = xgboost.Booster(model_file="out/model.json").predict(xgboost.DMatrix(np.array(columns, float).T))
    np.testing.assert_allclose(stock, table(cli("predict", model, "new.csv").out).probability, atol=1e-6)


def test_ucis_adult_test_file_evaluates_as_it_is(cli, public_data):
    names = ",".join(repository_settings().data.read.names)
    cli(
        "fit",
        public_data / "adult/adult.data",
        "--names",
        names,
        "--target",
        "income",
        "--method",
        "leaf",
        "--no-validate",
        "-o",
        "model",
    )
    figures = json.loads(cli("evaluate", "model", public_data / "adult/adult.test", "--json").out)
    assert (figures["rows"], figures["auc"] > 0.924, round(figures["calibration"], 1)) == (16_281, True, 1.0)


def test_a_wide_title_an_odd_delimiter_and_a_blank_row(cli):
    frame = churn(100)[["plan", "months", "Churn"]]
    Path("a.csv").write_text("Export~made today~by hand\n\n" + frame.to_csv(sep="~", index=False))
    cli("fit", "a.csv", "--target", "Churn", "--delimiter", "~", "--no-validate", "-o", "model")
    Path("new.csv").write_text("plan~months\npro~1\n~\nteam~2\n")
    assert table(cli("predict", "model", "new.csv").out).row.tolist() == [1, 3]


def test_the_training_sheet_is_preferred(cli):
    with pd.ExcelWriter("book.xlsx") as book:
        churn(60).to_excel(book, sheet_name="small", index=False)
        churn(90).to_excel(book, sheet_name="large", index=False)
    cli("fit", "book.xlsx", "--target", "Churn", "--sheet", "small", "--no-validate", "-o", "model")
    assert len(table(cli("predict", "model", "book.xlsx").out)) == 60
