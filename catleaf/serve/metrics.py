"""The figures for Prometheus. No label is taken from a request, so their number is bounded."""

from collections.abc import Iterator, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from catleaf.model.drift.findings import Drift
from catleaf.serve.source import ModelFile

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics(Collector):
    def __init__(self, source: ModelFile) -> None:
        self._source, self.registry = source, CollectorRegistry()
        registry = self.registry
        self.requests = Counter("catleaf_requests", "Requests answered.", ["route", "status"], registry=registry)
        self.records = Counter("catleaf_records", "Records scored.", registry=registry)
        self.seconds = Histogram(
            "catleaf_predict_seconds", "Once a request's turn has come.", buckets=_SECONDS, registry=registry
        )
        ProcessCollector(registry=registry)
        registry.register(self)

    def collect(self) -> Iterator[Metric]:
        source, served = self._source, self._source.served
        yield _gauges("model_info", "The model that is served.", ["version"], {(served.version,): 1})
        yield GaugeMetricFamily("catleaf_model_stale", "1 while the file cannot be served.", int(bool(source.problem)))
        yield CounterMetricFamily("catleaf_model_reloads", "New models taken up.", source.reloads)
        yield CounterMetricFamily("catleaf_model_failures", "New files that could not be served.", source.failures)
        # A model with no profile gives none of these, since zeros would say that all is well.
        if (drift := served.recent.drift()) is not None:
            yield from _drift_metrics(drift)


def _drift_metrics(drift: Drift) -> Iterator[Metric]:
    yield GaugeMetricFamily("catleaf_drift_records", "Recent records compared with the training rows.", drift.sampled)
    yield GaugeMetricFamily("catleaf_drift_findings", "Clear changes in the columns or scores.", len(drift.findings))
    found = {(finding.column or "", finding.kind): 1.0 for finding in drift.findings}
    yield _gauges("drift_finding", "1 for each clear change. The scores' has no column.", ["column", "kind"], found)
    distances = {(column.name,): column.distance for column in drift.columns}
    yield _gauges("drift_distance", "From the training rows, 0 to 1.", ["column"], distances)
    reliance = {(column.name,): column.reliance or 0.0 for column in drift.columns}
    yield _gauges("drift_reliance", "The column's share of how far the scores move.", ["column"], reliance)
    scores = {(score.name,): score.distance for score in drift.scores}
    yield _gauges("drift_score_distance", "From the scores of held-out rows, 0 to 1.", ["score"], scores)


def _gauges(name: str, meaning: str, labels: list[str], values: Mapping[Any, float]) -> Metric:
    family = GaugeMetricFamily(f"catleaf_{name}", meaning, labels=labels)
    for label_values, value in values.items():
        family.add_metric(label_values, value)
    return family
