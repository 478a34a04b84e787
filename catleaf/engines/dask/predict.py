"""Scoring a raw table piece by piece. The client only copies the finished lines into one file, in order."""

import shutil
from pathlib import Path

from catleaf.engines.dask.pieces import Piece, cut_table
from catleaf.engines.dask.session import connect
from catleaf.model.fitted import Model
from catleaf.model.score import hints_for, identifiers, options_for, predicted, scored_batches, write_predictions
from catleaf.settings import workspace
from catleaf.settings.sections import Predict, Settings


def predict(model: Model, path: Path, settings: Settings) -> int:
    """Returns the number of rows."""
    with connect(settings) as cluster, cluster.building(workspace.PREDICTIONS) as folder:
        if model.preparation.history:
            # The rows' history needs them all in one place.
            return int(
                cluster.call(_predict_whole, workspace.MODEL.absolute(), path.absolute(), folder, settings.predict)
            )
        options, scratch = options_for(model, model.preparation.data.read), folder.parent
        table = cut_table(cluster, path, options, hints_for(model), scratch / "raw", settings.engine.partition_rows)
        write_predictions(
            [predicted(model, table.head, identifiers(model, table.head, first=True))], folder, settings.predict
        )
        on_workers = cluster.submit(Model.load, workspace.MODEL.absolute())
        rows = cluster.gather(cluster.map(_predict, table.pieces, on_workers, settings.predict))
        for output in list(folder.iterdir()):
            header = output.stat().st_size
            with output.open("ab") as whole:
                for piece in table.pieces:
                    with (_folder_for(piece) / output.name).open("rb") as lines:
                        lines.seek(header)
                        shutil.copyfileobj(lines, whole)
    return int(sum(rows))


def _folder_for(piece: Piece) -> Path:
    return piece.path.with_suffix("")


def _predict(piece: Piece, model: Model, asked: Predict) -> int:
    table = piece.read()
    batch = predicted(model, table, identifiers(model, table, first=False))
    return write_predictions([batch], _folder_for(piece), asked)


def _predict_whole(model_path: Path, path: Path, folder: Path, asked: Predict) -> int:
    model = Model.load(model_path)
    return write_predictions(scored_batches(model, path, model.preparation.data.read, path.name), folder, asked)
