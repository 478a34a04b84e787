from catleaf.core.saved.archive import read_archive
from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Settings
from catleaf.features.encoding import Encoding
from catleaf.model.fit import fit_model
from catleaf.model.fitted import Model
from catleaf.model.preparation import Preparation
from catleaf.prepare.store import read_examples


def train(preparation: Preparation, settings: Settings) -> Model:
    encoding = read_archive(Encoding, workspace.ENCODING)
    return fit_model(preparation, read_examples(workspace.TRAINING_ROWS), encoding, settings)
