"""Settle types, link groups, split and factorize."""

from catleaf.engines.dask.session import connect
from catleaf.prepare.preparation import describe_split, prepare
from catleaf.prepare.roles import hints_of
from catleaf.prepare.store import write_examples
from catleaf.runtime.console import log, program
from catleaf.runtime.imports import import_lightly
from catleaf.saved.archive import write_archive
from catleaf.settings import workspace
from catleaf.settings.params import load_settings
from catleaf.settings.sections import Settings
from catleaf.tables.read import load_table


def main(settings: Settings) -> None:
    if settings.engine.kind == "dask":
        from catleaf.engines.dask import prepare as on_dask

        with connect(settings) as cluster:
            on_dask.prepare(cluster, settings)
        return
    import_lightly(xgboost=False)
    data = settings.data
    paths = workspace.raw_files(linking=bool(data.groups))
    tables = {role: load_table(path, data.read, hints_of(data), path.name) for role, path in paths.items()}
    preparation, training, held = prepare(
        tables["train"], settings, test=tables.get("test"), unlabelled=tables.get("score"), split=True
    )
    assert held is not None
    write_archive(preparation, workspace.PREPARATION)
    write_examples(training, workspace.TRAINING_ROWS)
    write_examples(held, workspace.TEST_ROWS)
    log.info("%s", describe_split(len(training), len(held), settings))


# Dask's workers import this file again.
if __name__ == "__main__":
    with program():
        main(load_settings())
