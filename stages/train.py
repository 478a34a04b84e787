"""Fit the model, and save the whole chain as `catleaf fit` does."""

from catleaf.engines.dask.session import connect
from catleaf.features.encoding import Encoding
from catleaf.model.fit import fit_model
from catleaf.prepare.preparation import Preparation
from catleaf.prepare.store import read_examples
from catleaf.runtime.console import program
from catleaf.runtime.imports import import_lightly
from catleaf.saved.archive import read_archive
from catleaf.settings import workspace
from catleaf.settings.params import load_settings
from catleaf.settings.sections import Settings


def main(settings: Settings) -> None:
    if workspace.is_partitioned():
        from catleaf.engines.dask import train as on_dask

        with connect(settings) as cluster:
            on_dask.train(cluster, settings)
        return
    import_lightly(xgboost=True)
    preparation = read_archive(Preparation, workspace.PREPARATION)
    encoding = read_archive(Encoding, workspace.ENCODING)
    fit_model(preparation, read_examples(workspace.TRAINING_ROWS), encoding, settings).save(workspace.MODEL)


# Dask's workers import this file again.
if __name__ == "__main__":
    with program():
        main(load_settings())
