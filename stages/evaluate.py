"""Audit for leaks, score the held-out rows, and write the metrics and the curves."""

import json

from catleaf.chain.model import Model
from catleaf.core import workspace
from catleaf.core.archive import read_archive, write_archive
from catleaf.core.atomic import to_json, write_text
from catleaf.core.console import log, program
from catleaf.core.imports import import_lightly
from catleaf.core.params import load_settings
from catleaf.encode.step import Encoding
from catleaf.evaluate.audit import audit, raise_or_warn
from catleaf.evaluate.baselines import trees_alone
from catleaf.evaluate.curves import curves
from catleaf.evaluate.metrics import headline
from catleaf.evaluate.step import Assessment, cross_validate, figures, importance, parameters_of, score
from catleaf.prepare.store import read_examples

with program():
    import_lightly(xgboost=True)
    settings, model = load_settings(), Model.load(workspace.MODEL)
    training, held = read_examples(workspace.TRAINING_ROWS), read_examples(workspace.TEST_ROWS)
    findings = audit(model.preparation, training, read_archive(Encoding, workspace.ENCODING), held, settings)
    raise_or_warn(findings, settings.audit)

    scored, validated = score(model, held), cross_validate(training, settings)
    baselines = json.loads(workspace.BASELINES.read_text()) | trees_alone([(training, held)], settings, model.encoder)
    results = figures(model, scored, baselines, validated)
    shares = importance(model, training)
    plots = {
        **curves(scored),
        "importance": [{"column": name, "importance": share} for name, share in shares.items()],
    }
    for name, points in plots.items():
        write_text(workspace.PLOTS / f"{name}.json", to_json(points))
    parameters = parameters_of(model, dataset=settings.dataset) | {
        "cv.folds": settings.cv.folds,
        "audit.on_leak": settings.audit.on_leak,
    }
    assessment = Assessment(results, scored, validated, shares, findings, "held-out rows", parameters)
    write_archive(assessment, workspace.ASSESSMENT)
    write_text(workspace.METRICS, to_json(results))
    log.info("held out: %s", headline(results))
