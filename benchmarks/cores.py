"""What a second thread gives a default `catleaf fit`, beside what it gives xgboost alone. Run it on an idle machine.

python -m benchmarks.cores [TABLE ...]    # of 10000 and flights
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import xgboost

from benchmarks.tables import adult, flights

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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        speed_ups(sys.argv[1:], Path(folder))
