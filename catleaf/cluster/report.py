"""The report of a partitioned run, drawn on a worker."""

from pathlib import Path

from catleaf.chain.model import Model
from catleaf.cluster.parts import outcomes, parts_of
from catleaf.cluster.session import Cluster
from catleaf.core import workspace
from catleaf.core.archive import read_archive
from catleaf.core.atomic import write_text
from catleaf.encode.step import Encoding
from catleaf.evaluate.step import Assessment
from catleaf.prepare.store import read_examples
from catleaf.report.page import render
from catleaf.report.summary import summarise


def report(cluster: Cluster) -> None:
    write_text(workspace.REPORT, cluster.call(_page, Path.cwd()))


def _page(root: Path) -> str:
    sample = read_examples(root / workspace.TRAINING_SAMPLE)
    summary = summarise(
        Model.load(root / workspace.MODEL),
        outcomes(parts_of(root / workspace.TRAINING_ROWS), sample.split_by),
        read_archive(Assessment, root / workspace.ASSESSMENT),
        (sample, read_archive(Encoding, root / workspace.ENCODED_SAMPLE).training.matrix),
    )
    return render("report.html", summary=summary)
