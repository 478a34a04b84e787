"""The columns that a row takes from its parents, which are then learnt from as its own are."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.saved.records import saved
from catleaf.core.settings.durations import DAY
from catleaf.database.frame import Frame
from catleaf.database.linked import Database, taken
from catleaf.prepare.texts import is_prose
from catleaf.tables.types.keys import as_keys
from catleaf.temporal.related.routes import Route

# A text that differs in more of a table's rows than this is only another name for each.
_NEARLY_UNIQUE = 0.5
_MIN_ROWS_TO_TELL, _GLANCE = 50, 1000


@saved("parent")
@dataclass
class Parent:
    route: Route
    # From the name that each has among the row's columns, to its name in its own table.
    columns: dict[str, str]
    # The dates that are known in advance, and so are shown before they have passed.
    unhidden: list[str]

    @classmethod
    def of(cls, database: Database, route: Route, hidden: Collection[str], unhidden: Collection[str]) -> "Parent":
        frame = database[route.table]
        since = "days" if database.dated else "periods"
        columns = {
            f"{since} since {route.name}.{name}" if name in frame.layout.grains else f"{route.name}.{name}": name
            for name in frame.columns
            if name not in (*frame.layout.key, *hidden) and not _is_a_name(frame.columns[name])
        }
        return cls(route, columns, [name for name in frame.layout.grains if name in unhidden])

    def cells(self, database: Database, rows: Frame, time: np.ndarray) -> Iterator[tuple[str, pa.Array]]:
        frame, (_, parents) = database[self.route.table], self.route.climbed(database, rows, time)
        for name, column in self.columns.items():
            if column not in frame.layout.grains:
                values = frame.columns[column].take(pa.array(parents, mask=parents < 0))
                yield name, as_keys(values) if frame.is_category(column) else values
                continue
            start, end = (taken(times, parents) for times in database.dates(frame.name, column))
            shown = np.isfinite(time) & ((end < time) | (column in self.unhidden))
            yield (
                name,
                pa.array(np.where(shown, time - start, np.nan) / (DAY if database.dated else 1), from_pandas=True),
            )


def _is_a_name(values: pa.Array) -> bool:
    if not pa.types.is_dictionary(values.type) or (filled := len(values) - values.null_count) < _MIN_ROWS_TO_TELL:
        return False
    texts = values.dictionary
    # An address on the web has many words too, but no spaces.
    is_read = pc.match_substring(texts[:_GLANCE], " ").true_count > len(texts[:_GLANCE]) / 2 and is_prose(texts)
    return len(texts) > _NEARLY_UNIQUE * filled and not is_read
