"""Stata, SAS and SPSS files, through pyreadstat."""

import datetime
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from catleaf.tables import limits
from catleaf.tables.formats.stored import Batches, damaged, data_columns, reporting_damage
from catleaf.tables.frames import cell_text
from catleaf.tables.table import Origin
from catleaf.tables.text import TEXT

# pyreadstat's name for each format, and ours.
PROGRAMS = {"dta": "Stata", "sas7bdat": "SAS", "xport": "SAS transport", "sav": "SPSS", "por": "SPSS portable"}
# Large, since each batch of a packed file is found by unpacking all that precedes it.
_BATCH_BYTES = 32 << 20
_XPORT_RECORD_BYTES = 80


def read_statistical(path: Path, origin: Origin, form: str) -> tuple[list[str], Batches]:
    import pyreadstat

    program, size = PROGRAMS[form], path.stat().st_size
    encoding = {"encoding": origin.options.encoding} if origin.options.encoding and form != "por" else {}

    def read(**part: Any) -> tuple[dict[str, list[Any]], Any]:
        with reporting_damage(origin, program, pyreadstat.ReadstatError, pyreadstat.PyreadstatError, LookupError):
            return getattr(pyreadstat, f"read_{form}")(str(path), output_format="dict", **encoding, **part)

    _, about = read(metadataonly=True)
    if not all(about.column_names):
        raise damaged(origin, program, "a column has no name")
    names = data_columns(about.column_names, origin)
    if form == "xport" and not _ends_with_a_row(path, sum(about.variable_storage_width.values())):
        raise damaged(origin, program, "it is cut off")
    row_bytes = sum(max(8, about.variable_storage_width[name]) for name in names)
    limits.check_cells(origin.name, (about.number_rows or 0) * len(names), size)
    labelled = {name for name, labels in about.variable_value_labels.items() if labels}
    origin.details.append(program)

    def batches() -> Iterator[list[pa.Array]]:
        meter, step, done = limits.Meter(origin.name, size, names), max(1, _BATCH_BYTES // row_bytes), 0
        while True:
            cells, _ = read(row_offset=done, row_limit=step)
            rows = len(cells[names[0]])
            with reporting_damage(origin, program):
                yield from meter.pieces([_column(cells.pop(name), name, about) for name in names], spelt_out=labelled)
            done += rows
            if rows < step or done == about.number_rows:
                break
        if done < (about.number_rows or 0):
            raise damaged(origin, program, f"it ends after {done:,} of {about.number_rows:,} rows")

    return names, batches()


def _ends_with_a_row(path: Path, row_bytes: int) -> bool:
    """Whether only blanks follow a transport file's last whole row. It states no number of rows to check.

    So a file that is cut off exactly between two rows may pass for whole.
    """
    with path.open("rb") as file:
        records = iter(lambda: file.read(_XPORT_RECORD_BYTES), b"")
        if not any(record.startswith(b"HEADER RECORD*******OBS") for record in records):
            return False
        start, size = file.tell(), path.stat().st_size
        file.seek(size - (size - start) % max(1, row_bytes))
        rest = file.read()
    return not (size % _XPORT_RECORD_BYTES or rest.strip(b" \0")) and len(rest) < _XPORT_RECORD_BYTES


def _column(cells: list[Any], name: str, about: Any) -> pa.Array:
    """The cells as an array. A value with a label is read as the label, which is what the programs show and export."""
    if labels := about.variable_value_labels.get(name):
        codes = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
        texts = pa.array([labels.get(cell) or cell_text(cell) for cell in codes], TEXT)
        return pa.DictionaryArray.from_arrays(pa.array(map(codes.get, cells), pa.int32()), texts)
    if isinstance(next((cell for cell in cells if cell is not None), None), datetime.date | datetime.time | str):
        return pa.array(cells)
    kind = about.readstat_variable_types[name]
    return pa.array(cells, pa.int64() if kind.startswith("int") else pa.float32() if kind == "float" else pa.float64())
