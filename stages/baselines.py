"""Fit the baselines that no model parameter touches, so that a sweep fits them once."""

from pathlib import Path

from catleaf.engines.dask.baselines import of_samples
from catleaf.evaluate.baselines import fixed_baselines
from catleaf.prepare.store import read_examples
from catleaf.runtime.atomic import to_json, write_text
from catleaf.runtime.console import log, program
from catleaf.runtime.imports import import_lightly
from catleaf.settings import workspace

with program():
    import_lightly(xgboost=True)
    if workspace.is_partitioned():
        figures = of_samples(fixed_baselines, Path())
    else:
        figures = fixed_baselines([(read_examples(workspace.TRAINING_ROWS), read_examples(workspace.TEST_ROWS))])
    write_text(workspace.BASELINES, to_json(figures))
    log.info("held-out AUC: %s", ", ".join(f"{name} {one['auc']:.4f}" for name, one in figures.items()))
