"""What the readers of formats with stored types share."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from catleaf.core.errors import CatleafError, quote
from catleaf.tables import limits
from catleaf.tables.table import Origin

Batches = Iterator[list[pa.Array]]


@contextmanager
def reporting_damage(origin: Origin, form: str, *errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (CatleafError, MemoryError):
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError, *errors) as error:
        raise damaged(origin, form, quote(str(error).strip(), 120)[1:-1]) from error


def damaged(origin: Origin, form: str, how: str) -> CatleafError:
    return CatleafError(f"{origin.name} is a damaged {form} file ({how}). Copy or export it again.")


def data_columns(names: list[str], origin: Origin) -> list[str]:
    """The names without the unnamed index of pandas or Dask, unless a model was trained on it."""
    index = ("__index_level_", "__null_dask_index__")
    names = [name for name in names if not name.startswith(index) or name in origin.hints.columns]
    if not names:
        raise CatleafError(f"{origin.name} is empty. Export the table again.")
    limits.check_columns(origin.name, len(names))
    return names


def with_index(schema: pa.Schema, rows: int, names: list[str], batches: Batches) -> tuple[list[str], Batches]:
    """Add the named index that pandas stores as a range in its metadata, as it does with IDs from 1 up."""
    try:
        (index,) = schema.pandas_metadata["index_columns"]
        name, values = index["name"], range(index["start"], index["stop"], index["step"])
        # Other programs keep the metadata when they filter or split the rows.
        fits = len(values) == rows and max(abs(values.start), abs(values.stop)) < 2**63
    except (TypeError, LookupError, ValueError, OverflowError):
        return names, batches

    def extended() -> Batches:
        done = 0
        for columns in batches:
            start, done = done, done + len(columns[0])
            yield [*columns, pa.array(values[start:done], pa.int64())]

    named = isinstance(name, str) and name not in (*schema.names, "__null_dask_index__")
    return ([*names, name], extended()) if fits and named else (names, batches)
