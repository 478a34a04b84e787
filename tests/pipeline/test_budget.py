"""The time budget, on a clock that only the tests move, and the limit on rows by which it is repeated."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from catleaf import CatLeafClassifier, CatleafError, CatleafWarning
from catleaf.cli import init
from catleaf.core.errors import warn
from catleaf.core.settings.effort import EFFORTS
from catleaf.core.threads import stop_if_unwanted
from catleaf.model.prepare import prepare
from catleaf.pipeline.local import budget, fit
from catleaf.tables.frames import as_table
from tests.helpers import churn, churn_xy, payments, settings_for


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(seconds=0.0)
    monkeypatch.setattr(budget, "monotonic", lambda: clock.seconds)
    return clock


@pytest.fixture
def slow_fits(clock, monkeypatch):
    """A real fit takes a second for every 50 rows."""
    real = fit._fit

    def slow(preparation, examples, settings):
        clock.seconds += len(examples) / 50
        return real(preparation, examples, settings)

    monkeypatch.setattr(fit, "_fit", slow)
    monkeypatch.setattr(budget, "_FIRST_ROWS", 100)
    monkeypatch.setattr(budget, "_FEWEST_ROWS", 100)


def planned(clock, rows, seconds_of, started=0.0, method="auto", **prepare):
    """The rows and the effort of the fit that a minute buys."""

    def pretend(settings):
        plan = min(rows, settings.prepare.max_rows or rows), settings.auto.effort
        for _ in range(round(10 * seconds_of(*plan))):
            stop_if_unwanted()
            clock.seconds += 0.1
        return plan

    settings = settings_for(encode={"method": method}, auto={"minutes": 1}, prepare=prepare)
    return budget.within_minutes(pretend, (rows, 10), settings, started)[0]


@pytest.mark.parametrize("rows", [1000, 40_000, 300_000, 5_000_000])
@pytest.mark.parametrize("per_second", [200, 5000, 100_000])
@pytest.mark.parametrize("power", [0.7, 1, 1.5])
def test_it_ends_in_time_however_the_cost_grows(clock, rows, per_second, power):
    def seconds_of(rows, effort):
        return (1 + (rows / per_second) ** power) * EFFORTS[effort].cost

    learnt, effort = planned(clock, rows, seconds_of)
    assert clock.seconds <= 60
    assert learnt == rows or effort == 1
    assert power > 1 or seconds_of(learnt, effort) > 12


def test_a_fit_that_overruns_leaves_the_one_before(clock):
    assert planned(clock, 5000, lambda _, effort: {1: 1, 2: 3}.get(effort, 1000)) == (5000, 2)
    assert 55 < clock.seconds <= 60


def test_there_is_a_model_even_if_reading_took_all_the_time(clock):
    assert planned(clock, 10**6, lambda *_: 5, started=-100) == (1000, 1)


def test_it_keeps_to_a_limit_on_rows_and_raises_no_idle_effort(clock):
    assert planned(clock, 10**6, lambda *_: 1, method="leaf", max_rows=55_555) == (55_555, 2)


def test_an_error_stands_unless_more_rows_mend_it(clock):
    def seconds_of(rows, _, needed=100_000):
        if rows < needed:
            warn(f"{rows} are few")
            raise CatleafError("too few")
        return 10

    assert planned(clock, 10**6, seconds_of)[0] >= 150_000
    with pytest.warns(CatleafWarning) as said, pytest.raises(CatleafError, match="too few"):
        planned(clock, 50_000, seconds_of, started=clock.seconds)
    assert [str(warning.message) for warning in said] == ["50000 are few"]


def test_the_flags_that_it_gives_repeat_the_model(cli, slow_fits):
    rows = churn(2000)
    rows.assign(Churn=rows.Churn.mask(rows.index == 5)).to_csv("rows.csv", index=False)
    command = ["fit", "rows.csv", "--target", "Churn", "--no-validate", "-o"]
    said = cli(*command, "timed", "--minutes", 0.3).err
    assert said.count(": fitting ") > 1
    assert said.count("with no label") == said.count("average of") == 1
    (flags,) = re.findall("give (--effort 1 --max-rows \\d+) in place", said)
    assert flags in cli("inspect", "timed").out
    cli(*command, "again", *flags.split())
    assert cli("predict", "timed", "rows.csv").out == cli("predict", "again", "rows.csv").out


def test_an_estimator_takes_it_too(slow_fits):
    X, y = churn_xy(1000)
    timed = CatLeafClassifier(minutes=0.1).fit(X, y)
    assert any("chose 130 rows at effort 1" in line for line in timed.decisions_)
    assert (timed.predict_proba(X) == CatLeafClassifier(effort=1, max_rows=130).fit(X, y).predict_proba(X)).all()


def test_a_project_gets_what_the_clock_chose_and_its_stages_refuse_a_clock(cli, stages, slow_fits, monkeypatch):
    made = []
    monkeypatch.setattr(init, "create_project", lambda *given: made.append(given[-1]) or [])
    churn(1000).to_csv("rows.csv", index=False)
    cli("init", "p", "--data", "rows.csv", "--target", "Churn", "--method", "none", "--minutes", 0.1)
    assert (made[0].auto.minutes, made[0].prepare.max_rows) == (None, 130)
    Path("params.yaml").write_text("auto: {minutes: 1}")
    assert "a stage follows no clock" in stages("prepare", status=1).err


def learnt(frame, most, **data):
    return prepare(as_table(frame), settings_for(data, prepare={"max_rows": most}, split={"by": "auto"}))[1]


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("parts", [True, False])
def test_of_a_log_the_latest_labelled_rows_are_learnt(named, parts):
    log = payments(2000).sample(frac=1, random_state=0).reset_index(drop=True)
    times = log["at"].dt.floor("D") if parts else log["at"]
    log["y"] = log.pop("fraud").mask(times.rank() > 1900)
    data = {"time": "at"} if named else {}
    if parts:
        log = log.drop(columns="at").assign(year=times.dt.year, month=times.dt.month, day=times.dt.day)
        data |= {"derived": {"at": {"join": ["year", "month", "day"], "kind": "date"}}} if named else {}
    with pytest.warns(CatleafWarning, match="with no label"):
        records = learnt(log, 600, **data).records
    assert sorted(times[records]) == sorted(times[log.y.notna()])[-600:]


def test_a_sample_spans_the_table_has_every_class_and_is_not_fooled_by_row_numbers():
    rows = churn(5000).drop(columns=["joined", "Churn", "customer"])
    rows = rows.assign(line=np.arange(5000), y=["a"] * 2500 + ["b"] * 2490 + ["c"] * 10)
    examples = learnt(rows, 150, task="multiclass")
    assert 150 <= len(examples) <= 151 and examples.records.min() < 500 and examples.records.max() >= 4990
    assert len(set(examples.y)) == 3
    assert "line" not in [feature.name for feature in examples.rows.features]
