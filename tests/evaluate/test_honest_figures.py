"""Settings, weights and thresholds that could flatter a figure, or silence a warning about one."""

import json
import logging
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catleaf import CatleafWarning, TargetStatsEncoder
from catleaf.core.atomic import one_writer
from catleaf.core.console import log, quiet
from catleaf.core.errors import warn
from catleaf.model.fitted import Model
from catleaf.tasks.auc import auc
from tests.helpers import ROOT, churn

QUICK = ("--method", "none", "--no-validate", "-o", "m")


def test_one_thread_cannot_silence_another(caplog):
    entered, done = threading.Event(), threading.Event()

    def refit():
        with quiet():
            entered.set()
            log.info("repeated")
            warn("repeated")
            done.wait()

    thread = threading.Thread(target=refit)
    with caplog.at_level(logging.INFO, "catleaf"), pytest.warns(CatleafWarning) as warned:
        thread.start()
        entered.wait()
        log.info("meanwhile")
        warn("meanwhile")
        with quiet():  # the two end in the order in which they began
            done.set()
            thread.join()
        log.info("after")
        warn("after")
    assert caplog.messages == [str(warning.message) for warning in warned] == ["meanwhile", "after"]


def test_fit_waits_for_an_update_of_its_output(churn_file):
    path = churn_file.with_name("m")
    command = [sys.executable, "-m", "catleaf", "fit", churn_file, "--target", "Churn", *QUICK[:-1], path]
    with one_writer(path):
        running = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=ROOT)
        assert any("waiting for another" in line for line in running.stderr)
        path.write_text("what the update saves")
    running.communicate()
    assert Model.load(path).preparation.labels.target == "Churn"


def test_a_fit_for_its_figures_alone_needs_no_file(cli, churn_file):
    assert "Quality   AUC" in cli("fit", churn_file, "--target", "Churn", "--method", "none", "-o", os.devnull).out


def configured(**data):
    Path("c.yaml").write_text(json.dumps({"dataset": "d", "datasets": {"d": {"target": "old", **data}}}))
    return "--config", "c.yaml", "--target", "Churn"


def test_another_target_keeps_the_rest_of_the_data_set(cli):
    frame = churn(200).assign(old="a", refund=lambda frame: frame.Churn == "Yes")
    frame.to_csv("rows.csv", index=False, header=False)
    flags = configured(id="customer", positive="a", drop=["refund", "old", "Churn"], read={"names": list(frame)})
    assert "warning" not in cli("fit", "rows.csv", *flags, *QUICK).err
    preparation = Model.load("m").preparation
    assert (preparation.data.id, preparation.labels.positive) == ("customer", "Yes")
    assert "refund" not in preparation.preparer.schema.names


@pytest.mark.parametrize("data", [{"id": "passenger"}, {"read": {"names": ["a", "old"]}}, {"read": {"delimiter": ";"}}])
def test_the_data_set_of_another_table_is_set_aside_aloud(cli, churn_file, data):
    assert f"are not used: '{next(iter(data))}'" in cli("fit", churn_file, *configured(**data), *QUICK).err
    assert "months" in Model.load("m").columns


@given(st.sampled_from(["guarded", "loo", "kfold", "ordered"]), st.integers(0, 99), st.floats(0.01, 100))
def test_a_rows_own_weight_has_no_effect_on_its_count(scheme, row, weight):
    random = np.random.RandomState(row)
    X, y, weights = random.randint(20, size=(100, 1)), np.arange(100) % 2, 200 + random.rand(100)
    encoder = TargetStatsEncoder(scheme=scheme, counts=True)
    before, after = (
        encoder.fit_transform(X, y, given)[row, 0]
        for given in (weights, np.where(np.arange(100) == row, weight, weights))
    )
    assert before == after


def test_class_weights_do_not_make_random_keys_predictive():
    random = np.random.RandomState(0)
    X, y = pd.DataFrame({"key": random.randint(3000, size=4000)}), (random.rand(4000) < 0.2).astype(int)
    counts = TargetStatsEncoder(counts=True).fit_transform(X, y, 1 + 4 * y)[:, 0]
    assert auc(y, counts) == pytest.approx(0.5, abs=0.04)
