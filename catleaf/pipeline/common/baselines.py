"""Baselines are for orientation, so those of a large table are fitted and scored on its samples."""

from collections.abc import Callable

from catleaf.evaluate.baselines import Rounds, fixed_baselines
from catleaf.pipeline.common.prepared import Prepared, held_out_rows, training_rows
from catleaf.tasks import Figures


def baselines() -> Figures:
    return on_samples(fixed_baselines, training_rows(), held_out_rows())


def on_samples(measure: Callable[[Rounds], Figures], training: Prepared, test: Prepared) -> Figures:
    """Measure baselines. If rows were left out, each says how many it had."""
    sizes = {"training_rows": len(training.sample), "rows": len(test.sample)}
    sizes = {} if training.is_whole and test.is_whole else sizes
    return {name: figures | sizes for name, figures in measure([(training.sample, test.sample)]).items()}
