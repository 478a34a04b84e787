"""Baselines are for orientation, so those of a large table are fitted and scored on samples of it."""

from collections.abc import Callable
from pathlib import Path

from catleaf.core.settings import workspace
from catleaf.evaluate.baselines import Rounds, fixed_baselines
from catleaf.pipeline.dask.partitions import partitions_of
from catleaf.prepare.store import read_examples
from catleaf.tasks import Figures


def baselines() -> Figures:
    return of_samples(fixed_baselines, Path())


def of_samples(measure: Callable[[Rounds], Figures], root: Path) -> Figures:
    """Measure baselines on the samples. If rows were left out, each baseline says how many it had."""
    training, test = (read_examples(root / path) for path in (workspace.TRAINING_SAMPLE, workspace.TEST_SAMPLE))
    if not len(training) or training.y.min() == training.y.max():
        return {}
    rows = [partitions_of(root / path)[-1].span.stop for path in (workspace.TRAINING_ROWS, workspace.TEST_ROWS)]
    sizes = {} if rows == [len(training), len(test)] else {"training_rows": len(training), "rows": len(test)}
    return {name: figures | sizes for name, figures in measure([(training, test)]).items()}
