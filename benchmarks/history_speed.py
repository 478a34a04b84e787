"""History features beside the same ones from pandas: python -m benchmarks.history_speed [EVENTS]"""

import sys
from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.measure import cost_of
from catleaf import HistoryEncoder
from catleaf.evaluate.report.text_table import markdown_table

DELAY, HORIZONS = pd.Timedelta("7D"), [pd.Timedelta("1D"), pd.Timedelta("7D")]


def events(rows: int) -> pd.DataFrame:
    """Ninety days, with a tenth as many cards as events and no two events in one second for one card."""
    random = np.random.RandomState(0)
    seconds, cards = np.sort(random.randint(90 * 86400, size=rows)), random.randint(rows // 10, size=rows)
    log = pd.DataFrame({"at": seconds.astype("datetime64[s]"), "card": cards, "amount": random.gamma(2, 30, rows)})
    log = log.drop_duplicates(["at", "card"], ignore_index=True)
    return log.assign(bad=(random.rand(len(log)) < 0.02).astype(np.int8))


def by_catleaf(log: pd.DataFrame) -> np.ndarray:
    encoder = HistoryEncoder("at", "card", DELAY, numbers=["amount"], horizons=HORIZONS)
    return encoder.fit_transform(log.drop(columns="bad"), log.bad)


def by_pandas(log: pd.DataFrame) -> np.ndarray:
    """All but the run of positives and the times since the last of each outcome, which rolling cannot give."""
    known = np.searchsorted(log["at"], log["at"] - DELAY, side="right")
    prior = (np.append(0, log.bad.cumsum())[known] + 0.5) / (known + 1)
    log = log.assign(prior=prior).sort_values("card", kind="stable")
    cards = log.groupby("card", sort=False)

    def rolled(length: pd.Timedelta, closed: str) -> tuple[np.ndarray, np.ndarray]:
        window = cards.rolling(length, on="at", closed=closed).bad
        return window.count().fillna(0).to_numpy(), window.sum().fillna(0).to_numpy()

    def rate(rows: np.ndarray, positives: np.ndarray) -> np.ndarray:
        return (positives + 3 * log.prior.to_numpy()) / (rows + 3)

    earlier, (young, young_bad) = cards.cumcount().to_numpy(), rolled(DELAY, "neither")
    made = [earlier, cards["at"].diff() / pd.Timedelta("1D")]
    made += [rate(earlier - young, cards.bad.cumsum() - log.bad - young_bad)]
    made += [(log["at"] - cards["at"].transform("first")).where(earlier > 0) / pd.Timedelta("1D")]
    made += [rolled(horizon, "left")[0] for horizon in HORIZONS]
    for horizon in HORIZONS:
        rows, positives = rolled(DELAY + horizon, "left")
        made += [positives - young_bad, rate(rows - young, positives - young_bad)]
    past = cards.amount.shift().groupby(log.card, sort=False).expanding()
    mean, deviation = past.mean().to_numpy(), past.std().to_numpy()
    made += [log.amount / mean, (log.amount - mean) / deviation]
    matrix = np.empty((len(log), len(made)), np.float32)
    for at, column in enumerate(made):
        matrix[log.index, at] = column
    return matrix


def job(side: Callable[[pd.DataFrame], np.ndarray], rows: int) -> Callable[[], object]:
    side(events(5000))  # loads numba
    log = events(rows)
    return lambda: side(log)


def main() -> None:
    rows, small = int(sys.argv[1]) if sys.argv[1:] else 10_000_000, events(20_000)
    np.testing.assert_allclose(np.delete(by_catleaf(small), [4, 5, 6], axis=1), by_pandas(small), rtol=1e-4, atol=1e-5)
    ours, tenth, peer = (
        cost_of(job, by_catleaf, rows),
        cost_of(job, by_catleaf, rows // 10),
        cost_of(job, by_pandas, rows),
    )
    costs = [f"{cost.seconds:.3g} s, {cost.megabytes:,.0f} MB" for cost in (ours, peer)]
    ratios = peer.seconds / ours.seconds, ours.megabytes / peer.megabytes, ours.seconds / tenth.seconds
    header = ["events", "catleaf", "pandas", "times faster", "share of its memory", "time ÷ ours on a tenth"]
    print(markdown_table([header, [f"{rows:,}", *costs, *(f"{ratio:.2g}" for ratio in ratios)]]))


if __name__ == "__main__":
    main()
