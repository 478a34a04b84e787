"""The report of a partitioned run, drawn on a worker."""

from pathlib import Path

from catleaf.engines.dask.partitions import outcomes, partitions_of
from catleaf.engines.dask.session import Cluster
from catleaf.evaluate.assessment import Assessment
from catleaf.features.encoding import Encoding
from catleaf.model.fitted import Model
from catleaf.prepare.store import read_examples
from catleaf.report.page import render
from catleaf.report.summary import summarise
from catleaf.runtime.atomic import write_text
from catleaf.saved.archive import read_archive
from catleaf.settings import workspace


def report(cluster: Cluster) -> None:
    write_text(workspace.REPORT, cluster.call(_page, Path.cwd()))


def _page(root: Path) -> str:
    sample = read_examples(root / workspace.TRAINING_SAMPLE)
    summary = summarise(
        Model.load(root / workspace.MODEL),
        outcomes(partitions_of(root / workspace.TRAINING_ROWS), sample.split_by),
        read_archive(Assessment, root / workspace.ASSESSMENT),
        (sample, read_archive(Encoding, root / workspace.ENCODED_SAMPLE).training.matrix),
    )
    return render("report.html", summary=summary)
