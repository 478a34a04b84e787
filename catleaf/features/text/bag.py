"""A column's distinct texts as counts of terms, made once however often the encoder is fitted.

Free text has words and pairs of words, and each word has its runs of characters. The matrix of texts by terms is kept
as two factors, texts by pieces and pieces by terms, which together have a fifth of its entries.
A dirty category has only its runs of characters and a list only its tags, each counted once.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.saved.records import saved
from catleaf.prepare.texts import TextColumn, Texts
from catleaf.prepare.words import Pieces, pairs, runs, tags, words
from catleaf.tables.text import TEXT

RUNS_IN_A_WORD, RUNS_IN_A_CATEGORY = (3, 4), (3, 4)
# A word has a dozen runs, which would drown it at full weight.
RUN_WEIGHT = 1 / 3
# Between a sum of the terms and their mean: more words are more evidence, though not in proportion.
LENGTH_POWER = 1 / 3
# Before a run, to tell it from a word of the same letters. No word has a tab.
RUN_MARK = "\t"


@dataclass
class Bag:
    # Sparse, of the shapes (texts, pieces) and (pieces, terms). The pieces are the first terms.
    counts: Any
    spelling: Any
    terms: pa.Array

    @classmethod
    def of(cls, texts: Texts) -> "Bag":
        """The bag of the whole corpus, so a row's text is the one at its code."""
        return texts.corpus.once("bag", lambda: cls.cut(texts.corpus.encoded.dictionary, texts.column))

    @classmethod
    def cut(cls, texts: pa.Array, column: TextColumn) -> "Bag":
        from scipy import sparse

        if column.kind == "text":
            single = words(texts)
            (counts, terms), (paired, more) = _counted(single, len(texts)), _counted(pairs(single), len(texts))
            spelt, parts = _counted(runs(terms, RUNS_IN_A_WORD), len(terms) + len(more))
            marked = pc.binary_join_element_wise(pa.scalar("", TEXT), parts, pa.scalar(RUN_MARK, TEXT))
            counts, terms = sparse.hstack([counts, paired], "csr"), pa.concat_arrays([terms, more, marked])
            counts.data = 1 + np.log(counts.data)
            spelling = sparse.hstack([sparse.eye_array(counts.shape[1]), RUN_WEIGHT * spelt], "csr")
        else:
            pieces = (
                tags(texts, column.separator) if column.separator else runs(pc.utf8_lower(texts), RUNS_IN_A_CATEGORY)
            )
            counts, terms = _counted(pieces, len(texts))
            counts.data[:] = 1
            spelling = sparse.eye_array(len(terms), format="csr")
        lengths = np.diff(counts.indptr)
        counts.data /= np.repeat(lengths**LENGTH_POWER, lengths)
        return cls(counts, spelling, terms)

    @property
    def pieces(self) -> pa.Array:
        return self.terms[: self.counts.shape[1]]

    def rows_with(self, codes: np.ndarray) -> np.ndarray:
        """For each piece, how many of the rows with these codes have it."""
        return np.asarray(self.counts.sign().T @ np.bincount(codes + 1, minlength=self.counts.shape[0] + 1)[1:])


@saved("term_weights")
@dataclass
class TermWeights:
    """Some linear functions of a text's terms."""

    terms: pa.Array
    # Of the shapes (terms, functions) and (functions,).
    weights: np.ndarray
    offsets: np.ndarray

    @classmethod
    def to_save(cls, terms: pa.Array, weights: np.ndarray, offsets: np.ndarray) -> "TermWeights":
        """In half precision, and sorted, since terms in order of first appearance would spell out the texts."""
        order = pc.sort_indices(terms).to_numpy()
        return cls(terms.take(order), weights[order].astype(np.float16), offsets)

    def of_pieces(self, bag: Bag) -> np.ndarray:
        """Shape (pieces, functions): what each adds, with its runs of characters."""
        known = np.vstack([self.weights, np.zeros(len(self.offsets))])
        return np.asarray(bag.spelling @ known[pc.index_in(bag.terms, self.terms).fill_null(-1).to_numpy()])

    def of_texts(self, bag: Bag) -> np.ndarray:
        return np.asarray(bag.counts @ self.of_pieces(bag) + self.offsets)


def _counted(pieces: Pieces, owners: int) -> tuple[Any, pa.Array]:
    """A sparse matrix of owners by distinct pieces, and those pieces."""
    from scipy import sparse

    encoded = pieces.values.dictionary_encode()
    places = pieces.owner.astype(np.int32), encoded.indices.to_numpy()
    return sparse.csr_array((np.ones(len(encoded)), places), (owners, len(encoded.dictionary))), encoded.dictionary
