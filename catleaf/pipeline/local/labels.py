from catleaf.core.atomic import atomic_folder
from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Settings
from catleaf.pipeline.local.prepare import raw_database
from catleaf.tables.write import table_writer
from catleaf.temporal.labels import labels_from_events


def labels(settings: Settings) -> None:
    database = raw_database(settings)
    assert database is not None
    table = labels_from_events(database, settings)
    with atomic_folder(workspace.LABELS) as folder, table_writer(folder / "labels.parquet") as write:
        write(table.cells)
