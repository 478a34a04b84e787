"""What scoring, starting and auditing cost: python -m benchmarks.costs (Linux)"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks import tables
from catleaf.chain.fit import fit_model
from catleaf.core.params import settings_for_fit
from catleaf.encode.step import encode
from catleaf.evaluate.audit import audit
from catleaf.prepare.step import prepare
from catleaf.report.text_table import markdown_table
from catleaf.tables.frames import as_table

CATLEAF = [sys.executable, "-m", "catleaf"]
# A child's peak memory starts from its parent's, so a small process in between does the measuring.
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def write_clicks(path: Path, rows: int) -> None:
    random, step = np.random.RandomState(rows), min(rows, 500_000)
    with path.open("wb") as file:
        for start in range(0, rows, step):
            user, site, hour = (
                random.zipf(1.2, step) % 100_000,
                random.randint(500, size=step),
                random.randint(24, size=step),
            )
            part = pd.DataFrame({"id": np.arange(start, start + step), "user": user, "site": site, "hour": hour})
            part = part.assign(
                user="u" + part.user.astype(str),
                site="s" + part.site.astype(str),
                price=random.gamma(2, 20, step).round(2),
                click=(np.sin(user) + np.sin(site) + hour / 12 + random.logistic(size=step) > 3).astype(int),
            )
            pa.csv.write_csv(pa.table(part), file, pa.csv.WriteOptions(include_header=not start))


def seconds_and_megabytes(command: list[str | os.PathLike[str]]) -> tuple[float, float]:
    started = time.perf_counter()
    peak = subprocess.run([sys.executable, "-c", PEAK, *command], check=True, stdout=subprocess.PIPE).stdout
    return time.perf_counter() - started, int(peak) / 1024


def scoring(folder: Path) -> list[list[str]]:
    known, new, model = folder / "train.csv", folder / "new.csv", folder / "model"
    write_clicks(known, 100_000)
    subprocess.run(
        [*CATLEAF, "fit", known, "--target", "click", "--id", "id", "--no-validate", "-qo", model], check=True
    )
    rows = [["rows", "catleaf predict", "pandas, reading only"]]
    for count in (1_000_000, 10_000_000):
        write_clicks(new, count)
        ours = seconds_and_megabytes([*CATLEAF, "predict", model, new, "-q"])
        peer = seconds_and_megabytes([sys.executable, "-c", "import pandas, sys; pandas.read_csv(sys.argv[1])", new])
        rows.append([f"{count:,}", *(f"{seconds:.0f} s, {megabytes:,.0f} MB" for seconds, megabytes in (ours, peer))])
    return rows


def starting() -> list[list[str]]:
    def best(command: list[str]) -> float:
        times = []
        for _ in range(7):
            started = time.perf_counter()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            times.append(time.perf_counter() - started)
        return min(times)

    return [
        ["catleaf --help", "Python alone"],
        [f"{best(command):.3f} s" for command in ([*CATLEAF, "--help"], [sys.executable, "-c", ""])],
    ]


def auditing() -> list[list[str]]:
    rows = [["table", "method", "findings", "audit ÷ (prepare, encode and train)"]]
    for name in ("adult", "titanic", "amazon", "flights"):
        table = tables.load(name)
        for method in ("leaf", "auto"):
            settings = settings_for_fit(None, {"target": "y"}, {"encode": {"method": method}}, "the benchmark")
            started = time.perf_counter()
            preparation, training, held = prepare(as_table(table.X.assign(y=table.y)), settings, split=True)
            encoding = encode(training, settings)
            fit_model(preparation, training, encoding, settings)
            fitted = time.perf_counter()
            findings = audit(preparation, training, encoding, held, settings)
            rows.append(
                [name, method, str(len(findings)), f"{(time.perf_counter() - fitted) / (fitted - started):.1%}"]
            )
    return rows


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(*map(markdown_table, (scoring(Path(scratch)), starting(), auditing())), sep="\n\n")
