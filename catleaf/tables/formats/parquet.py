"""Parquet, as pandas, Spark, Dask and databases write it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from catleaf.tables import limits
from catleaf.tables.formats.stored import Batches, data_columns, reporting_damage, with_index
from catleaf.tables.table import Origin

_BATCH_CELLS = 1_000_000
_TEXTS = ("string", "large_string", "binary", "large_binary")


def read_parquet(path: Path, origin: Origin) -> tuple[list[str], Batches]:
    import pyarrow.parquet as pq

    with reporting_damage(origin, "Parquet"):
        about = pq.read_metadata(path)
        schema = about.schema.to_arrow_schema()
        names = data_columns(schema.names, origin)
        groups = [about.row_group(index) for index in range(about.num_row_groups)]
        limits.check_unpacked(origin.name, sum(group.total_byte_size for group in groups), path.stat().st_size)
        cells = sum(group.column(at).num_values for group in groups for at in range(group.num_columns))
        limits.check_cells(origin.name, cells, path.stat().st_size)
        packed = _in_dictionaries(schema, groups)
        # Spark's timestamps, such as 9999-12-31, would overflow the default of nanoseconds.
        file = pq.ParquetFile(
            path, read_dictionary=packed, pre_buffer=False, buffer_size=1 << 20, coerce_int96_timestamp_unit="us"
        )
    origin.details.append("Parquet")

    def batches() -> Iterator[list[pa.Array]]:
        meter = limits.Meter(origin.name, path.stat().st_size, names)
        with reporting_damage(origin, "Parquet"):
            for batch in file.iter_batches(max(1, _BATCH_CELLS // len(names)), columns=names):
                batch.validate(full=True)
                yield from meter.pieces(batch.columns, spelt_out=packed)

    return with_index(file.schema_arrow, about.num_rows, names, batches())


def _in_dictionaries(schema: pa.Schema, groups: list[Any]) -> set[str]:
    """The text columns to read as stored, each value once, so that their size is known before they are spelt out."""
    names = {field.name for field in schema if str(field.type) in _TEXTS}
    for group in groups:
        for column in map(group.column, range(group.num_columns)):
            if not column.has_dictionary_page or any("DELTA" in encoding for encoding in column.encodings):
                names.discard(column.path_in_schema)
    return names
