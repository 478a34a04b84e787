"""The SQL types in which each input may come: those whose text means to the model what training's cells meant."""

import re
from dataclasses import dataclass

from catleaf.core.errors import quote
from catleaf.core.graph import ANYTHING
from catleaf.inference.graph.columns import ColumnNodes
from catleaf.tables.types.inference import ColumnType
from catleaf.tables.types.keys import WHOLE_NUMBER, fixed_offset


@dataclass(frozen=True)
class SqlType:
    # What both engines call it in a cast.
    name: str
    # A pattern for all that they call its family, in lower case.
    family: str
    # Patterns for the texts that it takes, and for those of them that it gives back as they were.
    takes: str = ANYTHING
    keeps: str = ANYTHING

    def holds(self, levels: list[str]) -> bool:
        """Whether it takes some of these levels and respells none: 08:00 as 08:00:00, 1.10 as 1.1, or 007 as 7."""
        taken = [level for level in levels if re.fullmatch(self.takes, level)]
        return bool(taken) and all(re.fullmatch(self.keeps, level) for level in taken)


_NUMBER = r"[+-]?(?:[0-9]+[.]?[0-9]*|[.][0-9]+)(?:[eE][+-]?[0-9]+)?"
TEXT = SqlType("text", f"text|varchar|enum[(]{ANYTHING}[)]")
WHOLE = SqlType("bigint", "u?(?:tiny|small|big|huge)?int(?:eger)?", "[+-]?[0-9]+", WHOLE_NUMBER)
# With more digits, PostgreSQL writes an exponent.
REAL = SqlType("float4", "float|real", _NUMBER, "0|-?[1-9][0-9]{0,5}")
DOUBLE = SqlType("float8", "double(?: precision)?", _NUMBER, "0|-?[1-9][0-9]{0,13}")
DECIMAL = SqlType("decimal(18, 6)", "numeric|decimal[(][0-9, ]+[)]")
BOOLEAN = SqlType("boolean", "boolean", "true|false")
UUID = SqlType("uuid", "uuid", "[{]?[0-9a-fA-F-]{32,39}[}]?", "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
TIME = SqlType(
    "time", "time(?: without time zone)?", "[0-9][0-9]?:[0-9].*", "(?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]"
)
TIMESTAMP = SqlType("timestamp", "date|timestamp(?:_[mn]?s| without time zone)?")
INSTANT = SqlType("timestamptz", "timestamp with time zone")


@dataclass
class Input:
    column: ColumnType
    types: list[SqlType]
    # What the engine says to any other type.
    refusal: str

    @classmethod
    def of(cls, columns: ColumnNodes, name: str) -> "Input":
        column, said = columns.types[name], f"column {quote(name)} is a"
        if column.kind == "number":
            types = [REAL, DOUBLE, WHOLE, DECIMAL, *[BOOLEAN] * (column.booleans and not column.words)]
            wanted = "text or a number" if column.words else "a number"
            refusal = f"{said} number, and has another type here. Load it as {wanted}."
            return cls(column, [TEXT] * bool(column.words) + types, refusal)
        if column.kind == "date":
            # PostgreSQL takes a bare name such as CET for a zone with no summer time.
            zoned = fixed_offset(column.zone) is not None or "/" in (column.zone or "")
            refusal = f"{said} date, and has another type here. Load it as a date, a timestamp or text."
            remedy = " Convert a timestamptz with AT TIME ZONE and the zone of training's times."
            return cls(column, [TEXT, TIMESTAMP, *[INSTANT] * zoned], refusal + remedy * (not zoned))
        levels = known_texts(columns, name)
        # Among other text, NaN would be a level.
        types = [TEXT, WHOLE, *[REAL, DOUBLE] * column.digits, BOOLEAN, UUID, TIME]
        refusal = f"{said} category, and its type here may spell values otherwise than training did. "
        refusal += "Load it as text, as the training file had it."
        return cls(column, [kind for kind in types if kind is TEXT or kind.holds(levels)], refusal)


def known_texts(columns: ColumnNodes, name: str) -> list[str]:
    """A category's levels, and the other spellings of a flag."""
    return [
        *columns.levels(name),
        *(alias for vocabulary in columns.vocabularies(name) for alias in vocabulary.aliases),
    ]
