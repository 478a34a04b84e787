"""Noticing when a category is spelt in two ways, which would otherwise be learnt apart or score as unseen."""

from typing import Any

import numpy as np
import pyarrow as pa

from catleaf.core.errors import quote, warn
from catleaf.prepare.vocabulary import Vocabulary
from catleaf.tables.text import is_text
from catleaf.tables.types.keys import as_keys

_MIN_ROWS = 10
_EXCESS_SHARE = 0.5
_SAMPLE = 200
# Beyond these, values that differ only in case are likelier to be codes, as `a` and `A` are, than slips.
_MOST_LEVELS, _FEWEST_CHARACTERS = 100, 3


def warn_of_spellings(where: str, vocabulary: Vocabulary) -> None:
    """Warn if the training rows themselves seem to spell one value in two ways."""
    levels = vocabulary.levels.to_pylist() if is_text(vocabulary.levels) and len(vocabulary) <= _MOST_LEVELS else []
    for level in levels:
        if len(level) >= _FEWEST_CHARACTERS and (twin := vocabulary.twin(level)) and twin != level:
            # One value, straight after the column, is what a report knows to hide.
            how = "in another case" if twin.lower() == level.lower() else "with other leading zeros"
            warn(f"{where}: {quote(level)} also occurs {how}, which is learnt apart. If that is a slip, correct it.")
            return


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


def warn_of_twin(unseen: Any, vocabulary: Vocabulary, column: str, source: str) -> bool:
    """Warn if a single record's unseen value resembles a known one, and return whether it did."""
    if twin := isinstance(unseen, str) and vocabulary.twin(unseen):
        warn(f"{source}, column {quote(column)}: {about_twins(unseen, twin)}")
    return bool(twin)


def about_twins(example: str, twin: str) -> str:
    return (
        f"values such as {quote(example)} are scored as unseen, though training had {quote(twin)}. "
        "If they are the same, restore their case or leading zeros."
    )


def twins_of(unseen: pa.Array, vocabulary: Vocabulary) -> tuple[str, str] | None:
    """An unseen value and the known one that it resembles, if most of them resemble one."""
    examples = as_keys(unseen[:_SAMPLE]).to_pylist()
    twins = [(example, twin) for example in examples if example and (twin := vocabulary.twin(example))]
    return twins[0] if len(twins) > len(examples) / 2 else None
