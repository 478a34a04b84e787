"""Scoring a raw table piece by piece. The client only copies the finished lines into one file, in order."""

import shutil
from pathlib import Path

from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Predict, Settings
from catleaf.inference.monitoring import monitor_for, monitor_of, raise_or_warn
from catleaf.inference.score import hints_for, identifiers, options_for, predicted, write_predictions
from catleaf.model.drift.sample import Sample
from catleaf.model.fitted import Model
from catleaf.pipeline.dask.pieces import Piece, cut_table
from catleaf.pipeline.dask.session import connect
from catleaf.pipeline.local.predict import predict_into


def predict(model: Model, path: Path, settings: Settings) -> int:
    """Write the predictions, and return the number of rows."""
    with connect(settings) as cluster, cluster.building(workspace.PREDICTIONS) as folder:
        on_workers = cluster.submit(Model.load, workspace.MODEL.absolute())
        if model.preparation.history:
            # The rows' history needs them all in one place.
            return cluster.call(predict_into, folder, on_workers, path.absolute(), settings)
        monitor = monitor_for(model, on_drift := settings.predict.on_drift)
        options, scratch = options_for(model, model.preparation.data.read), folder.parent
        table = cut_table(cluster, path, options, hints_for(model), scratch / "raw", settings.engine.partition_rows)
        head = predicted(model, table.head, identifiers(model, table.head, first=True), on_drift="ignore")
        write_predictions(model, [head], folder, settings.predict)
        scored = cluster.map(_predict, table.pieces, on_workers, settings.predict)
        rows, sample = cluster.gather([cluster.merge(_merged, scored)])[0] if scored else (0, None)
        if monitor and sample is not None:
            raise_or_warn(monitor.drift_of(sample, rows), path.name, on_drift)
        for output in list(folder.iterdir()):
            header = output.stat().st_size
            with output.open("ab") as whole:
                for piece in table.pieces:
                    with (_folder_for(piece) / output.name).open("rb") as lines:
                        lines.seek(header)
                        shutil.copyfileobj(lines, whole)
    return int(rows)


def _folder_for(piece: Piece) -> Path:
    return piece.path.with_suffix("")


def _predict(piece: Piece, model: Model, asked: Predict) -> tuple[int, Sample | None]:
    table, monitor = piece.read(), None if asked.on_drift == "ignore" else monitor_of(model)
    batch = predicted(model, table, identifiers(model, table, first=False), None, monitor, asked.on_drift)
    return write_predictions(model, [batch], _folder_for(piece), asked), monitor.sample() if monitor else None


def _merged(parts: list[tuple[int, Sample | None]]) -> tuple[int, Sample | None]:
    samples = [sample for _, sample in parts if sample is not None]
    return sum(rows for rows, _ in parts), Sample.joined(samples) if samples else None
