"""A Delta table's folder keeps the files of its earlier versions. The deltalake package reads which ones count."""

from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote

from catleaf.core.errors import CatleafError, quote

_REMEDY = "export its current rows as plain Parquet, and name that."


def current_files(folder: Path) -> set[Path]:
    if not find_spec("deltalake"):
        raise CatleafError(f"{folder} is a Delta table. Run: pip install deltalake. Or {_REMEDY}")
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    try:
        table = DeltaTable(folder.resolve())
        if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
            raise CatleafError(f"{folder} is a Delta table whose files use other column names. Instead, {_REMEDY}")
        if any(batch.num_rows for batch in table.deletion_vectors()):
            raise CatleafError(f"{folder} is a Delta table whose files hold rows marked as deleted. Instead, {_REMEDY}")
        return {folder / unquote(path) for path in table.get_add_actions().column("path").to_pylist()}
    except (DeltaError, OSError) as error:
        raise CatleafError(
            f"The log of the Delta table {folder} cannot be read: {quote(error, 200)}. Copy it again, or {_REMEDY}"
        ) from error
