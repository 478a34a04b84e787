"""Audit for leaks, score the held-out rows, and write the metrics and the curves."""

import json

from catleaf.core.atomic import to_json, write_text
from catleaf.core.console import log, program
from catleaf.core.settings import workspace
from catleaf.core.settings.params import load_settings
from catleaf.evaluate.verdict import account, say_more
from catleaf.model.fitted import Model
from catleaf.pipeline import engine_for

if __name__ == "__main__":
    with program():
        settings, engine = load_settings(), engine_for("evaluate")
        model, baselines = Model.load(workspace.MODEL), json.loads(workspace.BASELINES.read_text())
        figures, plots = engine.evaluate(model, baselines, settings)
        for name, points in plots.items():
            write_text(workspace.PLOTS / f"{name}.json", to_json(points))
        write_text(workspace.METRICS, to_json(figures))
        log.info("%s", account(model, figures, "held out"))
        say_more(model, figures)
