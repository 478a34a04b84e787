"""Scoring a raw table piece by piece. The client only copies the finished lines into one file, in order."""

import shutil
from pathlib import Path

import pyarrow as pa

from catleaf.core.settings import workspace
from catleaf.core.settings.sections import OnDrift, Predict, ReadOptions, Settings
from catleaf.inference.monitoring import monitor_for, monitor_of, raise_or_warn
from catleaf.inference.score import hints_for, identifiers, options_for, predicted, write_predictions
from catleaf.model.drift.monitor import Monitor
from catleaf.model.drift.sample import Sample
from catleaf.model.fitted import Model
from catleaf.pipeline.dask.history import Values
from catleaf.pipeline.dask.labels import write_active
from catleaf.pipeline.dask.pieces import Piece, RawTable, cut_table
from catleaf.pipeline.dask.related import last_moment, with_related
from catleaf.pipeline.dask.session import Cluster, connect
from catleaf.pipeline.dask.shares import Share
from catleaf.pipeline.local.predict import predict_into
from catleaf.tables.frames import end_to_end
from catleaf.tables.table import Table, match
from catleaf.temporal.related.scoring import ACTIVE


def predict(model: Model, path: Path | None, settings: Settings) -> int:
    """Write the predictions, and return the number of rows."""
    with connect(settings) as cluster, cluster.building(workspace.PREDICTIONS) as folder:
        on_workers = cluster.submit(Model.load, workspace.MODEL.absolute())
        if path and model.preparation.history and not model.preparation.related:
            # The rows' history needs them all in one place.
            return cluster.call(predict_into, folder, on_workers, path.absolute(), settings)
        monitor = monitor_for(model, on_drift := settings.predict.on_drift)
        table, related = _rows_to_score(cluster, model, path, settings, folder.parent)
        head = _scored(table.head, model, related, True, None, "ignore")
        write_predictions(model, [head], folder, settings.predict)
        scored = cluster.map(_predict, table.pieces, on_workers, related, settings.predict)
        rows, sample = cluster.gather([cluster.merge(_merged, scored)])[0] if scored else (0, None)
        if monitor and sample is not None:
            raise_or_warn(monitor.drift_of(sample, rows), table.head.origin.name, on_drift)
        for output in list(folder.iterdir()):
            header = output.stat().st_size
            with output.open("ab") as whole:
                for piece in table.pieces:
                    with (_folder_for(piece) / output.name).open("rb") as lines:
                        lines.seek(header)
                        shutil.copyfileobj(lines, whole)
    return int(rows)


def _rows_to_score(
    cluster: Cluster, model: Model, path: Path | None, settings: Settings, scratch: Path
) -> tuple[RawTable, Values | None]:
    """Cut the file, or else the active entities, into pieces. Add what they take from related tables."""
    related, size = model.preparation.related, settings.engine.partition_rows
    options = options_for(model, model.preparation.data.read)
    table = cut_table(cluster, path, options, hints_for(model), scratch / "raw", size) if path else None
    if related is None:
        assert table is not None
        return table, None
    first, time, moment = Share.first(cluster, settings, scratch, table), related.rows.time, None
    if table is None:
        active = scratch / ACTIVE
        write_active(cluster, first, related, last_moment(cluster, first, related), active)
        table = cut_table(cluster, active, ReadOptions(), hints_for(model), scratch / "raw", size)
    elif time and not match(time, table.head.names, table.head.origin.name):
        moment = last_moment(cluster, first, related)
    table, values = with_related(cluster, first, table, related, scratch / "related", moment)
    if model.preparation.history and table.pieces:
        table.pieces = [cluster.call(_in_one_piece, table, scratch / "all.arrow")]
    return table, values


def _in_one_piece(table: RawTable, path: Path) -> Piece:
    return Piece.written(end_to_end(list(table.parts())), path)


def _scored(
    table: Table, model: Model, related: Values | None, first: bool, monitor: Monitor | None, on_drift: OnDrift
) -> pa.Table:
    ids, made = identifiers(model, table, first), related.at(table.records) if related else None
    return predicted(model, table, ids, None, monitor, on_drift, related_values=made)


def _folder_for(piece: Piece) -> Path:
    return piece.path.with_suffix("")


def _predict(piece: Piece, model: Model, related: Values | None, asked: Predict) -> tuple[int, Sample | None]:
    table, monitor = piece.read(), None if asked.on_drift == "ignore" else monitor_of(model)
    batch = _scored(table, model, related, False, monitor, asked.on_drift)
    return write_predictions(model, [batch], _folder_for(piece), asked), monitor.sample() if monitor else None


def _merged(parts: list[tuple[int, Sample | None]]) -> tuple[int, Sample | None]:
    samples = [sample for _, sample in parts if sample is not None]
    return sum(rows for rows, _ in parts), Sample.joined(samples) if samples else None
