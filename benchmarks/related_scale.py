"""Related tables at two sizes: python -m benchmarks.related_scale [EVENTS] [csv] [fit]

It times the way from the files to the prepared rows, or with `fit` the whole of `catleaf fit`.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.measure import cost_of, seconds_and_megabytes
from catleaf.core.settings.params import settings_for_fit
from catleaf.database.opening import database_of
from catleaf.evaluate.report.text_table import markdown_table
from catleaf.model.prepare import prepare
from catleaf.temporal.labels import labels_from_events

EVENTS_EACH, DAY, DAYS, START = 20, 86400, 730, 1_672_531_200
FLAGS = ["--events", "orders", "--entity", "customer_id", "--outcome", "none", "--horizon", "30d"]


def write_shop(folder: Path, events: int, form: str) -> None:
    """Two years of orders, by a twentieth as many customers."""
    random, customers = np.random.RandomState(0), events // EVENTS_EACH
    rate = random.gamma(1, 1, customers)
    plans, channels = pa.array(["basic", "plus", "pro"]), pa.array(["web", "app", "shop", "phone"])
    tables = {
        "customers": {
            "customer_id": np.arange(customers),
            "plan": plans.take(np.minimum(rate + random.rand(customers), 2).astype(int)),
            "age": random.randint(18, 80, customers),
        },
        "orders": {
            "order_id": np.arange(events),
            "customer_id": random.choice(customers, events, p=rate / rate.sum()),
            "ordered_at": (START + np.sort(random.randint(DAYS * DAY, size=events))).astype("datetime64[s]"),
            "amount": random.gamma(2, 30, events).round(2),
            "channel": channels.take(random.randint(len(channels), size=events)),
        },
    }
    for name, columns in tables.items():
        (pyarrow.csv.write_csv if form == "csv" else pq.write_table)(pa.table(columns), folder / f"{name}.{form}")


def prepared_rows(folder: Path) -> float:
    data, labels = {"entity": ["customer_id"], "horizon": "30d"}, {"events": "orders", "outcome": "none"}
    # The same cut-offs at both sizes, so that the rows grow as the events do.
    settings = settings_for_fit(None, data, {"labels": labels | {"at": ["2024-09-01", "2024-11-01"]}}, "the benchmark")
    database = database_of(settings, folder, Path())
    return float(len(prepare(labels_from_events(database, settings), settings, database=database)[1]))


def job(folder: Path) -> Callable[[], float]:
    with tempfile.TemporaryDirectory() as small:  # loads numba
        write_shop(Path(small), 20_000, "parquet")
        prepared_rows(Path(small))
    return lambda: prepared_rows(folder)


def main() -> None:
    largest = next((int(word) for word in sys.argv[1:] if word.isdigit()), 20_000_000)
    rows, first = [["events", "entities", "seconds", "peak MB", "time ÷ that of a tenth"]], None
    for events in (largest // 10, largest):
        with tempfile.TemporaryDirectory() as name:
            (folder := Path(name, "shop")).mkdir()
            write_shop(folder, events, "csv" if "csv" in sys.argv else "parquet")
            if "fit" in sys.argv:
                command = [sys.executable, "-m", "catleaf", "fit", "--related", folder, *FLAGS, "-o", f"{name}/model"]
                seconds, megabytes = seconds_and_megabytes(command)
            else:
                seconds, megabytes = (cost := cost_of(job, folder)).seconds, cost.megabytes
        growth, first = f"{seconds / first:.1f}" if first else "", seconds
        rows.append([f"{events:,}", f"{events // EVENTS_EACH:,}", f"{seconds:.1f}", f"{megabytes:,.0f}", growth])
    print(markdown_table(rows))


if __name__ == "__main__":
    main()
