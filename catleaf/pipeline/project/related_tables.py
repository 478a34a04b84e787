"""A database in a new project: the files to copy into it, and what params.yaml says of each table."""

from pathlib import Path
from typing import Any

from ruamel.yaml import CommentedMap

from catleaf.core.settings.sections import Settings
from catleaf.database.linked import Database
from catleaf.database.opening import Stored, declared_form
from catleaf.pipeline.project.yaml_files import dumped
from catleaf.tables.sources.related import InDatabase, InFile, StoredTable
from catleaf.tables.table import match

_LINE = 110
# The last commits to an SQLite or DuckDB file may still lie beside it.
_LOGS = ("-wal", ".wal")


class RelatedTables:
    def __init__(self, stored: Stored, database: Database, settings: Settings) -> None:
        self.files: list[Path] = []
        # URLs, without their passwords.
        self.servers: list[str] = []
        self.tables = CommentedMap()
        for layout in database.layouts:
            table = stored[str(match(layout.name, stored, "") or match(str(layout.alias), stored, ""))]
            given = settings.tables.get(layout.name)
            form = given.model_dump(exclude={"place", "table"}, exclude_defaults=True) if given else None
            entry: dict[str, Any] = self._place(layout.name, table) | (declared_form(layout) if form is None else form)
            # A link to a dropped table would be a link to nothing.
            if "links" in entry:
                entry["links"] = {name: to for name, to in entry["links"].items() if match(to, database.frames, "")}
            self.tables[layout.name] = _compact(layout.name, entry)

    def _place(self, name: str, table: StoredTable) -> dict[str, Any]:
        if isinstance(source := table.source, InFile):
            self.files.append(source.path)
            return {"from": name_of_copy(source.path)} | ({"table": source.sheet} if source.sheet else {})
        assert isinstance(source, InDatabase)
        place, inner = source.database.place, {"table": source.name} if source.name != name else {}
        if "://" in place:
            self.servers += [place] * (place not in self.servers)
            # The first is named once, under related.
            return inner if place == self.servers[0] else {"from": place} | inner
        self.files += [path for end in ("", *_LOGS) if (path := Path(place + end)).exists()]
        return {"from": Path(place).name} | inner


def name_of_copy(path: Path) -> str:
    return path.name if path.name not in ("", "..") else path.resolve().name


def _compact(name: str, entry: dict[str, Any]) -> Any:
    """An entry that YAML writes on one line if it fits, and else with one line for each key."""
    compact = CommentedMap(entry)
    compact.fa.set_flow_style()
    if len((line := dumped({name: compact})).rstrip()) > _LINE or line.count("\n") > 1:
        compact.fa.set_block_style()
    return compact
