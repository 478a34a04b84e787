"""Generated click logs. A user's and a site's tastes are the same in every table."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

PART_ROWS = 500_000


def named(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")


def clicks(rows: int, first_id: int = 0, users: int = 1_000_000, log_odds: float = -3.0) -> pa.Table:
    """A few users are in very many rows. About 1% of the rows are clicks at `log_odds` -5.6."""
    random = np.random.RandomState(first_id)
    user = (users * random.rand(rows) ** 3).astype(int)
    site, device, hour, slot = (random.randint(levels, size=rows) for levels in (500, 4, 24, 8))
    price = random.gamma(2, 20, rows).round(2)
    score = np.sin(user) + np.sin(site) + (device == 0) * (hour > 17) + hour / 24 - slot / 4 + np.log1p(price) / 5
    return pa.table(
        {
            "id": np.arange(first_id, first_id + rows),
            "user": named("u", user),
            "site": named("s", site),
            "device": pa.array(["phone", "tablet", "desktop", "tv"]).take(device),
            "hour": hour,
            "slot": slot,
            "price": price,
            "click": (log_odds + score + random.logistic(size=rows) > 0).astype(np.int8),
        }
    )


def write_csv(path: Path, rows: int, first_id: int = 0, users: int = 1_000_000) -> None:
    with path.open("wb") as file:
        for start in range(0, rows, PART_ROWS):
            part = clicks(min(PART_ROWS, rows - start), first_id + start, users)
            pa.csv.write_csv(part, file, pa.csv.WriteOptions(include_header=not start, quoting_style="none"))


def write_folder(folder: Path, rows: int) -> None:
    folder.mkdir(parents=True)
    for start in range(0, rows, PART_ROWS):
        pa.parquet.write_table(clicks(min(PART_ROWS, rows - start), start), folder / f"{start:09d}.parquet")
