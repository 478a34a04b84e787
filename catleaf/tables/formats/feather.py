"""Feather, which is Arrow's own format, as a file or a stream."""

import os
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from catleaf.tables import limits
from catleaf.tables.formats.stored import Batches, data_columns, reporting_damage, with_index
from catleaf.tables.table import Origin

_BATCH_CELLS = 1_000_000
_FILE_MARK = b"ARROW1\0\0"


def read_feather(path: Path, origin: Origin) -> tuple[list[str], Batches]:
    with reporting_damage(origin, "Feather", struct.error, EOFError):
        content = pa.memory_map(os.fsencode(path)).read_buffer()
        limits.check_unpacked(origin.name, _unpacked_size(content), content.size)
        schema, stored = _opened(pa.OSFile(os.fsencode(path)))
        names, rows = data_columns(schema.names, origin), _rows(content)
        kept = [at for at, name in enumerate(schema.names) if name in names]
    origin.details.append("Feather")

    def batches() -> Iterator[list[pa.Array]]:
        meter, step = limits.Meter(origin.name, content.size, names), max(1, _BATCH_CELLS // len(names))
        with reporting_damage(origin, "Feather"):
            for batch in stored:
                limits.check_cells(origin.name, len(batch) * len(names), content.size)
                # Arrow trusts the file's offsets, and wrong ones would crash the process.
                batch.validate(full=True)
                for start in range(0, len(batch), step):
                    yield from meter.pieces(batch.select(kept).slice(start, step).columns)

    return with_index(schema, rows, names, batches())


def _opened(source: pa.OSFile) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """The schema and the batches. They are not mapped, or the cells would change when the user writes to the file."""
    start = source.read_at(len(_FILE_MARK), 0)
    source.seek(0)
    if start.startswith(b"FEA1"):
        from pyarrow import feather

        table = feather.read_table(source)
        return table.schema, iter(table.to_batches())
    if start == _FILE_MARK:
        file = pa.ipc.open_file(source)
        return file.schema, map(file.get_batch, range(file.num_record_batches))
    stream = pa.ipc.open_stream(source)
    return stream.schema, iter(stream)


def _unpacked_size(content: pa.Buffer) -> int:
    """The size of all batches once unpacked. pyarrow unpacks a whole one at once, and cannot be asked first."""
    sizes = (_message_size(message) for message in _messages(content) if message.type in ("record batch", "dictionary"))
    return sum(sizes) or int(content.size)


def _rows(content: pa.Buffer) -> int:
    """The number of rows, found without unpacking any batch."""
    rows = 0
    for about in (message.metadata.to_pybytes() for message in _messages(content) if message.type == "record batch"):
        length = _place(about, _field(about, struct.unpack_from("<I", about)[0], 2), 0)
        rows += length and struct.unpack_from("<q", about, length)[0]
    return rows


def _messages(content: pa.Buffer) -> Iterable[pa.ipc.Message]:
    if content[:4].to_pybytes() == b"FEA1":
        return []
    return _listed(content) if content[:8].to_pybytes() == _FILE_MARK else pa.ipc.MessageReader.open_stream(content)


def _listed(content: pa.Buffer) -> Iterator[pa.ipc.Message]:
    """The dictionaries and batches that a file's footer lists. Its length and the mark follow the footer."""
    footer = content[-10 - struct.unpack("<I", content[-10:-6])[0] :].to_pybytes()
    for number in (2, 3):
        for offset, _, _ in _structs(footer, _field(footer, struct.unpack_from("<I", footer)[0], number), "<qqq"):
            yield pa.ipc.read_message(content[offset:])


def _structs(flatbuffer: bytes, at: int, form: str) -> Iterator[tuple[int, ...]]:
    count = at and struct.unpack_from("<I", flatbuffer, at)[0]
    return struct.iter_unpack(form, flatbuffer[at + 4 : at + 4 + struct.calcsize(form) * count])


def _message_size(message: pa.ipc.Message) -> int:
    """A message's unpacked size, with which each packed buffer begins. The fields' numbers are from Message.fbs."""
    about = message.metadata.to_pybytes()
    batch = _field(about, struct.unpack_from("<I", about)[0], 2)
    batch = _field(about, batch, 1) if message.type == "dictionary" else batch
    if not _field(about, batch, 3):
        return int(message.body.size)
    places = _structs(about, _field(about, batch, 2), "<qq")
    return sum(max(size, struct.unpack_from("<q", message.body, offset)[0]) for offset, size in places if size)


def _field(flatbuffer: bytes, table: int, number: int) -> int:
    """Where a table's field points to, or 0 if it is absent."""
    at = _place(flatbuffer, table, number)
    return int(at and at + struct.unpack_from("<I", flatbuffer, at)[0])


def _place(flatbuffer: bytes, table: int, number: int) -> int:
    """Where the field itself is, or 0."""
    layout = table - struct.unpack_from("<i", flatbuffer, table)[0]
    entry = 4 + 2 * number
    present = entry < struct.unpack_from("<H", flatbuffer, layout)[0]
    offset = struct.unpack_from("<H", flatbuffer, layout + entry)[0] if present else 0
    return int(offset and table + offset)
