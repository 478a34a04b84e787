"""Audit for leaks, score the held-out rows, and write the metrics and the curves."""

import json

from catleaf.chain.model import Model
from catleaf.cluster.session import connect
from catleaf.core import workspace
from catleaf.core.archive import read_archive, write_archive
from catleaf.core.console import program
from catleaf.core.imports import import_lightly
from catleaf.core.params import load_settings
from catleaf.core.settings import Settings
from catleaf.encode.step import Encoding
from catleaf.evaluate.audit import audit, raise_or_warn
from catleaf.evaluate.baselines import trees_alone
from catleaf.evaluate.step import assess, cross_validate, plot_points, score, write_results
from catleaf.prepare.store import read_examples


def main(settings: Settings) -> None:
    if workspace.is_partitioned():
        from catleaf.cluster import evaluate as on_dask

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
