"""Forecasts beside the recent means and exponential smoothing: python -m benchmarks.series

Name series to run fewer. Each is cut where its later file begins, and then at earlier times, as far apart as that file
is long. The rows after a cut are predicted at once, at catleaf's defaults.
"""

import sys
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from statsmodels.tsa.exponential_smoothing.ets import ETSModel

from benchmarks.tables import data_file
from catleaf import CatLeafRegressor
from catleaf.core.console import quiet
from catleaf.evaluate.report.text_table import markdown_table

CUTS = 4


@dataclass
class Series:
    table: pd.DataFrame
    time: str
    # The last time of training at the latest cut.
    end: pd.Timestamp
    entity: str | None = None
    # The window of the recent mean, the date's part that its seasonal form goes by, and the season in steps.
    window: str = "28D"
    part: str = "day_of_week"
    period: int = 7

    def cut(self, number: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        time = self.table[self.time]
        length = time.max() - self.end
        end = self.end - number * length
        return self.table[time <= end], self.table[(time > end) & (time <= end + length)]

    def recent_mean(self, past: pd.DataFrame, later: pd.DataFrame, seasonal: bool) -> np.ndarray:
        recent = past[past[self.time] > past[self.time].max() - pd.Timedelta(self.window)]
        means = pd.Series(np.nan, later.index)
        for by_part in [True, False] if seasonal else [False]:
            mine, theirs = (self._keys(rows, by_part) for rows in (recent, later))
            means = means.fillna(theirs.map(recent.y.groupby(mine).mean()))
        return means.fillna(recent.y.mean()).to_numpy()

    def _keys(self, rows: pd.DataFrame, by_part: bool) -> pd.Series:
        part = getattr(rows[self.time].dt, self.part) * by_part
        return part.astype(str) + (" " + rows[self.entity] if self.entity else "")

    def smoothed(self, past: pd.DataFrame, later: pd.DataFrame) -> np.ndarray:
        """ETS with a damped trend and a season, for each entity. Missing steps are filled by the season's mean."""
        times = np.unique(self.table[self.time])
        step = np.median(np.diff(times))
        forecast = pd.Series(self.recent_mean(past, later, True), later.index)
        for name, rows in past.groupby(self.entity or (lambda _: 0)):
            theirs = later[later[self.entity] == name] if self.entity else later
            steps, ahead = (
                ((part[self.time] - rows[self.time].min()) / step).round().astype(int) for part in (rows, theirs)
            )
            y = rows.y.groupby(steps).mean().reindex(range(steps.max() + 1)).astype(float)
            if len(theirs) and len(y) > 3 * self.period:
                y = y.interpolate() if not self.entity else y.fillna(y.groupby(y.index % self.period).transform("mean"))
                y = y.fillna(y.mean())[-10 * max(self.period, 100) :]
                model = ETSModel(y, trend="add", damped_trend=True, seasonal="add", seasonal_periods=self.period)
                forecast[theirs.index] = (
                    model.fit(disp=False).forecast(int(ahead.max() - steps.max())).to_numpy()[ahead - steps.max() - 1]
                )
        return forecast.to_numpy()


def _read(name: str, time: str, **more: object) -> Series:
    past, later = (
        pd.read_csv(data_file(f"series/{name}-{part}.csv.gz"), parse_dates=[time]) for part in ("train", "later")
    )
    return Series(pd.concat([past, later], ignore_index=True), time, past[time].max(), **more)


SERIES = {
    "bike_daily": lambda: _read("bike_daily", "day"),
    "posts": lambda: _read("posts", "day"),
    "co2": lambda: _read("co2", "week", window="365D", part="month", period=52),
    "restaurants": lambda: _read("restaurants", "visit_date", entity="air_store_id"),
}


def ours(past: pd.DataFrame, later: pd.DataFrame) -> tuple[np.ndarray, float]:
    """The predictions, and the share of the rows within their 90% intervals."""
    with quiet():
        model = CatLeafRegressor().fit(past.drop(columns="y"), past.y)
        low, high = model.predict_interval(later.drop(columns="y")).T
        return model.predict(later.drop(columns="y")), float(np.mean((low <= later.y) & (later.y <= high)))


def rmse(later: pd.DataFrame, predicted: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(later.y - predicted))))


def main() -> None:
    warnings.simplefilter("ignore")
    rows = [
        [
            "series",
            "catleaf",
            "recent mean",
            "its seasonal form",
            "ETS",
            "ratio",
            f"ratio over {CUTS} cuts",
            "90% interval holds",
        ]
    ]
    for name in sys.argv[1:] or SERIES:
        series, figures, covered = SERIES[name](), [], []
        for number in range(CUTS):
            past, later = series.cut(number)
            predicted, share = ours(past, later)
            means = (series.recent_mean(past, later, seasonal) for seasonal in (False, True))
            figures.append([rmse(later, forecast) for forecast in (predicted, *means)])
            covered.append(share)
        ratios, (past, later) = [mine / min(means) for mine, *means in figures], series.cut(0)
        losses = [f"{loss:,.4g}" for loss in (*figures[0], rmse(later, series.smoothed(past, later)))]
        rows.append(
            [name, *losses, f"{ratios[0]:.2f}", f"{np.exp(np.log(ratios).mean()):.2f}", f"{np.mean(covered):.0%}"]
        )
        print(*rows[-1], file=sys.stderr)
    print(markdown_table(rows))


if __name__ == "__main__":
    main()
