from pathlib import Path

from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Labelling, Settings
from catleaf.inference.score import scored_batches, with_related, write_predictions
from catleaf.model.fitted import Model


def predict(model: Model, path: Path | None, settings: Settings) -> int:
    return predict_into(workspace.PREDICTIONS, with_snapshot(model, workspace.RELATED), path, settings)


def with_snapshot(model: Model, snapshot: Path, at: str | None = None) -> Model:
    """The model with the related tables of the download stage, if it uses any."""
    return with_related(model, snapshot, model.preparation.data.read, at) if model.preparation.related else model


def one_cutoff(labels: Labelling) -> str | None:
    """The time of labelled rows that have none of their own."""
    return None if labels.events else next(iter(labels.at), None)


def predict_into(folder: Path, model: Model, path: Path | None, settings: Settings) -> int:
    options, name = model.preparation.data.read, path.name if path else None
    batches = scored_batches(model, path, options, name, on_drift=settings.predict.on_drift)
    return write_predictions(model, batches, folder, settings.predict)
