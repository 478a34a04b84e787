from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Settings
from catleaf.features import encoding
from catleaf.prepare.store import read_examples


def encode(settings: Settings) -> encoding.Encoding:
    return encoding.encode(read_examples(workspace.TRAINING_ROWS), settings)
