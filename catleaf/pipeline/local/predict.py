from pathlib import Path

from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Settings
from catleaf.inference.score import scored_batches, write_predictions
from catleaf.model.fitted import Model


def predict(model: Model, path: Path, settings: Settings) -> int:
    return predict_into(workspace.PREDICTIONS, model, path, settings)


def predict_into(folder: Path, model: Model, path: Path, settings: Settings) -> int:
    batches = scored_batches(model, path, model.preparation.data.read, path.name, on_drift=settings.predict.on_drift)
    return write_predictions(batches, folder, settings.predict)
