"""What a second thread gives a default `catleaf fit`, beside what it gives xgboost alone. Run it on an idle machine.

python -m benchmarks.cores [TABLE ...]    # of 10000 and flights
python -m benchmarks.cores minutes [ROWS ...]    # `--minutes 1` on generated tables, up to a minute each
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import xgboost
from pyarrow import csv

from benchmarks.tables import adult, flights
from catleaf.model.fitted import Model

THREADS = (1, 2)


def tables() -> dict[str, pd.DataFrame]:
    small, large = adult(), flights()
    return {"10000": small.X.assign(y=small.y)[:10_000], "flights": large.X.assign(y=large.y)}


def catleaf_fit(path: Path, *flags: str, threads: int | None = None) -> tuple[float, str]:
    """The seconds of the whole command, and what it printed."""
    command = [sys.executable, "-m", "catleaf", "fit", path, "--target", "y", "-o", path.with_suffix(".catleaf")]
    limit = {"OMP_NUM_THREADS": str(threads)} if threads else {}
    started = time.perf_counter()
    done = subprocess.run([*command, "--json", *flags], env=os.environ | limit, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - started, done.stdout


def xgboost_seconds(path: Path, threads: int) -> float:
    """The best of three fits of 200 trees, without the start of the process or the reading."""
    X = pd.read_parquet(path)
    y = X.pop("y")
    X = X.apply(lambda column: column if pd.api.types.is_numeric_dtype(column) else pd.factorize(column)[0])
    times = []
    for _ in range(3):
        started = time.perf_counter()
        xgboost.XGBClassifier(n_estimators=200, learning_rate=0.1, n_jobs=threads).fit(X, y)
        times.append(time.perf_counter() - started)
    return min(times)


def speed_ups(names: list[str], folder: Path) -> None:
    if "OMP_NUM_THREADS" in os.environ:
        sys.exit("Unset OMP_NUM_THREADS, which would hold xgboost back.")
    print("| table | catleaf, 1 and 2 threads | xgboost, 1 and 2 threads | catleaf's speed-up ÷ xgboost's | figures |")
    print("|---|---|---|---|---|")
    for name, frame in tables().items():
        if name in names or not names:
            frame.to_parquet(path := folder / "table.parquet")
            ours, printed = zip(*(catleaf_fit(path, threads=threads) for threads in THREADS), strict=True)
            theirs = [xgboost_seconds(path, threads) for threads in THREADS]
            cells = [f"{one:.3g} s and {two:.3g} s: {one / two:.2f} times" for one, two in (ours, theirs)]
            share, same = ours[0] / ours[1] * theirs[1] / theirs[0], len(set(printed)) == 1
            print(f"| {name} | {' | '.join(cells)} | {share:.0%} | {'the same' if same else 'differ'} |", flush=True)


def purchases(rows: int) -> pd.DataFrame:
    """Six categories of 5 to 50,000 values and six numbers, some of which count together."""
    random = np.random.RandomState(0)
    codes = {size: (size * random.rand(rows) ** 3).astype(int) for size in (5, 20, 100, 1000, 10_000, 50_000)}
    numbers = random.randn(rows, 6).round(3)
    score = sum(0.5 * random.randn(size)[values] for size, values in codes.items()) + numbers[:, 0] * numbers[:, 1]
    frame = pd.DataFrame(numbers, columns=list("abcdef"))
    for at, (size, values) in enumerate(codes.items()):
        frame[f"kind{at}"] = pd.Categorical.from_codes(values, [f"k{code}" for code in range(size)])
    return frame.assign(y=(score + numbers[:, 2] + random.logistic(size=rows) > 1.5).astype(int))


def within_a_minute(sizes: list[int], folder: Path) -> None:
    print("| rows | seconds | rows learnt | effort | validated AUC |\n|---|---|---|---|---|")
    for rows in sizes or (1000, 100_000, 5_000_000):
        csv.write_csv(pa.Table.from_pandas(purchases(rows)), path := folder / "table.csv")
        seconds, printed = catleaf_fit(path, "--minutes", "1")
        chosen, auc = Model.load(path.with_suffix(".catleaf")).settings, json.loads(printed)["auc"]
        learnt = chosen.prepare.max_rows or rows
        print(f"| {rows:,} | {seconds:.0f} | {learnt:,} | {chosen.auto.effort} | {auc:.4f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        if sys.argv[1:2] == ["minutes"]:
            within_a_minute(list(map(int, sys.argv[2:])), Path(folder))
        else:
            speed_ups(sys.argv[1:], Path(folder))
