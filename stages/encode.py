"""Turn the training rows into leaves or target statistics. Held-out rows are not even read."""

from catleaf.engines.dask.session import connect
from catleaf.features.encoding import encode
from catleaf.prepare.store import read_examples
from catleaf.runtime.console import program
from catleaf.runtime.imports import import_lightly
from catleaf.saved.archive import write_archive
from catleaf.settings import workspace
from catleaf.settings.params import load_settings
from catleaf.settings.sections import Settings


def main(settings: Settings) -> None:
    if workspace.is_partitioned():
        from catleaf.engines.dask import encode as on_dask

        with connect(settings) as cluster:
            on_dask.encode(cluster, settings)
        return
    import_lightly(xgboost=settings.encode.method in ("leaf", "auto"))
    write_archive(encode(read_examples(workspace.TRAINING_ROWS), settings), workspace.ENCODING, compress=False)


# Dask's workers import this file again.
if __name__ == "__main__":
    with program():
        main(load_settings())
