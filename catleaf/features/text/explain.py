"""The words that counted, for the whole model and for single rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.features.blocks.text import Text
from catleaf.features.text.bag import Bag
from catleaf.features.text.reading import TextFeatures
from catleaf.prepare.rows import Rows
from catleaf.prepare.texts import Texts
from catleaf.prepare.words import as_written
from catleaf.tables.text import TEXT
from catleaf.tasks import Task

_TELLING_WORDS = 10
_WORDS_OF_A_ROW = 3


def telling_words(reading: TextFeatures, texts: Texts) -> list[dict[str, float]]:
    """For each outcome, the words with the largest effect over these rows: first toward it, and then away."""
    bag, effects = _effects(reading, texts)
    spread = np.sqrt(bag.rows_with(texts.codes))
    found = []
    for effect in effects.T:
        orders = {sign: np.argsort(-sign * effect * spread, kind="stable")[:_TELLING_WORDS] for sign in (1, -1)}
        chosen = [at for sign, order in orders.items() for at in order if sign * effect[at] * spread[at] > 0]
        found.append({_shown(reading, bag.terms[at].as_py()): round(float(effect[at]), 4) for at in chosen})
    return found


def words_of_reasons(text: Text, rows: Rows, reasons: pa.Array, direction: np.ndarray) -> pa.Array:
    """Where a row's reason is a text column, its words that move the scores most in the row's `direction`.

    That has the shape (rows, outcomes).
    """
    found: list[str | None] = [None] * len(rows)
    for reading in text.readings:
        texts = rows.texts[reading.column.name]
        (bag, effects), codes = _effects(reading, texts), texts.codes
        for row in np.flatnonzero(np.isin(reasons.to_pylist(), reading.column.sources) & (codes >= 0)):
            entries = slice(*bag.counts.indptr[codes[row] : codes[row] + 2])
            pieces = bag.counts.indices[entries]
            moves = bag.counts.data[entries] * (effects[pieces] @ direction[row])
            best = [pieces[at] for at in np.argsort(-moves, kind="stable")[:_WORDS_OF_A_ROW] if moves[at] > 0]
            found[row] = ", ".join(_shown(reading, bag.terms[at].as_py()) for at in best) or found[row]
    return pa.array(found, TEXT)


def toward_the_class(task: Task, classes: np.ndarray) -> np.ndarray:
    """The direction in which a row's explained score rises: that of its explained class, if there are several."""
    return np.column_stack(task.outcomes(classes) if task.width > 1 else [np.ones(len(classes))])


def _effects(reading: TextFeatures, texts: Texts) -> tuple[Bag, Any]:
    """The corpus as pieces that people can read, and what each adds to each score."""
    assert reading.score
    if reading.column.kind != "category":
        return Bag.of(texts), reading.score.of_pieces(Bag.of(texts))
    # A category has only runs of characters, so each of its words is read as if it stood alone.
    as_list = replace(reading.column, kind="tags", separator=" ")
    bag = texts.corpus.once("words", lambda: Bag.cut(_bare_words(texts.corpus.encoded.dictionary), as_list))
    alone = Bag.cut(bag.pieces, reading.column)
    return bag, alone.counts @ reading.score.of_pieces(alone)


def _bare_words(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(pc.utf8_lower(texts), r"(^|\s)\pP*|\pP+(\s\pP*|$)", " ")


def _shown(reading: TextFeatures, piece: str) -> str:
    return as_written(piece) if reading.column.kind == "text" else piece
