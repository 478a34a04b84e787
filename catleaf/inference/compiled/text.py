"""One text's features by dictionary, as features/text/bag.py makes them for a whole column."""

import math
import re
from collections import Counter
from itertools import pairwise

import numpy as np

from catleaf.features.text import bag
from catleaf.features.text.reading import TextFeatures
from catleaf.prepare.texts import Texts
from catleaf.prepare.words import AROUND_A_TAG
from catleaf.tables.types.cells import as_array

_WORDS = re.compile(r"[a-z0-9]+|[!-~]").findall


class TextReader:
    def __init__(self, reading: TextFeatures) -> None:
        self.reading, self.column = reading, reading.column
        functions = [function for function in (reading.score, reading.components) if function]
        terms = [function.terms.to_pylist() for function in functions]
        self.places = {term: at for at, term in enumerate(dict.fromkeys(term for listed in terms for term in listed))}
        self.offsets = np.concatenate([function.offsets for function in functions])
        self.weights, start = np.zeros((len(self.places), len(self.offsets))), 0
        for function, listed in zip(functions, terms, strict=True):
            rows, end = [self.places[term] for term in listed], start + len(function.offsets)
            self.weights[rows, start:end], start = function.weights, end

    def features(self, text: str | None) -> np.ndarray:
        if text is None:
            return np.full(len(self.offsets) + len(self.reading.flags), np.nan)
        if not text.isascii() and not self.column.separator:
            # Python and Arrow need not agree on other scripts' letters and cases.
            return np.asarray(self.reading.transform(Texts.of(self.column, as_array([text], "category")))[:, 0])
        pieces, places, shares = self._pieces(text), [], []
        for piece, count in pieces.items():
            share = (1 + math.log(count)) / len(pieces) ** bag.LENGTH_POWER
            if piece in self.places:
                places.append(self.places[piece])
                shares.append(share)
            if self.column.kind == "text" and " " not in piece:
                runs = (self.places.get(bag.RUN_MARK + run) for run in _runs(piece, bag.RUNS_IN_A_WORD))
                places += (at for at in runs if at is not None)
                shares += [share * bag.RUN_WEIGHT] * (len(places) - len(shares))
        sums = np.array(shares) @ self.weights.take(np.array(places, np.intp), axis=0) + self.offsets
        return np.concatenate([sums, [flag in pieces for flag in self.reading.flags]])

    def _pieces(self, text: str) -> dict[str, int]:
        if self.column.kind == "text":
            words = _WORDS(text.lower())
            return Counter([*words, *map(" ".join, pairwise(words))])
        if self.column.separator:
            tags = (tag.strip(AROUND_A_TAG) for tag in text.split(self.column.separator))
            return dict.fromkeys(filter(None, tags), 1)
        return dict.fromkeys(_runs(text.lower(), bag.RUNS_IN_A_CATEGORY), 1)


def _runs(text: str, lengths: tuple[int, ...]) -> list[str]:
    text = f" {text} "
    return [text[at : at + length] for length in lengths for at in range(len(text) - length + 1)]
