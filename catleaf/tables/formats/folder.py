"""A folder of files that are the parts of one table."""

import bisect
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from catleaf.core.errors import CatleafError, listing
from catleaf.core.settings.sections import ReadOptions
from catleaf.tables.formats.delta import current_files
from catleaf.tables.table import Hints, Origin, Table
from catleaf.tables.text import TEXT
from catleaf.tables.types.keys import tidy

FileReader = Callable[[Path, ReadOptions, Hints, str], Iterator[Table]]
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass
class Heading:
    """What all the files must agree on."""

    file: str
    names: list[str]
    delimiter: str | None

    @classmethod
    def of(cls, batch: Table) -> "Heading":
        return cls(batch.origin.name, batch.names, batch.origin.delimiter)

    def require_like(self, first: "Heading") -> None:
        if odd := sorted(set(self.names) ^ set(first.names)):
            problem = f"have different columns: only one has {listing(odd)}"
        elif self.delimiter != first.delimiter:
            problem = "differ in their format or delimiter"
        else:
            return
        raise CatleafError(f"{first.file} and {self.file} {problem}. Keep only the parts of one table in the folder.")


@dataclass
class Folder:
    """The files of one table. A single file serves too, as a folder of one."""

    path: Path
    name: str
    options: ReadOptions
    hints: Hints
    read_file: FileReader
    # The number of each file's first record, as far as the files have been read.
    starts: list[int] = field(default_factory=list)
    files: list[Path] = field(init=False)

    def __post_init__(self) -> None:
        self.files = _data_files(self.path) if self.path.is_dir() else [self.path]
        if not self.files:
            raise CatleafError(f"The folder {self.name} holds no data. Put the table's CSV or Parquet files there.")
        # A backup such as a.csv~ would repeat its rows without a sign.
        kinds = {_extension(file): file for file in self.files}
        if len(kinds) > 1:
            examples = listing(file.name for file in kinds.values())
            raise CatleafError(
                f"The folder {self.name} holds files of several kinds: {examples}. "
                "Keep only the parts of one table in it."
            )

    def origin(self, delimiter: str | None) -> Origin:
        return Origin(self.name, self.options, self.hints, delimiter, locate=self._locate)

    def batches(self) -> Iterator[Table]:
        first, origin, done = None, self.origin(None), 0
        for file in self.files:
            self.starts.append(done)
            for batch in self.batches_of(file):
                first = first or Heading.of(batch)
                Heading.of(batch).require_like(first)
                origin.delimiter, origin.details = first.delimiter, batch.origin.details
                origin.categories |= batch.origin.categories
                table = Table(batch.cells.select(first.names), origin, batch.records + self.starts[-1])
                if len(table):
                    done = int(table.records[-1]) + 1
                    yield table
        if not done:
            yield table

    def batches_of(self, file: Path) -> Iterator[Table]:
        """One file's rows, with a column for each folder above it that is named like day=3."""
        inside = file.relative_to(self.path)
        pairs = [unquote(part).split("=", 1) for part in inside.parent.parts if "=" in part]
        for batch in self.read_file(
            file, self.options, self.hints, str(Path(self.name) / inside) if inside.parts else self.name
        ):
            cells = batch.cells
            for name, value in pairs:
                if name not in cells.column_names:
                    same = pa.repeat(pa.scalar(value, TEXT), len(batch))
                    cells = cells.append_column(name, tidy(same, [_HIVE_NULL, *self.options.missing]))
            yield replace(batch, cells=cells)

    def _locate(self, record: int) -> str:
        at = bisect.bisect_right(self.starts, record) - 1
        place = next(self.batches_of(self.files[at])).origin.locate(record - self.starts[at])
        return place if self.files[at] == self.path else f"{self.files[at].relative_to(self.path)}, {place}"


def _extension(file: Path) -> str:
    return re.sub(r"\d", "", Path(re.sub(r"\.(gz|zip)$", "", file.name.lower())).suffix)


def _data_files(folder: Path) -> list[Path]:
    """The table's files in natural order, so part-2 precedes part-10. Writers mark their own with _ or a dot."""
    found = []
    for path in sorted(folder.iterdir(), key=lambda entry: re.sub(r"\d+", lambda run: run[0].zfill(20), entry.name)):
        if path.name.startswith(".") or (path.name.startswith("_") and "=" not in path.name):
            continue
        if path.is_dir():
            found += _data_files(path)
        elif path.stat().st_size > 4 or path.read_bytes().strip():
            found.append(path)
    if (folder / ".hoodie").is_dir():
        raise CatleafError(f"{folder} is a Hudi table, which keeps earlier versions. Export its rows as plain Parquet.")
    if not (folder / "_delta_log").is_dir():
        return found
    current = current_files(folder)
    if absent := sorted(current - set(found)):
        raise CatleafError(f"The Delta table {folder} lacks its file {absent[0].name}. Copy the folder again.")
    return [path for path in found if path in current]
