"""Ten times the rows, or the columns, for each costly step: python -m benchmarks.tenfold [JOB ...] (Linux)"""

import sys
import tempfile
from functools import cache
from pathlib import Path

from benchmarks import speed_jobs as jobs
from benchmarks.measure import cost_of
from benchmarks.speed import optimum_and_tolerance
from catleaf.evaluate.report.text_table import markdown_table

MOST_GROWTH = 13


def main(asked: list[str]) -> None:
    rows, over = [["job", "CPU time", "at ten times the size", "time ×", "added memory ×"]], []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        near = cache(lambda: optimum_and_tolerance(folder)[1])
        known = {
            "rough_weights": lambda scale: cost_of(jobs.our_weights, folder, scale, near()),
            "weights": lambda scale: cost_of(jobs.our_weights, folder, scale, 1e-6),
            "penalty": lambda scale: cost_of(jobs.our_penalty, folder, scale),
            "statistics": lambda scale: cost_of(jobs.target_statistics, "catleaf", scale),
            "auto_rows": lambda scale: cost_of(jobs.automatic_model, 20_000 * scale, 20),
            "auto_columns": lambda scale: cost_of(jobs.automatic_model, 20_000, 20 * scale),
        }
        if not asked or {"rough_weights", "weights", "penalty"} & set(asked):
            jobs.fit_flights(folder)
        for name in asked or known:
            small, large = map(known[name], (1, 10))
            growth = large.cpu / small.cpu
            over += [name] * (growth > MOST_GROWTH)
            rows.append(
                [name, *(f"{figure:.3g}" for figure in (small.cpu, large.cpu, growth, large.added / small.added))]
            )
            print(*rows[-1], sep=" | ", file=sys.stderr)
    print(markdown_table(rows))
    if over:
        sys.exit(f"Over {MOST_GROWTH} times the time: {', '.join(over)}")


if __name__ == "__main__":
    main(sys.argv[1:])
