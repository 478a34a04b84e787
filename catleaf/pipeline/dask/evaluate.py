"""What the figures, the audit and the report need of all the partitions."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Settings
from catleaf.evaluate.audit.duplicates import row_prints
from catleaf.evaluate.baselines import BothScored, scored_with_trees
from catleaf.model.fitted import Model
from catleaf.pipeline.common.prepared import Prepared
from catleaf.pipeline.dask.partitions import sampled, sampled_units
from catleaf.pipeline.dask.session import connect
from catleaf.pipeline.dask.sides import units_of
from catleaf.prepare.rows import Examples
from catleaf.prepare.store import read_examples
from catleaf.tasks import Scored

# The figures come from at most so many samples' worth of the held-out rows, since their scores meet in one place.
_MOST_SAMPLES = 10


def from_partitions(
    model: Model, training: Prepared, test: Prepared, settings: Settings
) -> tuple[Examples, Examples, BothScored]:
    """Return training rows and held-out rows among which to look for copies, and the held-out rows' scores."""
    with connect(settings) as cluster:
        share, ids = min(training.share, test.share), list(training.sample.rows.id_ranks)
        compared, held_out = (
            Examples.joined(cluster.each(_alike, rows.parts, ids, share)) for rows in (training, test)
        )
        # A level follows the outcomes as they arrive, so its rows must all be in one place.
        if test.is_whole or model.encoder.level:
            return compared, held_out, scored_with_trees(test.sample, model)
        on_workers = cluster.submit(Model.load, workspace.MODEL.absolute())
        parts = filter(None, cluster.each(_scored, test.parts, on_workers, _MOST_SAMPLES * test.share))
        scored, by_trees = map(list, zip(*parts, strict=True))
    return compared, held_out, (Scored.joined(scored, True), by_trees[0] and Scored.joined(by_trees, True))


def _alike(part: Path, id_columns: list[str], share: float) -> Examples:
    """A sample in which equal rows are all in or all out."""
    examples = read_examples(part)
    examples.rows.id_ranks = {name: np.broadcast_to(0.0, len(examples)) for name in id_columns}
    return examples.take(sampled_units(row_prints(examples.rows), share))


def _scored(part: Path, model: Model, share: float) -> BothScored | None:
    examples = read_examples(part)
    return scored_with_trees(examples.take(some), model) if len(some := sampled(examples.records, share)) else None


def some_groups(training: Prepared, settings: Settings) -> Examples:
    """A sample of whole linked groups, without their features."""

    def of_part(part: Path, share: float) -> Examples:
        examples = read_examples(part)
        examples.rows = replace(examples.rows, columns=[], history=None)
        return examples.take(sampled_units(units_of(examples.records, examples.rows.group), share))

    with connect(settings) as cluster:
        return Examples.joined(cluster.each(of_part, training.parts, training.share))
