"""The report of a partitioned run, drawn on a worker."""

from pathlib import Path

from catleaf.core.saved.archive import read_archive
from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Settings
from catleaf.evaluate.assessment import Assessment
from catleaf.evaluate.report.page import report_page
from catleaf.features.encoding import Encoding
from catleaf.model.fitted import Model
from catleaf.pipeline.dask.partitions import outcomes, partitions_of
from catleaf.pipeline.dask.session import connect
from catleaf.prepare.store import read_examples


def report(model: Model, settings: Settings) -> str:
    with connect(settings) as cluster:
        return str(cluster.call(_page, model, Path.cwd()))


def _page(model: Model, root: Path) -> str:
    sample = read_examples(root / workspace.TRAINING_SAMPLE)
    training = outcomes(partitions_of(root / workspace.TRAINING_ROWS), sample.split_by)
    matrix = read_archive(Encoding, root / workspace.ENCODED_SAMPLE).training.matrix
    return report_page(model, training, matrix, read_archive(Assessment, root / workspace.ASSESSMENT), sample)
