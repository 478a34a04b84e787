"""Finding texts that repeat or quote one another and share an outcome, as the messages of a thread do.

Texts are compared by their rare runs of two and three words. Templates, signatures and stock phrases are not rare.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.prepare.components import components
from catleaf.prepare.hashing import fingerprints
from catleaf.prepare.texts import is_prose
from catleaf.prepare.words import words
from catleaf.tables.text import TEXT
from catleaf.validation.copies.families import AGREEMENT, Outcomes, oversampled_classes

# A run of words that is in more rows than this will come again in new rows.
_STOCK_PHRASE = 20
# Copies share so many rare runs, and this share of the shorter text's.
_LEAST_RUNS, _SHARED = 4, 0.25
_MOST_CHARACTERS, _RUNS_PER_TEXT = 5000, 60
_SAMPLE = 3000
_LEAST_SHARE = 0.05
_LEAST_DISAGREEMENTS = 8
_BLOCK_ROWS = 20_000


def copied_texts(texts: pa.Array, outcomes: Outcomes) -> np.ndarray | None:
    """Give each row the number of its family, alone or with its text's copies. None if there are none to speak of."""
    # Pairs in a sample grow with the square of its size.
    size = max(_SAMPLE, int(30 * len(texts) ** 0.5))
    sample = np.sort(np.random.RandomState(0).permutation(len(texts))[:size])
    distinct = texts.take(sample).drop_null().unique()
    if len(distinct) < len(sample) / _STOCK_PHRASE or not is_prose(distinct):
        return None
    if 2 * size < len(texts):
        tails, heads = sample[_alike(texts.take(sample))]
        found, by_chance = _disagreements(tails, heads, outcomes)
        if 4 * len(tails) < _LEAST_SHARE * size**2 / len(texts) or 2 * found > by_chance:
            return None
    tails, heads = _alike(texts)
    families = components(tails, heads, len(texts))
    sizes = np.bincount(families)[families]
    # Texts that chain without end are variations on a few themes, which new rows will have too.
    rows = np.flatnonzero((sizes > 1) & (sizes <= 2 * _STOCK_PHRASE))
    rows = rows[np.argsort(families[rows], kind="stable")]
    same = np.diff(families[rows]) == 0
    found, by_chance = _disagreements(rows[:-1][same], rows[1:][same], outcomes)
    families = components(rows[:-1][same], rows[1:][same], len(texts))
    # Where one class alone was copied, chance would pair its rows as well.
    agree = by_chance >= max(_LEAST_DISAGREEMENTS, AGREEMENT * found) or len(oversampled_classes(families, outcomes))
    return families if agree and len(rows) >= _LEAST_SHARE * len(texts) else None


def _disagreements(tails: np.ndarray, heads: np.ndarray, outcomes: Outcomes) -> tuple[float, float]:
    """How much the outcomes of the pairs differ in all, and how much they would if the rows were paired by chance."""
    random = np.random.RandomState(0)
    by_chance = np.mean([outcomes.differences(tails, random.permutation(heads)).sum() for _ in range(5)])
    return float(outcomes.differences(tails, heads).sum()), float(by_chance)


def _alike(texts: pa.Array) -> np.ndarray:
    """Find the pairs of texts that share many rare runs of words. Shape (2, pairs)."""
    from scipy.sparse import csr_array

    owners, runs = _runs(texts)
    distinct, runs = np.unique(runs, return_inverse=True)
    has = csr_array((np.ones(len(runs), bool), (owners, runs)), shape=(len(texts), len(distinct))).astype(np.int32)
    rows_of_run = has.sum(axis=0)
    sizes = has @ (rows_of_run <= _STOCK_PHRASE)
    has = has[:, np.flatnonzero((rows_of_run > 1) & (rows_of_run <= _STOCK_PHRASE))]
    pairs, transposed = [], has.T.tocsr()
    for start in range(0, len(texts), _BLOCK_ROWS):
        shared = (has[start : start + _BLOCK_ROWS] @ transposed).tocoo()
        tails, heads = shared.row + start, shared.col
        enough = np.maximum(_LEAST_RUNS, _SHARED * np.minimum(sizes[tails], sizes[heads]))
        pairs.append(np.array([tails, heads])[:, (tails < heads) & (shared.data >= enough)])
    return np.hstack(pairs)


def _runs(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return the text and the hash of each run of two or three words. Signs, such as those that quote, are skipped."""
    pieces = words(pc.utf8_slice_codeunits(texts.cast(TEXT).fill_null(""), 0, _MOST_CHARACTERS))
    encoded = pieces.values.dictionary_encode()
    codes = encoded.indices.to_numpy()
    is_word = pc.match_substring_regex(encoded.dictionary, r"[\pL\pN]").to_numpy(zero_copy_only=False)[codes]
    codes, owner = codes[is_word], pieces.owner[is_word]
    owners, runs = [], []
    for length in (2, 3):
        starts = np.flatnonzero(owner[length - 1 :] == owner[: 1 - length])
        owners.append(owner[starts])
        runs.append(fingerprints([codes[starts + step] for step in range(length)]))
    hashes = np.concatenate(runs)
    # Long texts are compared by a part of their runs, which is the same part in all.
    kept = hashes % np.uint64(len(hashes) // (_RUNS_PER_TEXT * len(texts)) + 1) == 0
    return np.concatenate(owners)[kept], hashes[kept]
