"""Turn the training rows into leaves or target statistics. Held-out rows are not even read."""

from catleaf.cluster.session import connect
from catleaf.core import workspace
from catleaf.core.archive import write_archive
from catleaf.core.console import program
from catleaf.core.imports import import_lightly
from catleaf.core.params import load_settings
from catleaf.core.settings import Settings
from catleaf.encode.step import encode
from catleaf.prepare.store import read_examples


def main(settings: Settings) -> None:
    if workspace.is_partitioned():
        from catleaf.cluster import encode as on_dask

        with connect(settings) as cluster:
            on_dask.encode(cluster, settings)
        return
    import_lightly(xgboost=settings.encode.method in ("leaf", "auto"))
    write_archive(encode(read_examples(workspace.TRAINING_ROWS), settings), workspace.ENCODING, compress=False)


# Dask's workers import this file again.
if __name__ == "__main__":
    with program():
        main(load_settings())
