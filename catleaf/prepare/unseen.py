"""Noticing when new rows spell a category differently, which would otherwise score as unseen in silence."""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.errors import quote, warn
from catleaf.prepare.vocabulary import Vocabulary
from catleaf.tables.text import is_text
from catleaf.tables.types.keys import as_keys

_MIN_ROWS = 10
_EXCESS_SHARE = 0.5
_SAMPLE, _KNOWN = 200, 10_000


def warn_of_unseen(where: str, vocabulary: Vocabulary, novelty: float, values: pa.Array, codes: np.ndarray) -> None:
    unseen = np.flatnonzero(codes == len(vocabulary))
    if not len(unseen):
        return
    if twins := twins_of(values.take(unseen[:_SAMPLE]), vocabulary):
        warn(f"{where}: {about_twins(*twins)}")
    elif len(unseen) >= _MIN_ROWS and len(unseen) / np.count_nonzero(codes >= 0) > novelty + _EXCESS_SHARE:
        warn(
            f"{where}: most values are not like training's, such as {quote(as_keys(vocabulary.levels[:1])[0])}, "
            "and are scored as unseen. Check their spelling."
        )


class Twins:
    """Warns when a single record's unseen value differs from a known one only in case or leading zeros."""

    def __init__(self, column: str, vocabulary: Vocabulary) -> None:
        self.column, self.unseen, self._known = column, len(vocabulary), as_keys(vocabulary.levels[:_KNOWN])

    @cached_property
    def _twin_of(self) -> dict[str, str]:
        return dict(zip(_loosely(self._known).to_pylist()[::-1], self._known.to_pylist()[::-1], strict=True))

    def warn(self, unseen: Any, source: str) -> bool:
        """Warns if the value resembles a known one, and returns whether it did."""
        if twin := isinstance(unseen, str) and self._twin_of.get(unseen.lower().lstrip("0")):
            warn(f"{source}, column {quote(self.column)}: {about_twins(unseen, twin)}")
        return bool(twin)


def about_twins(example: str, twin: str) -> str:
    return (
        f"values such as {quote(example)} are scored as unseen, though training had {quote(twin)}. "
        "If they are the same, restore their case or leading zeros."
    )


def twins_of(unseen: pa.Array, vocabulary: Vocabulary) -> tuple[str, str] | None:
    """An unseen value and the known one that it resembles, if most of them resemble one."""
    examples, known = (
        keys if is_text(keys) else as_keys(keys) for keys in (unseen[:_SAMPLE], vocabulary.levels[:_KNOWN])
    )
    twins = pc.index_in(_loosely(examples), _loosely(known))
    if twins.null_count >= len(twins) / 2:
        return None
    return examples.filter(twins.is_valid())[0].as_py(), known.take(twins.drop_null())[0].as_py()


def _loosely(keys: pa.Array) -> pa.Array:
    return pc.utf8_ltrim(pc.utf8_lower(keys), "0")
