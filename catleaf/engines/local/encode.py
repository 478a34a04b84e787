from catleaf.features import encoding
from catleaf.prepare.store import read_examples
from catleaf.settings import workspace
from catleaf.settings.sections import Settings


def encode(settings: Settings) -> encoding.Encoding:
    return encoding.encode(read_examples(workspace.TRAINING_ROWS), settings)
