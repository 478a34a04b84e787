"""Ordinary made-up tables, and the leaks that can be planted in them.

A leak takes the table and a generator, and returns the table that a careless user would fit on.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

Leak = Callable[[pd.DataFrame, np.random.RandomState], pd.DataFrame]
# It looks like any good feature, so no check can find it.
WEAK_TRACE = "a weak trace of the outcome"


def ordinary(rows: int, style: int, random: np.random.RandomState) -> pd.DataFrame:
    """A weak signal, about AUC 0.7. The three styles differ in their columns and in how rare `y` is."""
    plan, store = random.randint(3, size=rows), (random.rand(rows) ** 1.5 * 400).astype(int)
    age, amount, score = random.randint(18, 80, rows), random.lognormal(4, 0.8, rows).round(2), random.randn(rows)
    frame = pd.DataFrame(
        {"plan": np.array(["basic", "pro", "team"])[plan], "store": [f"s{number}" for number in store]}
        | {"age": age, "amount": amount, "score": score.round(3)}
    )
    if style % 3:
        frame["visits"] = random.poisson(3, rows)
        frame["channel"] = random.choice(["web", "shop", "phone", "app"], rows, p=[0.6, 0.2, 0.1, 0.1])
    if style % 3 == 2:
        frame["income"] = np.where(random.rand(rows) < 0.2, np.nan, random.lognormal(10, 0.5, rows).round(-2))
    odds = np.exp(0.5 * (plan == 0) + 0.6 * score - (age - 50) / 50 + (-1.2, -2.0, -2.8)[style % 3])
    return frame.assign(y=(random.rand(rows) < odds / (1 + odds)).astype(int))


def _some(frame: pd.DataFrame, random: np.random.RandomState, positives: float, negatives: float = 0) -> np.ndarray:
    return random.rand(len(frame)) < np.where(frame.y, positives, negatives)


def _column(make: Callable[[pd.DataFrame, np.random.RandomState], object]) -> Leak:
    return lambda frame, random: frame.assign(leak=make(frame, random))


def _words(frame: pd.DataFrame, random: np.random.RandomState, words: str = "abcd") -> np.ndarray:
    return random.choice([f"kind {word}" for word in words], len(frame))


def _dates(frame: pd.DataFrame, random: np.random.RandomState) -> np.ndarray:
    return (np.datetime64("2024-01-01") + random.randint(365, size=len(frame))).astype(str)


def _rate(frame: pd.DataFrame, smoothing: float, self_weight: int) -> pd.Series:
    by_store = frame.groupby("store").y
    positives, rows = (
        by_store.transform("sum") - (1 - self_weight) * frame.y,
        by_store.transform("size") - (1 - self_weight),
    )
    return (positives + smoothing * frame.y.mean()) / (rows + smoothing)


def _joined(random: np.random.RandomState, *frames: pd.DataFrame) -> pd.DataFrame:
    return pd.concat(frames).sample(frac=1, random_state=random).reset_index(drop=True)


def _oversampled(frame: pd.DataFrame, random: np.random.RandomState) -> pd.DataFrame:
    more = frame[frame.y == 1].sample(len(frame) - 2 * frame.y.sum(), replace=True, random_state=random)
    return _joined(random, frame, more)


def _numbers(frame: pd.DataFrame) -> list[str]:
    return list(frame.select_dtypes("number").columns.drop("y"))


def _rounded(made: pd.DataFrame) -> pd.DataFrame:
    return made.round({"age": 0, "amount": 2, "score": 3, "visits": 0, "income": -2})


def _jittered(frame: pd.DataFrame, random: np.random.RandomState, rows: pd.DataFrame, size: float) -> pd.DataFrame:
    return rows.assign(**{n: rows[n] + size * frame[n].std() * random.randn(len(rows)) for n in _numbers(frame)})


def _interpolated(frame: pd.DataFrame, random: np.random.RandomState, times: int) -> pd.DataFrame:
    """SMOTE: a point between a positive row and one of its five nearest, with the first one's categories."""
    rare, names = frame[frame.y == 1], _numbers(frame)
    values = rare[names].to_numpy(float)
    scaled = np.nan_to_num((values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0))
    originals = random.randint(len(rare), size=times * len(rare))
    other = NearestNeighbors().fit(scaled).kneighbors()[1][originals, random.randint(5, size=len(originals))]
    made = values[originals] + random.rand(len(originals), 1) * (values[other] - values[originals])
    return rare.iloc[originals].assign(**dict(zip(names, made.T, strict=True)))


def _panel(frame: pd.DataFrame, random: np.random.RandomState) -> pd.DataFrame:
    months = _joined(random, *[frame[: len(frame) // 5].assign(customer=lambda part: part.index)] * 5)
    return months.assign(usage=random.gamma(3, 2, len(months)))


def _rare(frame: pd.DataFrame, times: int) -> pd.DataFrame:
    return pd.concat([frame[frame.y == 1]] * times)


COLUMNS: dict[str, Leak] = {
    "the label under another name, 2% of it wrong": _column(lambda f, r: np.where(_some(f, r, 0.98, 0.02), "a", "b")),
    "the label plus noise": _column(lambda f, r: f.y + 0.3 * r.randn(len(f))),
    "forty status codes, each of one outcome": _column(
        lambda f, r: [f"c{number}" for number in 2 * r.randint(20, size=len(f)) + f.y]
    ),
    "a number that is missing for one outcome": _column(lambda f, r: np.where(f.y, np.nan, r.rand(len(f)))),
    "the first part of a reference": _column(lambda f, r: [f"{'AB'[y]}-{at:05d}" for at, y in enumerate(f.y)]),
    "a reason, for half of one outcome": _column(lambda f, r: np.where(_some(f, r, 0.5), _words(f, r), None)),
    "a reason, with a few exceptions": _column(lambda f, r: np.where(_some(f, r, 0.5, 0.003), _words(f, r), None)),
    "a refund that is otherwise 0, with exceptions": _column(lambda f, r: _some(f, r, 0.5, 0.002) * f.amount),
    "a date of cancelling, with exceptions": _column(
        lambda f, r: np.where(_some(f, r, 0.6, 0.002), _dates(f, r), None)
    ),
    "a field that is blanked for part of one outcome": _column(
        lambda f, r: np.where(_some(f, r, 0.5, 0.002), None, _words(f, r))
    ),
    "one status among several": _column(lambda f, r: np.where(_some(f, r, 0.5, 0.001), "closed", _words(f, r))),
    "a sentinel among numbers": _column(lambda f, r: np.where(_some(f, r, 0.5), -1, r.randint(300, size=len(f)))),
    "one outcome from a source with more digits": _column(
        lambda f, r: np.where(f.y, r.randint(2000, size=len(f)) / 100, r.randint(21, size=len(f)))
    ),
    "the difference of two columns": _column(lambda f, r: f.score + 0.1 * f.y + 0.02 * r.randn(len(f))),
    "the ratio of two columns": _column(lambda f, r: f.amount * (1 - 0.1 * f.y + 0.02 * r.randn(len(f)))),
    "paid differs from billed for part of one outcome": _column(lambda f, r: f.amount - 5 * _some(f, r, 0.5, 0.002)),
    "a mean of the label by store": _column(lambda f, r: _rate(f, 0, 1)),
    "a smoothed mean of the label by store": _column(lambda f, r: _rate(f, 5, 1)),
    "a leave-one-out mean by store": _column(lambda f, r: _rate(f, 5, 0)),
    "the log odds of the label by store": _column(lambda f, r: np.log(_rate(f, 1, 1) / (1 - _rate(f, 1, 1)))),
    "the label itself, in a fifth of the rows": _column(lambda f, r: f.y.where(_some(f, r, 0.2, 0.2))),
    "gaps filled with each outcome's own mean": _column(
        lambda f, r: np.where(_some(f, r, 0.2, 0.2), 0.01 * f.y, r.randn(len(f)))
    ),
    "a weighted sum of two columns": _column(lambda f, r: 40 * f.y - 3 * f.age),
    "two flags that agree for one outcome": lambda f, r: f.assign(
        flag=r.randint(2, size=len(f)), leak=lambda made: made.flag ^ made.y
    ),
    WEAK_TRACE: _column(lambda f, r: f.y + 0.7 * r.randn(len(f))),
}
ROWS: dict[str, Leak] = {
    "rows numbered after sorting by outcome": lambda f, r: f.sort_values("y").assign(leak=range(len(f))),
    "the rare outcome three times": lambda f, r: _joined(r, f, _rare(f, 2)),
    "the rare outcome drawn again until balanced": _oversampled,
    "the same, then numbered": lambda f, r: _oversampled(f, r).reset_index(),
    "the same, among categories alone": lambda f, r: _oversampled(f.drop(columns=["amount", "score"]), r),
    "the same, each copy under another date": lambda f, r: _oversampled(f, r).assign(date=lambda made: _dates(made, r)),
    "the file twice": lambda f, r: _joined(r, f, f),
    "a bootstrap sample": lambda f, r: f.sample(frac=1, replace=True, random_state=r),
    "a fifth of the rows again, by a join": lambda f, r: _joined(r, f, *[f[: len(f) // 5]] * 2),
    "the rare outcome with jitter": lambda f, r: _joined(r, f, _jittered(f, r, _rare(f, 3), 0.02)),
    "the same, stronger and rounded": lambda f, r: _joined(r, f, _rounded(_jittered(f, r, _rare(f, 3), 0.1))),
    "every row with jitter": lambda f, r: _joined(r, *(_rounded(_jittered(f, r, f, 0.02)) for _ in range(3))),
    "SMOTE": lambda f, r: _joined(r, f, _interpolated(f, r, 3)),
    "SMOTE, rounded": lambda f, r: _joined(r, f, _rounded(_interpolated(f, r, 2))),
    "customers by month, under a repeating ID": _panel,
    "customers by month, with no ID": lambda f, r: _panel(f, r).drop(columns="customer"),
}
