from pathlib import Path

from catleaf.model.fitted import Model
from catleaf.model.score import scored_batches, write_predictions
from catleaf.settings import workspace
from catleaf.settings.sections import Settings


def predict(model: Model, path: Path, settings: Settings) -> int:
    batches = scored_batches(model, path, model.preparation.data.read, path.name, on_drift=settings.predict.on_drift)
    return write_predictions(batches, workspace.PREDICTIONS, settings.predict)
