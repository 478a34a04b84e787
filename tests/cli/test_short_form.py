"""What the commands and the stages say when no details are asked for."""

import json
import logging
import os
import re
import shlex
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tqdm

from catleaf import CatLeafClassifier
from catleaf.core.console import VERBOSE, program, progress, quiet, step, tell
from catleaf.core.errors import CatleafError, quote
from tests.helpers import churn, churn_xy, outcomes_xy
from tests.shops import CHURN, shop, write_tables

pytestmark = pytest.mark.usefixtures("terse")
QUICK = ["--method", "none", "--split", "random"]
FIT = ["fit", "churn.csv", "--target", "Churn", *QUICK, "-o", "m"]
STAGES = ["download", "prepare", "baselines", "encode", "train"]


def sections(text):
    """The lines under each heading of a summary."""
    found, heading = {}, None
    for line in text.splitlines():
        if re.match(r"(\w+ {2,}| {10})\S", line):
            heading = line[:10].strip() or heading
            found.setdefault(heading, []).append(line[10:])
    return found


def with_a_leak(rows):
    return (table := churn(rows)).assign(closed=np.where(table.Churn == "Yes", "2024", ""))


def run_next(cli, said):
    program, *arguments = shlex.split(sections(said.out)["Next"][0])
    assert program == "catleaf"
    return cli(*arguments)


def test_fit_ends_with_a_few_lines_whose_figures_are_those_of_the_json(cli, churn_file):
    said, as_json = cli(*FIT), cli(*FIT, "--json")
    figures, found = json.loads(as_json.out), sections(said.out)
    assert not said.err and len(said.out.splitlines()) <= 8 and as_json.err == said.out
    assert said.out.startswith("Saved m, which predicts whether 'Churn' is 'Yes'. It learnt from 600 rows.\n")
    assert list(found) == ["Quality", "Baseline", "Measured", "Next"]
    assert found["Quality"][0].startswith(f"AUC {figures['auc']:.3f} (95%: {figures['auc_low']:.3f} to")
    assert found["Baseline"][0].endswith(f"log loss {figures['constant_log_loss']:.3f}")
    assert found["Measured"][0].startswith("on 600 random rows")


def test_the_summary_says_when_recall_is_of_the_latest_rows_only(cli):
    churn(600).assign(day=pd.date_range("2024-01-01", periods=600)).to_csv("log.csv", index=False)
    flags = ["--target", "Churn", "--method", "none", "--time", "day", "--level", "none", "--threshold", "top:0.2"]
    said = cli("fit", "log.csv", *flags, "-o", "m", "--json")
    figures = json.loads(said.out)
    latest = figures["decision"]["latest_rows"]
    assert latest < figures["rows"] and sections(said.err)["Quality"][1].endswith(f", on the latest {latest} rows")


def test_the_details_are_behind_a_flag_or_a_variable_and_stay_in_inspect_and_the_report(cli, churn_file, monkeypatch):
    flagged = cli(*FIT, "-v").err
    monkeypatch.setenv(VERBOSE, "1")
    assert cli(*FIT).err == flagged and not cli(*FIT, "-q", "--report", "r.html").err
    inspected, page = cli("inspect", "m").out, Path("r.html").read_text()
    for start in "ignored 'customer'", "validated: AUC", "at the threshold", "recall":
        (line,) = [line for line in flagged.splitlines() if line.startswith(start)]
        assert line in inspected
    assert "a different value in every row" in page


@pytest.mark.parametrize("more", [[], ["--no-validate"]])
def test_what_was_left_out_is_never_hidden(cli, more):
    table = with_a_leak(400)
    table.loc[5, "Churn"] = None
    Path("churn.csv").write_text("Customers by month\n\n" + table.to_csv(index=False))
    said = cli(*FIT, "--max-rows", 300, *more)
    for fact in "above the table", "1 row with no label", "a random 300 of the 399", "Left out 'closed'":
        assert fact in said.err
    *_, leak, sample, count = sections(said.out)["Check"]
    assert leak.endswith("as a leak: 'closed'") and sample.endswith("a sample of 300 rows")
    assert count == f"{said.err.count('warning: ')} warnings above"


def test_a_leak_that_stays_puts_the_figures_in_doubt(cli):
    with_a_leak(300).to_csv("churn.csv", index=False)
    found = sections(cli(*FIT, "--on-leak", "warn").out)
    assert found["Quality"][0].startswith("AUC 1.000")
    assert found["Check"][0].startswith("possible leak in 'closed'; do not trust the figures")


def test_a_split_that_parts_a_customers_rows_puts_the_figures_in_doubt(cli):
    pd.concat([churn(100).assign(visit=at, spend=churn(100, at).spend) for at in range(4)]).to_csv(
        "churn.csv", index=False
    )
    assert any("may flatter the figures" in line for line in sections(cli(*FIT, "--id", "customer").out)["Check"])


def test_a_model_of_noise_is_said_to_be_no_better_than_chance(cli):
    churn(300).assign(Churn=churn(300, 5).Churn).to_csv("churn.csv", index=False)
    assert "better than chance" in sections(cli(*FIT).out)["Check"][0]


def test_the_next_command_runs_whatever_the_names_are(cli):
    file, model, target = "it's $HOME; *.csv", "-a model", "Chu\x1b[2Jrn"
    churn(200).rename(columns={"Churn": target}).to_csv(file, index=False)
    said = cli("fit", file, "--target", target, *QUICK, f"--output={model}")
    assert "\x1b" not in said.out and quote(target) in said.out
    run_next(cli, said)
    assert len(pd.read_csv("predictions.csv")) == 200


def test_after_labels_from_events_the_next_command_scores_the_active_entities(cli):
    write_tables(Path("my shop"), shop(60))
    said = cli("fit", "--related", "my shop", *CHURN, "--method", "none", "-o", "m")
    assert "later rows by 'cutoff'" in sections(said.out)["Measured"][0]
    assert "scoring each 'customer_id'" in run_next(cli, said).err


@pytest.mark.parametrize("target", ["queue", "price"])
def test_evaluate_compares_with_a_constant(cli, target):
    for name, seed in ("old.csv", 0), ("new.csv", 1):
        X, y = outcomes_xy(target, 300, seed)
        X.assign(**{target: y}).to_csv(name, index=False)
    cli("fit", "old.csv", "--target", target, *QUICK, "--no-validate", "-o", "m")
    said = cli("evaluate", "m", "new.csv")
    if target == "price":
        constant = y.std(ddof=0)
    else:
        constant = -np.log(y.map(outcomes_xy(target, 300)[1].value_counts(normalize=True))).mean()
    assert float(sections(said.out)["Baseline"][0].split()[-1].replace(",", "")) == pytest.approx(constant, rel=1e-3)
    assert "_low" not in said.out and "auc_low" in cli("evaluate", "m", "new.csv", "-v").out
    assert run_next(cli, said).out


def test_a_forecast_is_compared_with_recent_means_and_its_seasons_are_named(cli):
    days = pd.date_range("2023-01-01", periods=200)
    sold = 100 + 20 * (days.day_of_week > 4) + np.random.RandomState(0).randn(200)
    pd.DataFrame({"day": days, "sold": sold}).to_csv("days.csv", index=False)
    found = sections(cli("fit", "days.csv", "--target", "sold", "--effort", 1, "-o", "m").out)
    assert "the recent mean by season" in found["Baseline"][1] and "later rows by 'day'" in found["Measured"][0]
    assert "up to 20 days ahead" in found["Measured"][0]
    assert found["Baseline"][1].endswith("; only recent means were tried")
    assert "    seasons: weekly" in cli("inspect", "m").out.splitlines()


def test_the_summary_and_the_report_say_when_probabilities_are_off_on_the_whole():
    model, (X, y) = CatLeafClassifier(method="none", split="random").fit(*churn_xy(600)), churn_xy(1500, seed=1)
    for dropped, wanted in (None, []), ("Yes", ["high"]), ("No", ["low"]):
        kept = (y != dropped) | (y.index % 3 == 0)
        report = model.report(X[kept], y[kept])
        for text in str(report), report.html():
            assert re.findall("The probabilities are too (high|low)", text) == wanted


def test_the_summary_says_by_how_much_a_number_is_off_on_the_whole(cli):
    (X, y), (new, later) = outcomes_xy("margin", 600), outcomes_xy("margin", 600, seed=1)
    X.assign(margin=y).to_csv("rows.csv", index=False)
    cli("fit", "rows.csv", "--target", "margin", *QUICK, "--no-validate", "-o", "m")
    for shift, wanted in (0, []), (-100, ["high"]), (100, ["low"]):
        new.assign(margin=later + shift).to_csv("new.csv", index=False)
        found = re.findall(r"predictions are ([\d.]+) too (high|low)", cli("evaluate", "m", "new.csv").out)
        assert [way for _, way in found] == wanted and all(80 < float(amount) < 120 for amount, _ in found)


def test_a_rare_value_that_is_spelt_in_two_ways_is_named_in_the_terminal_and_not_in_the_report(cli):
    rows = churn(300)
    rows.loc[:1, "plan"] = ["Ann Lee", "ann lee"]
    rows.to_csv("churn.csv", index=False)
    assert "'ann lee' also occurs in another case" in cli(*FIT, "--report", "r.html").err
    page = Path("r.html").read_text().lower()
    assert "also occurs in another case" in page and "ann lee" not in page


def test_each_stage_says_a_line_and_evaluate_recalls_what_prepare_left_out(cli, stages, monkeypatch):
    with_a_leak(300).to_csv("churn.csv", index=False)
    cli("init", ".", "--data", "churn.csv", "--target", "Churn", *QUICK)
    for name in STAGES:
        assert len([line for line in stages(name).err.splitlines() if not line.startswith("warning")]) == 1
    found, figures = sections(stages("evaluate").err), json.loads(Path("metrics/auc.json").read_text())
    assert found["Quality"][0].startswith(f"AUC {figures['auc']:.3f}") and "the best baseline" in found["Baseline"][1]
    assert "left out of training as a leak: 'closed'" in found["Check"]
    monkeypatch.setenv(VERBOSE, "1")
    assert "held out: AUC" in stages("evaluate").err


def test_a_project_that_loses_to_a_baseline_is_sent_to_the_automatic_model(cli, stages):
    churn(1500).to_csv("churn.csv", index=False)
    cli("init", ".", "--data", "churn.csv", "--target", "Churn", "--split", "random")
    parameters = Path("params.yaml")
    parameters.write_text(parameters.read_text().replace("n_estimators: 100", "n_estimators: 1"))
    for name in STAGES:
        stages(name)
    assert sections(stages("evaluate").err)["Next"][0] == "dvc exp run -S encode.method=auto"


def test_a_refused_update_fails_only_if_asked_to(cli, churn_file):
    cli("fit", "churn.csv", "--target", "Churn", "--method", "leaf", "--split", "random", "--no-validate", "-o", "m")
    (new := churn(400, 1)).to_csv("new.csv", index=False)
    new.assign(Churn=new.Churn.map({"Yes": "No", "No": "Yes"})).to_csv("swapped.csv", index=False)
    assert "stays as it was" in cli("update", "m", "swapped.csv").err
    assert "did not learn" in cli("update", "m", "swapped.csv", "--fail-if-refused", "-o", "copy", status=1).err
    assert Path("copy").read_bytes() == Path("m").read_bytes()
    assert "saved m" in cli("update", "m", "new.csv", "--fail-if-refused", "--rate", 0.01).err


def test_the_library_is_quiet_and_its_logger_has_both_kinds_of_line(caplog):
    model, (X, y) = CatLeafClassifier("none", max_rows=150, split="random"), churn_xy(200)
    model.fit(X, y)
    assert not caplog.messages
    with caplog.at_level(logging.INFO, "catleaf"):
        model.fit(X, y)
    assert "a random 150 of the 200" in caplog.text and "no target statistics" in caplog.text


@pytest.fixture
def terminal(monkeypatch):
    """Put stderr on a terminal. Afterwards the list holds all that was written to it."""
    pty = pytest.importorskip("pty")

    @contextmanager
    def opened():
        reader, writer = pty.openpty()
        written = []
        with os.fdopen(writer, "w") as stream, monkeypatch.context() as patched:
            patched.setattr(sys, "stderr", stream)
            yield written
        with os.fdopen(reader, "rb", 0) as screen, suppress(OSError):
            while more := screen.read(4096):
                written.append(more.decode())

    return opened


def on_screen(written):
    """The lines that are left to see, after each carriage return has let later text cover earlier text."""
    lines = []
    for line in "".join(written).split("\n"):
        shown = ""
        for part in line.split("\r"):
            shown = part + shown[len(part) :]
        lines.append(shown.rstrip())
    return lines


def test_on_a_terminal_fit_names_each_step_in_one_line_that_it_then_clears(cli, churn_file, terminal):
    with terminal() as written:
        cli(*FIT, "--max-rows", 300)
    for name in "reading the data", "preparing the rows", "checking for leaks", "training", "validating":
        assert f"] {name}" in "".join(written)
    assert on_screen(written) == ["learning from a random 300 of the 600 labelled rows", ""]
    with terminal() as written:
        cli(*FIT, "-q")
    assert not written


def test_a_slow_loop_joins_the_line_of_its_step_and_an_error_clears_it(terminal, monkeypatch):
    now = 0
    monkeypatch.setattr(tqdm.std, "time", lambda: now)
    with terminal() as written, pytest.raises(SystemExit), program(), step("training"):
        with quiet(), step("a refit"):
            pass
        for _ in progress(range(3), "boosting"):
            now += 10
            tell("a")
        raise CatleafError("b")
    assert "training (boosting: 2 of 3)" in "".join(written) and "refit" not in "".join(written)
    assert on_screen(written) == ["a", "a", "a", "error: b", ""]
