"""Fit the baselines that no model parameter touches, so that a sweep fits them once."""

from catleaf.core.atomic import to_json, write_text
from catleaf.core.console import log, program
from catleaf.core.settings import workspace
from catleaf.evaluate.baselines import baselines_in_words
from catleaf.pipeline import engine_for

if __name__ == "__main__":
    with program():
        figures = engine_for("baselines").baselines()
        write_text(workspace.BASELINES, to_json(figures))
        log.info("%s", baselines_in_words(figures))
