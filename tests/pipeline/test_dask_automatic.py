"""The automatic split and the automatic model, on tables that are larger than the Dask engine's sample."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.clicks import clicks
from catleaf import load
from catleaf.core.saved.archive import read_archive
from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Settings, TargetStatistics
from catleaf.features.blocks.relative import Relative, ToMean
from catleaf.features.encoder import Encoder
from catleaf.features.keys import Key, KeyColumn
from catleaf.model.fitted import Model
from catleaf.model.preparation import Preparation
from catleaf.pipeline.dask.encode import _Fit
from catleaf.pipeline.dask.keys import _affordable
from catleaf.pipeline.dask.sides import HELD_OUT, TRAINING, Cut
from catleaf.pipeline.dask.statistics import PartitionPlan
from catleaf.prepare.derive import derive
from catleaf.prepare.rows import Examples, Feature, Rows
from catleaf.validation.time_columns import time_columns
from tests.pipeline.engines import all_rows, one_cluster, write_parts

AUTOMATIC = {"encode": {"method": "auto"}, "auto": {"effort": 1}, "split": {"by": "auto"}}


def marked(by, rows, entities=50, delay=0.0, seed=0):
    random = np.random.RandomState(seed)
    features = [Feature("amount", ["amount"], "number"), Feature("shop", ["shop"], "code", 5)]
    columns = [random.rand(rows), random.randint(5, size=rows, dtype=np.int32)]
    time, of_whom = random.randint(300, size=rows).astype(float), random.randint(-1, entities, rows)
    marks = Rows(features, columns, time=time, entities=of_whom, delay=delay)
    return Examples(marks, random.randint(2, size=rows), np.ones(rows), np.arange(rows), by)


@given(st.sampled_from(["random", "group", "mixed", "time"]), st.integers(0, 99), st.sampled_from([8, 500]))
def test_a_cut_keeps_its_promise_in_any_partition(by, seed, entities):
    examples = marked(by, 4000, entities, 10.0 * (by == "time"), seed)
    cut = Cut.of(examples.take(np.arange(0, 4000, 4)), 0.25, seed)
    sides = cut.sides(examples)
    np.testing.assert_array_equal(cut.sides(examples.take(np.arange(700, 900))), sides[700:900])
    fit, held_out = (cut.rows_on(side, examples).rows for side in (TRAINING, HELD_OUT))
    assert len(held_out) and len(fit)
    if entities > 100:
        assert len(held_out) == pytest.approx(1000, rel=0.25)
    known = np.isin(held_out.entities, fit.entities)[held_out.entities >= 0]
    if by == "time":
        assert fit.time.max() == held_out.time.min() - 10
    elif entities > 100:
        assert known.mean() == pytest.approx({"random": 1, "group": 0, "mixed": 0.5}[by], abs=0.2 * (by != "group"))


@given(st.integers(0, 99), st.sampled_from([0.0, 7.0, 100.0]), st.sampled_from(["guarded", "ordered"]))
def test_a_fold_of_a_log_sees_just_the_outcomes_that_were_known_at_its_start(seed, delay, scheme):
    examples = marked("time", 600, delay=delay, seed=seed)
    plan = PartitionPlan.of(examples.take(np.arange(150)), TargetStatistics(scheme=scheme)).for_rows(examples)
    time = examples.rows.time
    for fold, rows in plan.blocks.items():
        start = time[rows].min()
        np.testing.assert_array_equal(plan.visible_to(fold), np.flatnonzero((time < start) & (time <= start - delay)))


def test_a_block_that_is_fitted_on_the_sample_shows_a_row_nothing_later():
    examples, settings = marked("time", 2000), Settings()
    block = Relative.of(examples.rows, [ToMean(0, Key.of([KeyColumn(1)], examples.rows), "-")])

    def values():
        job = _Fit.of(Encoder("auto", [block]), examples.take(np.arange(500)), Cut(0, np.inf), False, settings)
        return job.outputs(0, examples, [])[0]

    before, late = values(), examples.rows.time > 200
    examples.rows.columns[0][late] += 5
    np.testing.assert_array_equal(values()[~late], before[~late])
    assert np.isfinite(before[examples.rows.time > 60]).all()


def test_a_combination_with_too_many_levels_for_a_worker_is_left_out():
    sample = marked("random", 1000)
    amount, shop = (Key.of([KeyColumn(at)], sample.rows) for at in (0, 1))
    fine, coarse = (Key.of([KeyColumn(0, edges), KeyColumn(1)], sample.rows) for edges in (None, np.array([0.5])))
    keys = [amount, shop, fine, coarse]
    assert _affordable(keys, sample, 3000, Settings()) == keys
    assert _affordable(keys, sample, 100_000, Settings()) == [amount, shop, coarse]


@pytest.mark.parametrize(
    "write",
    [
        lambda days: {"at": days},
        lambda days: {"at": days.strftime("%Y%m%d").astype(float)},
        lambda days: {"at": days.strftime("%b %Y")},
        lambda days: {"at": (days - pd.Timestamp("1899-12-30")).days.astype(float)},
        lambda days: {"week": (days - days[0]).days // 7 * 1.0},
        lambda days: {"year": days.year * 1.0, "month": days.month * 1.0, "day": days.day * 1.0},
    ],
)
def test_a_time_that_was_found_reads_other_rows_as_it_read_its_own(write):
    columns = {name: pa.array(cells) for name, cells in write(pd.date_range("2021-01-01", periods=700)).items()}
    times = list(time_columns(columns))
    assert times
    for time in times:
        cells = derive(time.rule, columns) if time.rule else columns[time.name]
        np.testing.assert_array_equal(time.of(cells[300:303]), time.filled[300:303])


@one_cluster
def test_a_customer_that_a_sample_of_rows_would_miss_is_held_out_whole(run, tmp_path):
    random, member = np.random.RandomState(0), np.arange(12_000) // 2
    frame = pd.DataFrame({"member_id": member, "age": random.randint(20, 80, 12_000)})
    write_parts(
        frame.assign(y=(random.rand(6000) < 0.4)[member]).sample(frac=1, random_state=0), tmp_path / "input/train"
    )
    said = run("dask", "prepare", {"target": "y", "id": None}, split={"by": "auto"}, engine={"partition_rows": 1500})
    assert "with a new 'member_id'" in said and "chosen on a sample" in said
    training, held_out = all_rows(workspace.TRAINING_ROWS), all_rows(workspace.TEST_ROWS)
    assert len(training) + len(held_out) == 12_000 and len(held_out) == pytest.approx(2400, rel=0.15)
    assert not np.isin(held_out.rows.entities, training.rows.entities).any()


@one_cluster
@pytest.mark.parametrize("data", [{"drop": ["order_date"]}, {}])
def test_a_time_with_blanks_is_found_even_if_dropped_and_later_rows_are_held_out(run, tmp_path, data):
    frame = sales(3000).sample(frac=1, random_state=0, ignore_index=True)
    frame["order_date"] = pd.to_datetime(frame.order_date - 25_569, unit="D").mask(frame.index % 100 == 0)
    write_parts(frame, tmp_path / "input/train")
    run("dask", "prepare", {"target": "y", "id": None} | data, split={"by": "auto"})
    training, held_out = (
        frame.order_date[all_rows(side).records] for side in (workspace.TRAINING_ROWS, workspace.TEST_ROWS)
    )
    assert training.max() < held_out.min() and (training.isna().sum(), held_out.isna().sum()) == (30, 0)


def sales(rows):
    """A log whose level doubles, with its day written as a spreadsheet's number."""
    random = np.random.RandomState(0)
    day, shop, size = np.sort(random.randint(600, size=rows)), random.randint(60, size=rows), random.rand(rows)
    y = (10 + 4 * np.sin(shop) + 5 * size) * (1 + day / 600) + random.randn(rows)
    return pd.DataFrame({"order_date": 44_000 + day, "shop": [f"s{at}" for at in shop], "size": size, "y": y})


@one_cluster
@pytest.mark.long
def test_a_dated_table_is_split_by_time_and_follows_its_level(run, tmp_path):
    write_parts((frame := sales(9000))[:8000], tmp_path / "input/train")
    write_parts(frame[8000:], tmp_path / "input/test")
    for kind in "local", "dask":
        run(kind, "report", {"target": "y", "id": None, "test": "test", "increasing": ["size"]}, **AUTOMATIC)
    local, dask = (json.loads((tmp_path / kind / workspace.METRICS).read_text()) for kind in ("local", "dask"))
    model = Model.load(workspace.MODEL)
    assert model.preparation.validation.by == "time" and model.encoder.level
    assert dask["rmse"] == pytest.approx(local["rmse"], rel=0.05)
    assert dask["coverage"] == pytest.approx(0.9, abs=0.06)
    assert (np.diff(load(workspace.MODEL).predict(frame.iloc[[-1] * 50].assign(size=np.linspace(0, 1)))) >= 0).all()


@one_cluster
@pytest.mark.long
def test_new_and_known_entities_weights_and_a_goal_give_the_local_figures(run, tmp_path):
    def weighted(rows, first):
        frame = clicks(rows, first, users=2000, log_odds=-1).to_pandas()
        return frame.assign(worth=np.where(frame.id % 50, 1 + frame.slot % 3, 0))

    write_parts(weighted(16_000, 0), tmp_path / "input/train", "parquet")
    data, goal = {"target": "click", "id": "id", "weight": "worth"}, {"threshold": "recall:0.8"}
    later, found = weighted(20_000, 10**6), {}
    for kind in "local", "dask":
        run(kind, "report", data, train=goal, engine={"partition_rows": 6000}, **AUTOMATIC)
        model = load(workspace.MODEL)
        assert read_archive(Preparation, workspace.PREPARATION).validation.by == "mixed"
        for who, rows in {"known": later, "new": later.assign(user=later.user + "9999")}.items():
            chance = model.predict_proba(rows)[np.arange(len(rows)), rows.click]
            found[kind, who] = np.average(-np.log(chance), weights=rows.worth)
    for who in "known", "new":
        assert found["dask", who] == pytest.approx(found["local", who], rel=0.015)
    hits = later[later.click == 1]
    assert np.average(model.predict(hits).astype(int), weights=hits.worth) == pytest.approx(0.8, abs=0.04)
    assert "known" in json.loads(workspace.METRICS.read_text())
    assert list(Path().rglob("*.partial")) == []
