"""The evaluate step over partitions. The held-out scores meet on one worker, and only figures reach the client."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from catleaf.audit.checks import Finding, audit, raise_or_warn, row_prints
from catleaf.engines.dask.baselines import of_samples
from catleaf.engines.dask.partitions import Partition, partitions_of, sample_share, sampled
from catleaf.engines.dask.session import Cluster, Future
from catleaf.evaluate.assessment import assess, plot_points, write_results
from catleaf.evaluate.baselines import baseline_figures, trees_alone
from catleaf.features.encoding import Encoding
from catleaf.model.blend import Predictor
from catleaf.model.fit import Scored
from catleaf.model.fitted import Model
from catleaf.prepare.rows import Examples
from catleaf.prepare.store import read_examples
from catleaf.runtime.atomic import scratch_folder
from catleaf.saved.archive import read_archive, write_archive
from catleaf.settings import workspace
from catleaf.settings.sections import Settings


def evaluate(cluster: Cluster, settings: Settings) -> None:
    root, held = Path.cwd(), partitions_of(workspace.TEST_ROWS)
    model = cluster.submit(Model.load, root / workspace.MODEL)
    findings = _audit(cluster, model, held, settings)
    raise_or_warn(findings, settings.audit)
    if settings.encode.method == "leaf":
        trees = cluster.call(_trees_figures, cluster.map(_score, held, cluster.submit(_trees_alone, model)))
    else:
        trees = cluster.call(_trees_on_samples, root, settings)
    baselines = json.loads(workspace.BASELINES.read_text()) | trees
    with scratch_folder(workspace.ASSESSMENT) as scratch:
        path = scratch / workspace.ASSESSMENT.name
        figures, plots = cluster.call(
            _assess, model, cluster.map(_score, held, model), baselines, findings, settings, root, path
        )
        path.replace(workspace.ASSESSMENT)
    write_results(figures, plots)


def _audit(cluster: Cluster, model: Future, held: list[Partition], settings: Settings) -> list[Finding]:
    if settings.audit.on_leak == "ignore":
        return []
    training, rows = partitions_of(workspace.TRAINING_ROWS), read_examples(workspace.TRAINING_SAMPLE).rows
    share = sample_share(max(training[-1].span.stop, held[-1].span.stop), len(rows.features))
    alike = [cluster.map(_by_content, parts, list(rows.id_ranks), share) for parts in (training, held)]
    return list(cluster.call(_findings, model, *alike, settings, Path.cwd()))


def _by_content(part: Partition, id_columns: list[str], share: float) -> Examples:
    """A sample in which equal rows are all in or all out. One row repeated without end must not fill it."""
    examples = part.read()
    examples.rows.id_ranks = {name: np.broadcast_to(0.0, len(examples)) for name in id_columns}
    return examples.take(sampled(row_prints(examples.rows), share)[: round(4 * share * len(examples)) + 100])


def _findings(
    model: Model, training: list[Examples], held: list[Examples], settings: Settings, root: Path
) -> list[Finding]:
    sample, encoding = (
        read_examples(root / workspace.TRAINING_SAMPLE),
        read_archive(Encoding, root / workspace.ENCODED_SAMPLE),
    )
    return audit(model.preparation, sample, encoding, Examples.joined(held), settings, Examples.joined(training))


def _score(part: Partition, model: Model) -> Scored:
    examples = part.read()
    return Scored.of(examples, model.probabilities(examples.rows))


def _trees_alone(model: Model) -> Model:
    assert model.encoder.trees
    return replace(model, predictor=Predictor("", [model.encoder.trees]))


def _trees_figures(parts: list[Scored]) -> dict[str, Any]:
    return {"trees": baseline_figures(Scored.joined(parts, one_model=True))}


def _trees_on_samples(root: Path, settings: Settings) -> dict[str, Any]:
    return of_samples(lambda rounds: trees_alone(rounds, settings), root)


def _assess(
    model: Model,
    parts: list[Scored],
    baselines: dict[str, Any],
    findings: list[Finding],
    settings: Settings,
    root: Path,
    path: Path,
) -> tuple[dict[str, Any], dict[str, Any]]:
    scored, sample = Scored.joined(parts, one_model=True), read_examples(root / workspace.TRAINING_SAMPLE)
    assessment = assess(model, scored, baselines, None, sample, findings, settings)
    write_archive(assessment, path)
    return assessment.figures, plot_points(assessment)
