"""The page /docs, as a user works it in Chromium."""

import json
import shutil
import threading

import numpy as np
import pytest

from catleaf import CatLeafClassifier, save
from catleaf.serve import app
from catleaf.serve.served import Served
from tests.browser import chromium
from tests.helpers import churn, payments
from tests.servers import SAVED, TOKEN, serving

pytestmark = pytest.mark.xdist_group("serve_page")
ODD = '<img src=x> *a* "b\\'


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name, months in ("first", 0), ("second", 100):
        X = churn(400).rename(columns={"months": ODD})
        X = X.assign(weight=[f"{50 + row % 41} kg" for row in X.index], **{ODD: X[ODD] + months})
        save(CatLeafClassifier("leaf", n_estimators=5, id="customer").fit(X, X.pop("Churn")), folder / name)
    return folder


def opened(browser, client, **more):
    browser.open(f"http://127.0.0.1:{client.port}/docs", **more)
    browser.wait_for("#record", "weight")


def sent(browser):
    browser.click("#try button")
    browser.wait_for("#status", "200")
    return browser.text("#response")


def example_of(client):
    return client.ask("/openapi.json").json["paths"]["/predict"]["post"]["requestBody"]["content"]["application/json"][
        "example"
    ]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_page_shows_names_as_text_and_units_and_fits_a_phone(browser, models, scheme):
    with serving(models / "first") as client:
        opened(browser, client, width=375, scheme=scheme)
        assert "probability" in sent(browser) and browser.run("document.title") == "Churn: catleaf"
        assert ODD in browser.text("#record") and "A number, in kg." in browser.text("#record")
        assert browser.run("document.images.length") == 0 and browser.fits()
        assert browser.is_dark() == (scheme == "dark") and browser.least_contrast() > 100


def test_the_page_follows_a_refused_file_a_new_model_and_a_stopped_server(browser, models, tmp_path):
    path = shutil.copy(models / "first", tmp_path / "model")
    with serving(path) as client:
        opened(browser, client)
        sent(browser)
        request = browser.run("document.querySelector('#body').value")
        path.write_text("damaged")
        client.source.look(), client.source.look()
        browser.wait_for("#stale", "the old model still answers")
        shutil.copy(models / "second", path)
        client.source.look(), client.source.look()
        browser.wait_for("#provenance", "The model has been replaced since")
        assert json.loads(request) != example_of(client) and not browser.text("#stale")
        assert browser.run("document.querySelector('#body').value") == request
        sent(browser)
        assert browser.text("#provenance") == f"Answered by model {client.source.served.version}."
        browser.type("#body", "[]")
        assert "has been edited since" in browser.text("#provenance")
    browser.wait_for("#problem", "does not answer")
    assert browser.run("document.querySelector('#answer').classList.contains('outdated')")
    browser.click("#try button")
    browser.wait_for("#response", "does not answer")
    assert "200" not in browser.text("#status")


def test_the_page_waits_and_a_slow_answer_does_not_replace_a_newer_one(browser, models, monkeypatch):
    arrived, released, answer = threading.Event(), threading.Event(), Served.answer

    def slowly(served, body, query):
        if b"slow" in body:
            arrived.set()
            released.wait(60)
        return answer(served, body, query)

    monkeypatch.setattr(Served, "answer", slowly)
    monkeypatch.setattr(app, "_SMALL_BYTES", 0)
    with serving(models / "first") as client:
        opened(browser, client)
        (record,) = example_of(client)
        sent(browser)
        browser.type("#body", json.dumps(record | {"customer": "slow"}))
        browser.click("#try button")
        assert arrived.wait(60) and "Waiting" in browser.text("#response") and not browser.text("#status")
        browser.type("#body", json.dumps(record | {"customer": "quick"}))
        assert "quick" in sent(browser)
        released.set()
        while client.metrics()["catleaf_records_total",] < 3:
            pass
        browser.run("fetch('health').then(() => new Promise((done) => setTimeout(done, 200)))")
        assert "quick" in browser.text("#response") and not browser.text("#problem")


def test_under_a_token_the_link_gives_the_document(browser, models, tmp_path):
    with serving(models / "first", TOKEN) as client:
        browser.open(f"http://127.0.0.1:{client.port}/docs")
        browser.wait_for("#login", "needs its token")
        for token, place, words in ("wrong é", "#problem", "not this server's token"), (TOKEN, "#record", "weight"):
            browser.type("#token", token)
            browser.click("#login button")
            browser.wait_for(place, words)
        browser.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
        browser.click("#document")
        for _ in range(600):
            if (tmp_path / "openapi.json").exists():
                break
            browser.run("new Promise((done) => setTimeout(done, 100))")
        assert "/predict" in json.loads((tmp_path / "openapi.json").read_text())["paths"]


@pytest.mark.parametrize("clock", ["dates", "days", "steps", "saved"])
def test_the_example_of_a_model_with_a_history_draws_no_warning(clock, tmp_path):
    X, path = payments(1200), SAVED / "format2/history.catleaf"
    X["at"] = {"days": X["at"].dt.floor("D"), "steps": np.arange(1200) // 10}.get(clock, X["at"])
    if clock != "saved":
        model = CatLeafClassifier(
            effort=1, id="id", time="at", entity=["card", "shop"], label_delay=2 if clock == "steps" else "1d"
        )
        save(model.fit(X, X.pop("fraud")), path := tmp_path / "model")
    with serving(path) as client:
        assert client.source.served.model.preparation.history
        assert list(client.ask("/predict", example_of(client)).json) == ["predictions"]
