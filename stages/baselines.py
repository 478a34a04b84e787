"""Fit the baselines that no model parameter touches, so that a sweep fits them once."""

from catleaf.engines import engine_for
from catleaf.evaluate.baselines import baselines_in_words
from catleaf.runtime.atomic import to_json, write_text
from catleaf.runtime.console import log, program
from catleaf.settings import workspace

if __name__ == "__main__":
    with program():
        figures = engine_for("baselines").baselines()
        write_text(workspace.BASELINES, to_json(figures))
        log.info("%s", baselines_in_words(figures))
