"""The SQL types in which a category may not come, since their text is not the one that the model knows."""

import re

from catleaf.inference.graph.columns import ColumnNodes

# Each engine's names for them, in lower case.
_WHOLE = "u?(?:tiny|small|big|huge)?int(?:eger)?"
_FLOATING = "float|real|double(?: precision)?"
_ALWAYS = "date|time(?:stamp)?(?:[ _].*)?|interval|money|numeric|decimal.*"


def respelling_types(columns: ColumnNodes, name: str) -> str:
    """A pattern for the types that would respell a category: 08:00 as 08:00:00, 1.10 as 1.1, or 007 as 7."""
    levels = [level for level in columns.levels(name) if isinstance(level, str)]
    aliases = [alias for vocabulary in columns.vocabularies(name) for alias in vocabulary.aliases]
    padded = any(re.fullmatch(r"\+[0-9]+|-?0[0-9]+", level) for level in levels)
    inexact = any(re.fullmatch(r"[+-]?(?:[0-9]*[.eE][0-9]+|[0-9]{15,})", level) for level in levels)
    refused = {
        _ALWAYS: True,
        _WHOLE: padded,
        _FLOATING: padded or inexact,
        "boolean": {"true", "false"}.isdisjoint([*levels, *aliases]),
    }
    return "|".join(pattern for pattern, holds in refused.items() if holds)
