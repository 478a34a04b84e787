"""The manual's code runs, its links lead somewhere, and it names every command, flag and public name."""

import argparse
import re
import shlex

import pytest

import catleaf
from catleaf.cli.main import _parser
from tests.docs.journeys import JOURNEYS
from tests.docs.pages import FENCE, PAGES, Reader, blocks_of, name_of
from tests.helpers import ROOT

NAMES = [name_of(page) for page in PAGES]


@pytest.mark.long
@pytest.mark.usefixtures("validating", "terse")
@pytest.mark.parametrize("name", JOURNEYS)
def test_every_block_of_a_page_runs(name, tmp_path):
    with Reader(name, tmp_path) as reader:
        JOURNEYS[name](reader)
    assert reader.unread == []


def test_the_readme_and_every_tutorial_and_how_to_page_has_a_journey():
    assert JOURNEYS.keys() == {"README.md", *(name for name in NAMES if re.match("docs/(tutorials|how-to)/", name))}


def links_of(page):
    """Each link's file and anchor."""
    links = re.findall(r"\]\(([^)#]*)#?([^)]*)\)", FENCE.sub("", page.read_text()))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links if "://" not in path]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_and_anchors_exist(page):
    links = links_of(page)
    assert [
        (path, anchor) for path, anchor in links if not path.exists() or (anchor and anchor not in anchors_of(path))
    ] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert {path for path, _ in links_of(index)} == set(PAGES) - {index, ROOT / "README.md"}


def test_pages_that_the_code_names_exist():
    sources = [ROOT / "params.yaml", *ROOT.glob("catleaf/**/*.toml"), *ROOT.glob("[bcs]*/**/*.py")]
    named = {name for source in sources for name in re.findall(r"docs/[\w/-]+\.md", source.read_text())}
    assert named and named <= set(NAMES)


def test_every_catleaf_command_in_the_manual_parses():
    scripts = [block.code.replace("\\\n", "") for name in NAMES for block in blocks_of(name) if block.language == "sh"]
    commands = re.findall(r"^catleaf (.*)", "".join(scripts), re.MULTILINE)
    assert commands
    for command in commands:
        _parser().parse_args(shlex.split(command, comments=True))


def test_every_command_flag_and_public_name_is_documented():
    (commands,) = (action.choices for action in _parser()._actions if isinstance(action, argparse._SubParsersAction))
    del commands["stage"]  # It only tells an old project to upgrade.
    flags = {
        action.option_strings[-1]
        for command in commands.values()
        for action in command._actions
        if action.option_strings
    }
    # A parameter's row may stand for its flag.
    keys = {flag: flag[2:].replace("-", "_") for flag in flags}
    manual = " ".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    parameters = (ROOT / "docs/parameters.md").read_text()
    words = set(re.findall(r"[\w-]+", manual))
    assert sorted(flag for flag, key in keys.items() if flag not in words and f"`{key}`" not in parameters) == []
    assert [name for name in commands if f"`{name}`" not in (ROOT / "docs/commands.md").read_text()] == []
    assert [name for name in catleaf.__all__ if f"`{name}`" not in (ROOT / "docs/library.md").read_text()] == []
