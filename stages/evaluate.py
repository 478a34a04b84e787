"""Audit for leaks, score the held-out rows, and write the metrics and the curves."""

import json

from catleaf.audit.checks import audit, raise_or_warn
from catleaf.engines.dask.session import connect
from catleaf.evaluate.assessment import assess, cross_validate, plot_points, score, write_results
from catleaf.evaluate.baselines import trees_alone
from catleaf.features.encoding import Encoding
from catleaf.model.fitted import Model
from catleaf.prepare.store import read_examples
from catleaf.runtime.console import program
from catleaf.runtime.imports import import_lightly
from catleaf.saved.archive import read_archive, write_archive
from catleaf.settings import workspace
from catleaf.settings.params import load_settings
from catleaf.settings.sections import Settings


def main(settings: Settings) -> None:
    if workspace.is_partitioned():
        from catleaf.engines.dask import evaluate as on_dask

        with connect(settings) as cluster:
            on_dask.evaluate(cluster, settings)
        return
    import_lightly(xgboost=True)
    model = Model.load(workspace.MODEL)
    training, held = read_examples(workspace.TRAINING_ROWS), read_examples(workspace.TEST_ROWS)
    findings = audit(model.preparation, training, read_archive(Encoding, workspace.ENCODING), held, settings)
    raise_or_warn(findings, settings.audit)
    scored, validated = score(model, held), cross_validate(training, settings)
    baselines = json.loads(workspace.BASELINES.read_text()) | trees_alone([(training, held)], settings, model.encoder)
    assessment = assess(model, scored, baselines, validated, training, findings, settings)
    write_archive(assessment, workspace.ASSESSMENT)
    write_results(assessment.figures, plot_points(assessment))


# Dask's workers import this file again.
if __name__ == "__main__":
    with program():
        main(load_settings())
