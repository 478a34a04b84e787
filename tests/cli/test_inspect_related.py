"""What inspect, update, drift and the report do with related tables."""

import html
from pathlib import Path

import pandas as pd
import pytest

from catleaf import load, make_labels
from catleaf.cli.main import main
from catleaf.core.settings.params import load_settings
from catleaf.evaluate.dependence import dependences
from catleaf.model.preparation import labelled_examples
from catleaf.tables.frames import as_table
from tests.shops import CHURN, shop, write_tables

pytestmark = pytest.mark.xdist_group("inspect related")
TABLES = shop()
LABELS = make_labels(TABLES, events="orders", entity="customer_id", outcome="none", horizon="30d")
ORDERS = TABLES["orders"]


def with_late_column(monkeypatch):
    for module in ("model.related", "cli.inspect_database"):
        found = {"customers": {"age": "it tells <b>later</b> orders"}}
        monkeypatch.setattr(f"catleaf.{module}.overwritten_columns", lambda *_, found=found: found)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """A folder with the shop, the part of it before February, and a model and a report of that part."""
    folder = tmp_path_factory.mktemp("shop")
    write_tables(folder / "shop", TABLES)
    early = ORDERS[ORDERS.ordered_at < "2024-02-01"]
    write_tables(folder / "early", {"customers": TABLES["customers"], "orders": early, "<i>": TABLES["products"]})
    (folder / "few.yaml").write_text("{gb: {n_estimators: 15}, train: {C: 0.1}, cv: {folds: 2}}")
    flags = ["--method", "leaf", "--config", f"{folder}/few.yaml", "--report", f"{folder}/report.html", "--quiet"]
    with pytest.MonkeyPatch.context() as monkeypatch:
        with_late_column(monkeypatch)
        main(["fit", "--related", f"{folder}/early", *CHURN, *flags, "-o", f"{folder}/model"])
    return folder


def test_inspect_shows_keys_times_links_and_how_a_file_joins(cli, monkeypatch):
    with_late_column(monkeypatch)
    orders = ORDERS.assign(customer_id=ORDERS.customer_id.mask(ORDERS.index < 10).mask(ORDERS.index == 10, "gone"))
    write_tables(Path("shop"), TABLES | {"orders": orders})
    LABELS.to_csv("labels.csv", index=False)
    out = " ".join(cli("inspect", "labels.csv", "--related", "shop", "--categorical", "orders.amount").out.split())
    for said in (
        f"orders: {len(ORDERS):,} rows, 5 columns key 'order_id' time 'ordered_at', from {ORDERS.ordered_at.min()} to",
        f"'customer_id' to 'customers': 99.9% of the {len(ORDERS) - 10:,} rows with a value match",
        "time that of its row in 'orders'",
        "known at the day's end overwritten 'age': it tells <b>later</b> orders",
        "No time was found in 'products'.",
        "labels.csv and these tables link 'customer_id' to 'customers': 100% of rows match",
    ):
        assert said in out


@pytest.mark.parametrize("odd", ["null", "1e3", "a: b #c", "? [x], {y}", 'it\'s "é" 😀', "x:y?", "*a\x1b"])
def test_the_declaration_reads_back_and_gives_the_same_tables(cli, odd):
    people = pd.DataFrame({odd: ["a", "b", "c"], "age": [3, 4, 5]})
    visits = pd.DataFrame({odd: ["a", "a", "b"], "year": [2001, 2002, 2003]})
    write_tables(Path("db"), {"people": people, odd: visits})
    Path("given.json").write_text(
        pd.Series({"tables": {"people": {"key": odd}, odd: {"time": "year", "links": {odd: "people"}}}}).to_json(
            force_ascii=False
        )
    )
    out = cli("inspect", "--related", "db", "--config", "given.json").out
    assert "\x1b" not in out and "from 2001 to 2003; known at the year's end" in out
    Path("params.yaml").write_text(out[out.index("# To correct") :])
    assert load_settings().tables == load_settings("given.json").tables
    assert cli("inspect", "--config", "params.yaml").out == out


def test_inspect_names_what_a_model_needs_and_how_its_labels_were_made(fitted, cli):
    out = cli("inspect", fitted / "model").out
    assert "labels: 1 for no orders within 30 days of a cut-off, for each 'customer_id' with an event in the 90" in out
    needs = out.partition("What it needs")[2].partition("How good")[0]
    assert "orders: 'order_id', 'customer_id', 'ordered_at'" in needs and "customers." not in needs
    assert "lack 'orders'" in cli("inspect", fitted / "model", "--related", fitted / "shop/customers.csv", status=1).err


def test_the_report_names_the_tables_the_labels_and_what_was_overwritten(fitted):
    page = (fitted / "report.html").read_text()
    assert "<b>later" not in page and "<bdi><i>" not in page
    page = html.unescape(page)
    for said in (
        "1 for no orders within 30 days",
        "'age': it tells <b>later</b> orders",
        "<bdi><i></bdi></td><td>\nnothing",
    ):
        assert said in page
    for section in ("How the prediction moves", "By segment"):
        assert "orders" in page.partition(section)[2].partition("<h2>")[0]


def test_a_feature_from_events_is_set_as_a_column_is(fitted):
    model = load(fitted / "model", related=fitted / "shop")._model
    examples = labelled_examples(model.preparation, model.joined(as_table(LABELS[:120])))
    importance = model.importance(model.contributions(examples.rows))
    names = [feature.name for feature in examples.rows.history_features]
    curve = next(curve for curve in dependences(model, examples, importance) if curve.column in names)
    for value, mean in zip(curve.values, curve.means["y"], strict=True):
        examples.rows.history[:, names.index(curve.column)] = value
        assert model.predictions(examples.rows).mean() == pytest.approx(mean)
    assert len(set(curve.means["y"])) > 1


def test_update_and_drift_take_later_rows_with_later_tables(fitted, cli):
    later = LABELS[LABELS.cutoff > "2024-03-01"]
    later.to_csv("later.csv", index=False)
    later.drop(columns="cutoff").to_csv("timeless.csv", index=False)
    model, shop_now = fitted / "model", ["--related", fitted / "shop"]
    assert "customers.signup_date" in cli("drift", model, "later.csv", *shop_now).out
    assert "Give them with --related" in cli("update", model, "later.csv", "-o", "new", status=1).err
    assert "no column 'cutoff'" in cli("update", model, "timeless.csv", "-o", "new", *shop_now, status=1).err
    stale = cli("update", model, "later.csv", "-o", "new", "--related", fitted / "early").err
    assert "learns nothing" in stale and "Give a later copy" in stale
    assert "moved the leaf weights" in cli("update", model, "later.csv", "-o", "new", "--force", *shop_now).err
    old, new = (load(path, related=TABLES).predict_proba(later) for path in (model, "new"))
    assert (old != new).any()
    assert "already learnt" in cli("update", "new", "later.csv", *shop_now, status=1).err
