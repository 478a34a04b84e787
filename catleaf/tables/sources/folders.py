"""What a file or a folder is, as far as its name and its first bytes tell: a table, a database, or neither."""

import re
from pathlib import Path

from catleaf.tables.sources.databases.database import Database
from catleaf.tables.sources.databases.duck import DuckDB
from catleaf.tables.sources.databases.sqlite import SQLite

_PACKINGS = "gz|zip|bz2|xz|zst|zstd|7z|snappy|gzip|lz4"
_WORKBOOKS = "xlsx|xlsm|xlsb|xls|ods"
_FORMATS = (
    f"csv|tsv|psv|tab|tbl|txt|dat|data|json|jsonl|ndjson|parquet|parq|pq|feather|arrow|arrows|ipc|{_WORKBOOKS}"
    "|dta|sas7bdat|xpt|sav|zsav|por"
)
_ENDING = re.compile(rf"(?<=.)(?:(?:\.(?:{_PACKINGS}))?\.(?:{_FORMATS}))?(?:\.(?:{_PACKINGS}))?$", re.IGNORECASE)
# Hidden files, the locks of Office, and the marks that writers and archivers leave.
_LITTER = re.compile(r"(\.|~\$).*|_[^.=]*_|__MACOSX|_SUCCESS|_(common_)?metadata|_delta_log|_temporary", re.DOTALL)
_DOCUMENT = re.compile(
    r"(read_?me.*|licen[cs]e|copying|notice|authors|changelog|citation|requirements|\w*sums|(make|docker)file)(\.txt)?"
    r"|.*\.(sql|tar)\.\w+|.*-(wal|shm|journal)|(datapackage|schema|.*metadata)\.json",
    re.IGNORECASE,
)
_PART = re.compile(r"part[-_.]?\d.*|(data|chunk|shard)?[-_.\d]+", re.IGNORECASE)


def table_name(path: Path) -> str:
    """The name without .csv.gz and the like. A folder's name loses .parquet too, as Spark's have that."""
    name = path.name if path.name not in ("", "..") else path.resolve().name
    bare = _ENDING.sub("", name, count=1)
    return bare if bare != name or path.is_dir() else path.stem


def database_in(path: Path) -> Database | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        start = file.read(20)
    if start.startswith(b"SQLite format 3\0"):
        return SQLite(path)
    # The mark is followed by a version of eight bytes, which no text has.
    return DuckDB(path) if start[8:12] == b"DUCK" and start.endswith(b"\0") else None


def is_workbook(path: Path) -> bool:
    return bool(re.fullmatch(_WORKBOOKS, path.suffix[1:].lower())) and path.is_file()


def entries(folder: Path) -> list[Path]:
    """What a user would say that the folder holds."""
    return sorted(path for path in folder.iterdir() if not _LITTER.fullmatch(path.name))


def holds_rows(path: Path) -> bool:
    """Whether a folder's entry is named as a table's file is, or is a folder with such files."""
    if path.is_dir():
        return any(map(holds_rows, entries(path)))
    ending = _ENDING.search(path.name)
    is_named_so = not path.suffix or bool(ending and ending[0])
    # A link to nothing counts, so that the reader says what is missing.
    has_content = path.stat().st_size > 0 if path.exists() else path.is_symlink()
    return is_named_so and has_content and not _DOCUMENT.fullmatch(path.name)


def is_partitioned(folder: Path) -> bool:
    """Whether a folder holds the parts of one table, as part-0.parquet, day=3/ or orders/orders_2024.csv."""
    if (folder / "_delta_log").is_dir() or (folder / ".hoodie").is_dir():
        return True
    numbered = re.compile(rf"{re.escape(table_name(folder))}[-_.\d]*\d")
    names = [(path.is_dir(), table_name(path)) for path in entries(folder) if holds_rows(path)]
    return bool(names) and all(
        (is_folder and "=" in name) or _PART.fullmatch(name) or numbered.fullmatch(name) for is_folder, name in names
    )
