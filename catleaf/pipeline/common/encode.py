from catleaf.core.settings.sections import Settings
from catleaf.features import encoding
from catleaf.pipeline.common.prepared import training_rows


def encode(settings: Settings) -> encoding.Encoding:
    if (training := training_rows()).is_whole:
        return encoding.encode(training.sample, settings)
    from catleaf.pipeline.dask.encode import encode_partitions

    return encode_partitions(training, settings)
