"""Each fast path beside its peer, and at another size: python -m benchmarks.speed [JOB ...] (Linux)"""

import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import clicks
from benchmarks import speed_jobs as jobs
from benchmarks.measure import Cost, cost_of
from catleaf.core.settings.params import load_settings
from catleaf.evaluate.report.text_table import markdown_table
from catleaf.tables.sources.fetch import package_file
from tests.projects import Project

# What is compared, our cost, the peer's, and our cost at another scale unless benchmarks/tenfold.py has that.
Line = tuple[str, Cost, Cost, tuple[float, Cost] | None]
# Each of scikit-learn's solvers starts from too few iterations. Most have lost before they have had enough.
SOLVERS = {"saga": 6, "sag": 12, "lbfgs": 150, "newton-cg": 9, "liblinear": 10, "newton-cholesky": 1}


def optimum_and_tolerance(folder: Path) -> tuple[float, float]:
    """The leaf weights' best objective, and the loosest tolerance that brings ours within 0.1% of it."""
    optimum = cost_of(jobs.our_weights, folder, 1, 1e-10).result
    return optimum, next(
        tolerance
        for tolerance in (1e-2, 3e-3, 1e-3, 3e-4, 1e-4)
        if cost_of(jobs.our_weights, folder, 1, tolerance).result <= 1.001 * optimum
    )


def weights(folder: Path) -> Iterator[Line]:
    optimum, near = optimum_and_tolerance(folder)
    best, name = Cost(math.inf, 0, 0, None), ""
    for solver, iterations in SOLVERS.items():
        # More iterations, until the objective is near enough or the solver has lost the race.
        while (cost := cost_of(jobs.their_weights, folder, solver, iterations)).seconds < best.seconds:
            if cost.result <= 1.001 * optimum:
                assert iterations > SOLVERS[solver], f"{solver} may need fewer iterations"
                best, name = cost, f"{solver}, {iterations} iterations"
                break
            iterations = max(iterations + 1, round(iterations * 1.1))
    for tolerance, label in ((near, "within 0.1%"), (1e-6, "at our default tolerance")):
        ours = cost_of(jobs.our_weights, folder, 1, tolerance)
        gaps = f"{ours.result / optimum - 1:.3%} and {best.result / optimum - 1:.3%} over the optimum"
        yield f"leaf weights {label}; {name} ({gaps})", ours, best, None


def penalty(folder: Path) -> Iterator[Line]:
    ours = cost_of(jobs.our_penalty, folder, 1)
    yield "choosing the penalty; LogisticRegressionCV", ours, cost_of(jobs.their_penalty, folder), None


def statistics(_: Path) -> Iterator[Line]:
    ours = cost_of(jobs.target_statistics, "catleaf", 1)
    for peer in ("category_encoders", "scikit-learn"):
        yield f"target statistics; {peer}", ours, cost_of(jobs.target_statistics, peer, 1), None


def linking(_: Path) -> Iterator[Line]:
    for text in (True, False):
        ours, theirs = (cost_of(jobs.linking, side, 1, text) for side in ("catleaf", "pandas"))
        smaller = (0.1, cost_of(jobs.linking, "catleaf", 0.1, text))
        yield f"linking on {'text' if text else 'integers'}; pandas.factorize", ours, theirs, smaller


def scoring(folder: Path) -> Iterator[Line]:
    ours, theirs = (cost_of(jobs.batch_scoring, side, folder, 1) for side in ("catleaf", "xgboost"))
    yield "batch scoring; inplace_predict", ours, theirs, (10, cost_of(jobs.batch_scoring, "catleaf", folder, 10))


def row(_: Path) -> Iterator[Line]:
    ours, theirs = (cost_of(jobs.one_row, side, 100) for side in ("catleaf", "scikit-learn"))
    yield "100 raw rows, one by one; Pipeline", ours, theirs, (10, cost_of(jobs.one_row, "catleaf", 1000))


def reading(folder: Path) -> Iterator[Line]:
    large, small = folder / "large.csv", folder / "small.csv"
    clicks.write_csv(large, 25_000_000)
    clicks.write_csv(small, 2_500_000)
    ours, theirs = (cost_of(jobs.reading, side, large) for side in ("catleaf", "pyarrow"))
    smaller = (0.1, cost_of(jobs.reading, "catleaf", small))
    yield f"reading a CSV of {large.stat().st_size / 1e9:.2f} GB; pyarrow", ours, theirs, smaller


def _seconds(run, *arguments, **options) -> float:
    started = time.perf_counter()
    run(*arguments, **options)
    return time.perf_counter() - started


def pipeline(folder: Path) -> Iterator[Line]:
    adult = package_file(load_settings().datasets["adult"].train.places[0])
    script = [sys.executable, Path(__file__).with_name("classic_recipe.py"), adult]

    def cold(name: str, copies: int = 1) -> float:
        project = Project.copy_of_repository(folder / name)
        if copies > 1:
            (project.folder / "data/input/adult.csv").write_text(adult.read_text() * copies)
            source = load_settings().datasets["adult"].train
            project.edit("params.yaml", source.places[0], "adult.csv")
            project.edit("params.yaml", source.sha256, "null")
        return _seconds(project.run, "dvc", "repro")

    pairs = [(cold(f"cold{at}"), _seconds(subprocess.run, script, check=True, capture_output=True)) for at in range(5)]
    ours, theirs = (Cost(min(times), 0, 0, None) for times in zip(*pairs, strict=True))
    yield "a cold dvc repro; one plain script", ours, theirs, (10, Cost(cold("tenfold", 10), 0, 0, None))


def _shown(cost: Cost) -> str:
    return f"{cost.seconds:.3g} s" + f", {cost.megabytes:,.0f} MB" * bool(cost.megabytes)


def _growth(ours: Cost, scale: float, other: Cost) -> list[str]:
    memory = f"{other.added / ours.added:.2g}" if ours.added > 5 else "–"
    return [f"{scale:g}", f"{other.seconds / ours.seconds:.2g}", memory]


def main(asked: list[str]) -> None:
    known = {job.__name__: job for job in (weights, penalty, statistics, linking, scoring, row, reading, pipeline)}
    rows = [["job; peer", "catleaf", "peer", "peer ÷ catleaf", "scale", "time ×", "added memory ×"]]
    with tempfile.TemporaryDirectory() as scratch:
        if not asked or {"weights", "penalty", "scoring"} & set(asked):
            jobs.fit_flights(Path(scratch))
        for name in asked or known:
            for label, ours, theirs, resized in known[name](Path(scratch)):
                growth = _growth(ours, *resized) if resized else ["–"] * 3
                rows.append([label, _shown(ours), _shown(theirs), f"{theirs.seconds / ours.seconds:.3g}", *growth])
                print(*rows[-1], sep=" | ", file=sys.stderr)
    print(markdown_table(rows))


if __name__ == "__main__":
    main(sys.argv[1:])
