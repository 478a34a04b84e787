"""Fit the model, and save the whole chain as `catleaf fit` does."""

from catleaf.chain.fit import fit_model
from catleaf.cluster.session import connect
from catleaf.core import workspace
from catleaf.core.archive import read_archive
from catleaf.core.console import program
from catleaf.core.imports import import_lightly
from catleaf.core.params import load_settings
from catleaf.core.settings import Settings
from catleaf.encode.step import Encoding
from catleaf.prepare.step import Preparation
from catleaf.prepare.store import read_examples


def main(settings: Settings) -> None:
    if workspace.is_partitioned():
        from catleaf.cluster import train as on_dask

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
