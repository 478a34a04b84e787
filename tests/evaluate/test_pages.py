"""The report and the drift page in Chromium, and what they keep to themselves."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catleaf.cli.main import main
from catleaf.core.large_numbers import abridged
from catleaf.evaluate.ranges import in_ranges
from catleaf.evaluate.report.labels import short_names
from tests.browser import chromium

pytestmark = pytest.mark.xdist_group("pages")
ATTACK = "<script>document.title='broken'</script>"
QUEUES = [f"Customer support, {team} department, second line" for team in ("billing", "shipping", "returns")]
PAGES = ["queue", "revenue", "gone", "drift", "empty", "few"]
BROKEN_NUMBERS = """{
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [], range = new Range();
    while (walker.nextNode()) for (const found of walker.currentNode.data.matchAll(/\\d[\\d,.]*\\d[MBT]?/g)) {
        range.setStart(walker.currentNode, found.index);
        range.setEnd(walker.currentNode, found.index + found[0].length);
        if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) broken.push(found[0]);
    }
    broken;
}"""


def firms(rows, seed):
    """`owner` and `assets` have values that few rows share, and `gone` is all but certain for most rows."""
    random = np.random.RandomState(seed)
    owner = np.where(
        random.rand(rows) < 0.5,
        random.choice(["state", ATTACK], rows),
        [f"rare{n}x" for n in random.randint(90, size=rows) + 100 * seed],
    )
    assets, size = random.lognormal(23, 0.7, rows).round(), random.randn(rows)
    lean = np.array([len(name) % 2 + sum(name.encode()) % 3 for name in owner]) + np.log(assets) - 23
    X = pd.DataFrame(
        {"owner": owner, "assets": assets, "size": size.round(4), "exposure": random.randint(1e8, 1e9, rows)}
    )
    X["founded"] = (pd.Timestamp("1950-01-01") + pd.to_timedelta(random.randint(20000, size=rows), "D")).astype(str)
    X["queue"] = np.array(QUEUES)[np.digitize(lean + random.randn(rows), [1, 2.5])]
    X["revenue"] = (assets * (3 + lean + random.rand(rows))).round()
    return X.assign(gone=np.where(12 * size + lean + random.logistic(size=rows) > -5, "yes", "no"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, X = tmp_path_factory.mktemp("pages"), firms(600, 0)
    X.astype({"size": str}).assign(size=lambda X: X["size"].mask(X.index == 5, "rare slip")).to_csv(
        folder / "t.csv", index=False
    )
    (folder / "few.yaml").write_text("gb: {n_estimators: 20, max_leaves: 4}\ncv: {folds: 2}")
    for target, more in (
        ("queue", "--weight exposure"),
        ("revenue", "--drop exposure --time founded"),
        ("gone", "--weight exposure"),
    ):
        flags = f"--target {target} {more} --method leaf --quiet --drop".split() + [
            name for name in PAGES[:3] if name != target
        ]
        outputs = ["-o", f"{folder}/{target}", "--report", f"{folder}/{target}.html"]
        main(["fit", f"{folder}/t.csv", *flags, "--config", f"{folder}/few.yaml", *outputs])
    new = firms(400, 1).assign(size=lambda X: X["size"] * 100)
    for name, rows in ("drift", new), ("empty", new[:0]), ("few", new[:4].assign(size=-7654321)):
        rows.to_csv(folder / f"{name}.csv", index=False)
        main(["drift", f"{folder}/gone", f"{folder}/{name}.csv", "--report", f"{folder}/{name}.html", "--quiet"])
    return folder


@pytest.fixture(scope="module")
def browser(folder):
    with chromium(folder) as browser:
        yield browser


@pytest.fixture
def show(browser, folder):
    return lambda page, **more: browser.open((folder / f"{page}.html").as_uri(), **more)


@pytest.mark.parametrize("page", PAGES)
@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_a_page_fits_keeps_its_numbers_whole_and_follows_the_dark_setting(browser, show, page, width, scheme):
    show(page, width=width, scheme=scheme)
    assert "catleaf" in browser.run("document.title") and browser.run("document.scripts.length") == 0
    assert browser.fits() and browser.run(BROKEN_NUMBERS) == []
    assert browser.is_dark() == (scheme == "dark") and browser.least_contrast() > 100
    if page in PAGES[:3]:
        assert browser.run("document.querySelectorAll('svg').length") > 4


def test_long_class_names_stay_apart_and_weighted_counts_say_so(browser, show):
    show("queue")
    assert browser.text(".matrix thead").strip().split("\t") == [
        "Summed weights",
        "…billing…",
        "…returns…",
        "…shipping…",
    ]
    show("gone")
    assert browser.text(".confusion th") == "Summed weights"


def test_the_drift_page_has_true_and_distinct_bars_and_shows_every_figure_on_a_phone(browser, show):
    show("drift", width=360)
    tables = browser.run(
        "[...document.querySelectorAll('.bins')].map((at) => [...at.rows].map((row) => row.cells[0].innerText))"
    )
    assert all(len(set(labels)) == len(labels) for labels in tables)
    assert max(float(label.split()[-1]) for label in tables[2]) <= 1 and "robability" in browser.text("body")
    assert browser.run(
        "[...document.querySelectorAll('.figures td')].every((at) => at.getBoundingClientRect().right <= 360)"
    )
    assert "'size'" in browser.text(".verdict.alarm")
    show("empty")
    assert "no rows" in browser.text(".verdict.notice")


@pytest.mark.parametrize("page", PAGES)
def test_a_page_shows_no_value_that_under_ten_rows_have(folder, page):
    text = html.unescape(re.sub(r"<style>.*</style>|<[^>]*>", " ", (folder / f"{page}.html").read_text(), flags=re.S))
    assert not re.findall(r"rare\d|rare slip|7,?654|7,650", text)
    numbers, X = {float(found.replace(",", "")) for found in re.findall(r"\d[\d,]*(?:\.\d+)?", text)}, firms(600, 0)
    assert not numbers & {*X.assets, *X.revenue, *firms(400, 1).assets}
    assert X.founded.min() not in text and X.founded.max() not in text


def test_the_terminal_names_the_rare_values_that_the_page_leaves_out(folder, capsys):
    main(["drift", f"{folder}/gone", f"{folder}/drift.csv"])
    assert re.search(r"'rare1\d\dx'", capsys.readouterr().out) and "[not shown]" in (folder / "drift.html").read_text()


@given(st.lists(st.text("ab …", max_size=12), max_size=6, unique=True))
def test_short_names_are_distinct(middles):
    names = [f"a long beginning {middle} and a long ending" for middle in middles]
    assert len(set(short_names(names).values())) == len(names)


def test_large_figures_are_abridged():
    assert [abridged(number) for number in (999_000, 999_999_999, -12_345_678_901, 1.5e14)] == [
        None,
        "1.000B",
        "-12.35B",
        "150.0T",
    ]


@given(st.integers(0, 1000), st.floats(0, 0.9), st.sampled_from([0, 1, 6]))
def test_a_range_holds_what_its_name_says(seed, zeros, digits):
    random = np.random.RandomState(seed)
    numbers = np.where(random.rand(300) < zeros, 0, (random.randn(300) * 20 + seed % 3 * 30).round(digits))
    names, places = in_ranges(numbers, 5, 30, dated=False)
    for at, name in enumerate(names):
        ends, inside = [float(end) for end in re.findall(r"-?[\d.]+", name)] or [np.nan], numbers[places == at]
        low = -np.inf if name.startswith(("under", "up to", "any")) else ends[0]
        high = np.inf if name.endswith(("more", "value")) or re.fullmatch(r"over \S+", name) else ends[-1]
        assert len(inside) >= 30 and low - 0.05 <= inside.min() and inside.max() <= high + 0.05
