"""Which text columns a model keeps: those that the user names, and those whose scores say what the rest do not."""

from dataclasses import replace

import numpy as np

from catleaf.core.errors import WHOLE, listing, quote
from catleaf.core.settings.sections import Settings
from catleaf.features.blocks import Block
from catleaf.features.blocks.history import Past
from catleaf.features.blocks.text import Text
from catleaf.features.encoder import Encoder
from catleaf.features.quick import QuickModel
from catleaf.features.text.explain import telling_words
from catleaf.features.text.reading import TextFeatures
from catleaf.prepare.rows import Examples
from catleaf.tasks import Task

_MOST_ROWS = 50_000
# In standard errors. Each pair of rows counts from both ends, so chance passes this once in about 25 columns.
_MIN_EVIDENCE = 2.5
_KINDS = {"text": "free text", "category": "a category with words in it", "tags": "a list of tags"}


def with_text(encoder: Encoder, examples: Examples, settings: Settings) -> Encoder:
    unread = [name for name, texts in examples.rows.texts.items() if texts.all_different and not texts.column.wanted]
    if unread and encoder.method != "auto":
        hint = (
            f"free text that is not read: {listing(unread, 6, WHOLE)}; text (--text) or the method auto would read it"
        )
        encoder = replace(encoder, choices=[*encoder.choices, hint])
    if not (offered := encoder.text.readings):
        return encoder
    others = [block for block in encoder.blocks if block is not encoder.text]
    fits = [reading.fit(examples.rows.texts[reading.column.name], examples) for reading in offered]
    scores = {
        reading.column.name: np.nan_to_num(values[: len(reading.outcomes)].T)
        for reading, values in fits
        if not reading.column.wanted
    }
    unpaid = set(scores) - _paying(scores, others, examples, settings)
    kept = [
        replace(reading, telling=telling_words(reading, examples.rows.texts[reading.column.name]))
        for reading, _ in fits
        if reading.column.name not in unpaid
    ]
    said = list(map(_describe, kept))
    if unpaid:
        said.append(f"words that did not help: {listing((name for name in scores if name in unpaid), 6, WHOLE)}")
    return replace(encoder, blocks=others + [Text(kept)] * bool(kept), choices=encoder.choices + said)


def _paying(scores: dict[str, np.ndarray], others: list[Block], examples: Examples, settings: Settings) -> set[str]:
    """The columns whose scores add to the other blocks.

    Each row's score comes from other rows, so it follows a quick model's errors only if it knows more.
    """
    outcomes, weight = np.column_stack(examples.task.outcomes(examples.y)), examples.weight[:, None]
    deviations = weight * (outcomes - np.average(outcomes, axis=0, weights=examples.weight))
    if not (names := [name for name, score in scores.items() if _follows(score, deviations)]):
        return set()
    rows = np.sort(np.random.RandomState(settings.auto.seed).permutation(len(examples))[:_MOST_ROWS])
    quick = QuickModel([*others, Past(examples.rows.history_features)], examples.take(rows), settings)
    expected = _expected_outcomes(examples.task, quick.predictions(quick.matrix))
    paying = set()
    for name in names:
        sources = examples.rows.texts[name].column.sources
        of_column = [at for at, feature in enumerate(quick.encoder.tree_features) if feature.sources == sources]
        # The quick model stops short of all that it could learn, so what it already has is taken out of the score.
        known = np.column_stack([np.ones(len(rows)), expected, np.nan_to_num(quick.matrix[:, of_column])])
        news = scores[name][rows] - known @ np.linalg.lstsq(known, scores[name][rows], rcond=None)[0]
        if _follows(news, weight[rows] * (outcomes[rows] - expected)):
            paying.add(name)
    return paying


def _expected_outcomes(task: Task, prediction: np.ndarray) -> np.ndarray:
    if task.width > 1:
        return np.asarray(prediction @ np.column_stack(task.outcomes(np.arange(task.width))))
    return np.column_stack(task.outcomes(prediction))


def _follows(score: np.ndarray, errors: np.ndarray) -> bool:
    products = (score * errors).sum(axis=1)
    return bool(products.sum() > _MIN_EVIDENCE * np.sqrt(np.square(products).sum()))


def _describe(reading: TextFeatures) -> str:
    def some(telling: dict[str, float], sign: int, most: int) -> str:
        return listing([word for word, effect in telling.items() if sign * effect > 0][:most], most, WHOLE) or "none"

    if len(reading.outcomes) == 1:
        words = [f"raised by {some(reading.telling[0], 1, 5)}", f"lowered by {some(reading.telling[0], -1, 5)}"]
    else:
        pairs = sorted(
            zip(reading.outcomes, reading.telling, strict=True), key=lambda pair: -max([0, *pair[1].values()])
        )
        words = [f"{outcome} by {some(telling, 1, 3)}" for outcome, telling in pairs[:4]]
    return f"{quote(reading.column.name)} is read as {_KINDS[reading.column.kind]}: {'; '.join(words)}"
