"""What scoring, starting and auditing cost: python -m benchmarks.costs (Linux)"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import clicks, tables
from benchmarks.measure import seconds_and_megabytes
from catleaf.core.settings.params import settings_for_fit
from catleaf.evaluate.audit.checks import audit
from catleaf.evaluate.report.text_table import markdown_table
from catleaf.features.encoding import encode
from catleaf.model.fit import fit_model
from catleaf.model.prepare import prepare
from catleaf.tables.frames import as_table

CATLEAF = [sys.executable, "-m", "catleaf"]


def scoring(folder: Path) -> list[list[str]]:
    known, new, model = folder / "train.csv", folder / "new.csv", folder / "model"
    clicks.write_csv(known, 100_000, users=100_000)
    subprocess.run(
        [*CATLEAF, "fit", known, "--target", "click", "--id", "id", "--no-validate", "-qo", model], check=True
    )
    rows = [["rows", "catleaf predict", "pandas, reading only"]]
    for count in (1_000_000, 10_000_000):
        clicks.write_csv(new, count, first_id=100_000, users=100_000)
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
            settings = settings_for_fit(
                None, {"target": "y"}, {"encode": {"method": method}, "split": {"by": "random"}}, "the benchmark"
            )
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
