"""JSON records: one to a line, or in a list. They are decoded one by one, so that memory does not grow with them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from catleaf.core.errors import CatleafError
from catleaf.tables import limits
from catleaf.tables.formats.stored import Batches, damaged, data_columns, reporting_damage
from catleaf.tables.formats.unpack import Scratch
from catleaf.tables.frames import cell_text
from catleaf.tables.table import Origin
from catleaf.tables.text import TEXT

_BATCH_CELLS = 500_000
_GAP = re.compile(r"[\s,]*")
# Also below a comment or a code fence, so that the message is about JSON and not about commas.
_START = re.compile(r'(\s*(#|//|```).*)*+\s*((\[\s*)?\{\s*["}]|\[\s*(\[\s*[-\d"\[\]tfn]|\]\s*$))')
_NOT_RECORDS = (
    "is JSON, but not records. Write one object for each row, in a list or one to a line; "
    'in pandas, to_json(orient="records") does.'
)


def is_json(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as text:
        return bool(_START.match(text.read(4096)))


def read_records(path: Path, scratch: Scratch, origin: Origin) -> tuple[list[str], Batches]:
    """The columns and the batches. A first pass finds the columns, since any record may leave a key out."""
    found: defaultdict[str, set[type]] = defaultdict(set)
    rows = 0
    with reporting_damage(origin, "JSON", RecursionError):
        for _, record in _records(path, origin):
            rows += 1
            for name, cell in record.items():
                found[name].add(str if type(cell) is int and abs(cell) >= 2**53 else type(cell))
            limits.check_columns(origin.name, len(found))
        # An object that is null in some records is no column beside its own keys.
        parents = {name[:at] for name in found for at, letter in enumerate(name) if letter == "."}
        names = data_columns([name for name in found if name not in parents or found[name] != {type(None)}], origin)
        "".join(names).encode()  # half of a surrogate pair is valid JSON, but no text
    limits.check_cells(origin.name, rows * len(names), path.stat().st_size)
    origin.details.append("JSON records")

    def locate(record: int, _holds_the_file: Scratch = scratch) -> str:
        return f"line {next(islice(_records(path, origin), record, None))[0]:,}, record {record + 1:,}"

    origin.locate = locate

    def batches() -> Iterator[list[pa.Array]]:
        meter, records = limits.Meter(origin.name, path.stat().st_size, names), _records(path, origin)
        # As many rows as hold a few blocks of text, on average.
        step = max(1, min(_BATCH_CELLS // len(names), rows * 4 * limits.MAX_LINE_BYTES // path.stat().st_size))
        with reporting_damage(origin, "JSON", RecursionError):
            while batch := [record for _, record in islice(records, step)]:
                yield from meter.pieces([_column([row.get(name) for row in batch], found[name]) for name in names])

    return names, batches()


def _column(cells: list[Any], kinds: set[type]) -> pa.Array:
    kinds = kinds - {type(None)}
    if list in kinds:
        return pa.array([None if cell is None else [json.dumps(cell)] for cell in cells], pa.list_(TEXT))
    for allowed, kind in (({bool}, pa.bool_()), ({int}, pa.int64()), ({int, float}, pa.float64())):
        if kinds and kinds <= allowed:
            return pa.array(cells, kind)
    return pa.array([cell_text(cell) for cell in cells], TEXT)


def _records(path: Path, origin: Origin) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each record with the line that it begins on."""
    decoder = json.JSONDecoder()
    with path.open(encoding="utf-8-sig") as file:
        text = file.read(2 * limits.MAX_LINE_BYTES)
        opening = re.match(r"\s*\[", text)
        at = counted = opening.end() if opening else 0
        line, in_list, first, ended = 1 + text.count("\n", 0, at), bool(opening), not opening, False
        while True:
            at = _GAP.match(text, at).end()  # type: ignore[union-attr]
            line, counted = line + text.count("\n", counted, at), at
            # Keep as much ahead as the longest record allowed.
            if len(text) - at <= limits.MAX_LINE_BYTES and not ended:
                more = file.read(limits.MAX_LINE_BYTES)
                text, at, counted, ended = text[at:] + more, 0, 0, not more
                continue
            if at == len(text):
                break
            if in_list and text[at] == "]":
                at, in_list = at + 1, False
                continue
            try:
                record, end = decoder.raw_decode(text, at)
            except json.JSONDecodeError as error:
                if not ended and (error.pos - at > limits.MAX_LINE_BYTES or error.msg.startswith("Unterminated")):
                    raise _too_long(origin, line, first) from None
                line += text.count("\n", at, error.pos)
                raise damaged(origin, "JSON", f"line {line:,}: {error.msg.removesuffix(' at').lower()}") from None
            if end - at > limits.MAX_LINE_BYTES:
                raise _too_long(origin, line, first)
            if not isinstance(record, dict) or (first and not text[end:].strip() and _is_whole_table(record)):
                raise CatleafError(f"{origin.name}, from line {line:,}, {_NOT_RECORDS}")
            yield line, flattened(record) if dict in map(type, record.values()) else record
            at, first = end, False
    if in_list:
        raise damaged(origin, "JSON", f"line {line:,}: the list is never closed")


def _too_long(origin: Origin, line: int, first: bool) -> CatleafError:
    problem = f"{origin.name}, line {line:,}: a record is beyond the limit of {limits.MAX_LINE_BYTES >> 20} MB. "
    return CatleafError(problem + (f"Shorten it, unless the file {_NOT_RECORDS}" if first else "Shorten it."))


def _is_whole_table(only: dict[str, Any]) -> bool:
    """Whether a lone object holds a table, as {"data": [...]} does, or an object for each column."""
    holds_rows = any(isinstance(cell, list) and cell and isinstance(cell[0], dict | list) for cell in only.values())
    return holds_rows or all(isinstance(cell, dict | list) for cell in only.values())


def flattened(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """The record with nested names joined: {"user": {"age": 3}} has user.age, as in pandas' json_normalize."""
    flat: dict[str, Any] = {}
    for name, cell in record.items():
        flat |= flattened(cell, f"{prefix}{name}.") if isinstance(cell, dict) else {prefix + name: cell}
    return flat
