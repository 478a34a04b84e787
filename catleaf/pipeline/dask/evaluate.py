"""The evaluate step over partitions. The held-out scores meet on one worker, and only figures reach the client."""

from pathlib import Path

import numpy as np

from catleaf.core.atomic import scratch_folder
from catleaf.core.saved.archive import read_archive, write_archive
from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Settings
from catleaf.evaluate.assessment import Results, assess
from catleaf.evaluate.audit.checks import audit, raise_or_warn
from catleaf.evaluate.audit.duplicates import row_prints
from catleaf.evaluate.baselines import baseline_figures, scored_by, trees_alone
from catleaf.features.encoding import Encoding
from catleaf.leaks.finding import Finding
from catleaf.model.fitted import Model
from catleaf.model.preparation import Preparation
from catleaf.pipeline.dask.baselines import of_samples
from catleaf.pipeline.dask.partitions import Partition, partitions_of, sample_share, sampled
from catleaf.pipeline.dask.session import Cluster, connect
from catleaf.pipeline.earlier_warnings import earlier_warnings
from catleaf.prepare.rows import Examples
from catleaf.prepare.store import read_examples
from catleaf.tasks import Figures, Scored, Task


def evaluate(model: Model, baselines: Figures, settings: Settings) -> Results:
    root, test = Path.cwd(), partitions_of(workspace.TEST_ROWS)
    with connect(settings) as cluster, scratch_folder(workspace.ASSESSMENT) as scratch:
        on_workers = cluster.submit(Model.load, root / workspace.MODEL)
        findings = _audit(cluster, test, settings)
        raise_or_warn(findings, settings.audit)
        if model.encoder.trees:
            baselines = baselines | cluster.call(_trees_figures, cluster.map(_score_by_trees, test, on_workers))
        else:
            baselines = baselines | cluster.call(_trees_on_samples, root, settings, model.task)
        scored, path = cluster.map(_score, test, on_workers), scratch / workspace.ASSESSMENT.name
        said = earlier_warnings()
        results: Results = cluster.call(_assess, on_workers, scored, baselines, findings, said, settings, root, path)
        path.replace(workspace.ASSESSMENT)
    return results


def _audit(cluster: Cluster, test: list[Partition], settings: Settings) -> list[Finding]:
    if settings.audit.on_leak == "ignore":
        return []
    training, rows = partitions_of(workspace.TRAINING_ROWS), read_examples(workspace.TRAINING_SAMPLE).rows
    share = sample_share(max(training[-1].span.stop, test[-1].span.stop), len(rows.features))
    alike = [cluster.map(_by_content, parts, list(rows.id_ranks), share) for parts in (training, test)]
    return list(cluster.call(_findings, *alike, settings, Path.cwd()))


def _by_content(part: Partition, id_columns: list[str], share: float) -> Examples:
    """A sample in which equal rows are all in or all out. One row repeated without end must not fill it."""
    examples = part.read()
    examples.rows.id_ranks = {name: np.broadcast_to(0.0, len(examples)) for name in id_columns}
    return examples.take(sampled(row_prints(examples.rows), share)[: round(4 * share * len(examples)) + 100])


def _findings(training: list[Examples], test: list[Examples], settings: Settings, root: Path) -> list[Finding]:
    sample, encoding = (
        read_examples(root / workspace.TRAINING_SAMPLE),
        read_archive(Encoding, root / workspace.ENCODED_SAMPLE),
    )
    preparation = read_archive(Preparation, root / workspace.PREPARATION)
    return audit(preparation, sample, encoding, Examples.joined(test), settings, Examples.joined(training))


def _score(part: Partition, model: Model) -> Scored:
    return model.scored(part.read())


def _score_by_trees(part: Partition, model: Model) -> Scored:
    assert model.encoder.trees
    return scored_by(part.read(), model.encoder, model.encoder.trees, model.task)


def _trees_figures(parts: list[Scored]) -> Figures:
    return {"trees": baseline_figures(Scored.joined(parts, one_model=True))}


def _trees_on_samples(root: Path, settings: Settings, task: Task) -> Figures:
    return of_samples(lambda rounds: trees_alone(rounds, settings, task), root)


def _assess(
    model: Model,
    parts: list[Scored],
    baselines: Figures,
    findings: list[Finding],
    warnings: list[str],
    settings: Settings,
    root: Path,
    path: Path,
) -> Results:
    scored, sample = Scored.joined(parts, one_model=True), read_examples(root / workspace.TRAINING_SAMPLE)
    assessment = assess(model, scored, baselines, None, sample, findings, settings, warnings)
    coder = read_archive(Preparation, root / workspace.PREPARATION).preparer
    write_archive(assessment.by_column(model, coder, sample, read_examples(root / workspace.TEST_SAMPLE)), path)
    return assessment.results()
