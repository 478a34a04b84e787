from catleaf.core.saved.archive import read_archive
from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Settings
from catleaf.features.encoding import Encoding
from catleaf.model.fit import fit_model
from catleaf.model.fitted import Model
from catleaf.model.preparation import Preparation
from catleaf.pipeline.common.prepared import training_rows


def train(preparation: Preparation, settings: Settings) -> Model:
    training, encoding = training_rows(), read_archive(Encoding, workspace.ENCODING)
    if training.is_whole:
        return fit_model(preparation, training.sample, encoding, settings)
    from catleaf.pipeline.dask.train import fit_on_partitions

    return fit_on_partitions(preparation, training, encoding, settings)
