"""The features of one text column, and the words behind them."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.core.saved.records import saved
from catleaf.features.text.bag import Bag, TermWeights
from catleaf.features.text.score import choose_penalty, fit_score
from catleaf.prepare.rows import Examples, Feature
from catleaf.prepare.texts import TextColumn, Texts
from catleaf.prepare.words import as_written
from catleaf.tables.text import TEXT

_COMPONENTS = 6
_COMPONENT_TERMS, _COMPONENT_TEXTS = 1000, 5000
_MAX_FLAGS, _MIN_FLAG_ROWS = 32, 10


@saved("reading")
@dataclass
class TextFeatures:
    """A score for each outcome, then free text's components or a list's flags."""

    column: TextColumn
    outcomes: list[str]
    penalty: float
    seed: int
    # The commonest tags.
    flags: list[str]
    components: TermWeights | None
    score: TermWeights | None = None
    # For each outcome, the words that moved most training rows toward it or away, each with its effect on the score.
    telling: list[dict[str, float]] = field(default_factory=list)

    @classmethod
    def of(cls, texts: Texts, examples: Examples, seed: int) -> "TextFeatures":
        kind, penalty = texts.column.kind, choose_penalty(texts, examples, seed)
        flags, components = _flags(texts) if kind == "tags" else [], _components(texts) if kind == "text" else None
        return cls(texts.column, examples.task.outcome_names, penalty, seed, flags, components)

    @cached_property
    def features(self) -> list[Feature]:
        name, sources = self.column.name, self.column.sources
        parts = "tags" if self.column.kind == "tags" else "words"
        numbers = [f"score of its {parts}" + f" for {outcome}" * (len(self.outcomes) > 1) for outcome in self.outcomes]
        if self.components:
            heaviest = np.argsort(-self.components.weights, axis=0, kind="stable")[:3].T
            terms = list(map(as_written, self.components.terms.to_pylist()))
            numbers += [f"topic {k}: {', '.join(terms[at] for at in top)}" for k, top in enumerate(heaviest, 1)]
        return [
            *(Feature(f"{name} ({number})", sources, "number") for number in numbers),
            *(Feature(f"{name} has {tag}", sources, "flag") for tag in self.flags),
        ]

    def fit(self, texts: Texts, examples: Examples) -> tuple["TextFeatures", np.ndarray]:
        score, cross_fitted = fit_score(texts, examples, self.penalty, self.seed)
        return replace(self, score=score), np.vstack([cross_fitted.T, self._values(texts, [])])

    def transform(self, texts: Texts) -> np.ndarray:
        assert self.score
        return self._values(texts, [self.score])

    def _values(self, texts: Texts, scores: list[TermWeights]) -> np.ndarray:
        """These scores, the components and the flags, of shape (features, rows). A missing text has missing values."""
        whole, (used, codes) = Bag.of(texts), np.unique(texts.codes, return_inverse=True)
        bag = replace(whole, counts=whole.counts[used[used >= 0]])
        flags = TermWeights(pa.array(self.flags, TEXT), np.eye(len(self.flags)), np.zeros(len(self.flags)))
        values = np.hstack(
            [*(function.of_texts(bag) for function in (*scores, self.components) if function), flags.of_texts(bag) > 0]
        )
        missing = np.full((len(used) - len(values), values.shape[1]), np.nan)
        return np.asarray(np.vstack([missing, values])[codes].T)


def _flags(texts: Texts) -> list[str]:
    bag = Bag.of(texts)
    rows = bag.rows_with(texts.codes)
    telling = np.minimum(rows, len(texts.places) - rows)
    order = pc.sort_indices(
        pa.table({"rows": -telling, "tag": bag.pieces}), [(k, "ascending") for k in ("rows", "tag")]
    )
    return [bag.pieces[at].as_py() for at in order[:_MAX_FLAGS].to_pylist() if telling[at] >= _MIN_FLAG_ROWS]


def _components(texts: Texts) -> TermWeights | None:
    """The leading principal components of the commonest words, by power iteration. They use no label."""
    bag, used = Bag.of(texts), np.unique(texts.codes[texts.codes >= 0])
    with_piece = bag.rows_with(used) * pc.match_substring_regex(bag.pieces, r"^[^ \pP]+$").to_numpy(False)
    common = np.argsort(-with_piece, kind="stable")[: min(_COMPONENT_TERMS, np.count_nonzero(with_piece > 2))]
    if len(common) < 4 * _COMPONENTS:
        return None
    rarity = np.log((len(used) + 1) / with_piece[common])[:, None]
    counts = bag.counts[used[:: len(used) // _COMPONENT_TEXTS + 1]][:, common]
    basis = np.random.RandomState(0).randn(len(common), 2 * _COMPONENTS)
    for _ in range(8):
        scores = counts @ (rarity * basis)
        basis = np.linalg.qr(rarity * (counts.T @ (scores - scores.mean(axis=0))))[0]
    basis = basis[:, :_COMPONENTS]
    basis *= np.sign(basis[np.abs(basis).argmax(axis=0), np.arange(_COMPONENTS)])
    return TermWeights.to_save(bag.pieces.take(common), rarity * basis, np.zeros(_COMPONENTS))
