"""Planted drift, false alarms, later rows and the check's cost: python -m benchmarks.drift [PART ...]

The models are fitted at effort 1 on the arena's training rows, and are kept in benchmarks/results/models/.
"""

import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import catleaf
from benchmarks.arena import saved_model
from benchmarks.arena_tables import cpu_seconds, index, load
from catleaf.cli.main import main as command
from catleaf.evaluate.report.text_table import markdown_table
from catleaf.inference.monitoring import monitor_of, typed_columns
from catleaf.model.drift.findings import Drift
from catleaf.model.drift.monitor import Monitor
from catleaf.model.fitted import Model
from catleaf.tables.frames import as_table

BATCH, MANY_ROWS = 500, 200_000
Plant = Callable[[pd.Series], pd.Series]


def some(values: pd.Series, share: float) -> np.ndarray:
    return np.random.RandomState(0).rand(len(values)) < share


def exchanged(values: pd.Series) -> pd.Series:
    """The commonest category and the rarest."""
    order = values.value_counts().index
    return values.replace({order[0]: order[-1], order[-1]: order[0]})


def rounded(values: pd.Series) -> pd.Series:
    """To the power of ten above half their interquartile range."""
    return values.round(-int(np.ceil(np.log10((values.quantile(0.75) - values.quantile(0.25)) / 2))))


# What is done, to which sort of column, and the kinds of finding that describe it.
PLANTS: dict[str, tuple[str, Plant, set[str]]] = {
    "a unit a hundred times as large": ("number", lambda x: x / 100, {"scale"}),
    "miles to kilometres": ("number", lambda x: x * 1.609, {"scale"}),
    "another unit in the last quarter": (
        "number",
        lambda x: x.where(np.arange(len(x)) < 0.75 * len(x), x * 1000),
        {"scale"},
    ),
    "the sign flipped": ("number", lambda x: -x, {"sign"}),
    "one standard deviation higher": ("number", lambda x: x + x.std(), {"shift"}),
    "rounded coarsely": ("number", rounded, {"rounded"}),
    "clipped at the upper quartile": ("number", lambda x: x.clip(upper=x.quantile(0.75)), {"clipped"}),
    "-999 in a tenth of the rows": ("number", lambda x: x.mask(some(x, 0.1), -999), {"sentinel"}),
    "a number gone constant": ("number", lambda x: x * 0 + x.median(), {"constant"}),
    "a number gone missing": ("number", lambda x: x * np.nan, {"missing"}),
    "a category missing in a third": ("category", lambda x: x.mask(some(x, 1 / 3)), {"missing"}),
    "a category gone constant": ("category", lambda x: x.mask(x.notna(), x.mode()[0]), {"constant"}),
    "unseen categories in a third": ("category", lambda x: x.mask(some(x, 1 / 3), "new " + x), {"unseen"}),
    "another case": ("category", lambda x: x.str.swapcase(), {"spelling"}),
    "two categories exchanged": ("category", exchanged, {"recoded"}),
    "a text cut to a third": ("text", lambda x: x.str[: int(x.str.len().median() / 3)], {"length"}),
    "a text in other words": ("text", lambda x: x.str[::-1], {"words"}),
}


def arena() -> Iterator[tuple[str, Path, pd.DataFrame]]:
    """Each table's model, and its held-out rows in a random order."""
    for table in map(load, index()):
        held = table.splits[0][1]
        yield table.name, saved_model(table, effort=1), table.X.iloc[np.random.RandomState(0).permutation(held)]


def columns_to_plant_in(model, X: pd.DataFrame) -> dict[str, list[str]]:
    """By reliance. A number has over 20 values and is not mostly one, and a category has 2 to 50 with letters."""
    found = defaultdict(list)
    for column in (column for column in model.drift(X).columns if column.name in X):
        values = X[column.name].dropna()
        levels, top = values.nunique(), values.value_counts(normalize=True).max()
        if column.kind == "number" and values.dtype.kind in "if" and levels > 20 and top < 0.5:
            found["number"].append(column.name)
        elif column.kind == "category" and values.dtype.kind == "O" and 1 < levels <= 50 and top < 0.8:
            found["category"] += [column.name] * bool(values.astype(str).str.contains("[A-Za-z]").mean() > 0.9)
        elif column.kind == "text":
            found["text"].append(column.name)
    return found


def trials(model, X: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, list[str | None], set[str]]]:
    """Each plant's name, the changed rows, and the columns and kinds that should be named."""
    batch, columns = X[:BATCH], columns_to_plant_in(model, X)
    for title, (sort, plant, kinds) in PLANTS.items():
        for name in columns[sort][:1]:
            yield title, batch.assign(**{name: plant(batch[name])}), [name], kinds
    if len(pair := columns["number"][:2]) == 2:
        yield "two columns swapped", batch.rename(columns=dict([pair, pair[::-1]]))[list(X)], pair, {"swapped"}
    scores = model.predict_proba(X)[:, -1] if hasattr(model, "classes_") else model.predict(X)
    yield "only the higher half of the scores", X[scores > np.median(scores)][:BATCH], [None], {"scores"}


def planted() -> None:
    counts: dict[str, Counter] = defaultdict(Counter)
    for name, path, X in arena():
        model = catleaf.load(path)
        for title, rows, columns, kinds in trials(model, X):
            found = {finding.column: finding.kind for finding in model.drift(rows).findings}
            named, described = set(columns) <= found.keys(), all(found.get(column) in kinds for column in columns)
            blamed = None not in columns and bool(found.keys() - {*columns, None})
            counts[title].update(tables=1, named=named, described=described, blamed=blamed)
            if not described or blamed:
                print(name, title, columns, found, file=sys.stderr)
    head = [f"planted in {BATCH} rows", "tables", "named", "as that kind", "another column named"]
    counts["all"] = sum(counts.values(), Counter())
    keys = "tables", "named", "described", "blamed"
    print(markdown_table([head, *([title, *(str(count[key]) for key in keys)] for title, count in counts.items())]))


def checker(model: Model, X: pd.DataFrame) -> Callable[[np.ndarray], Drift]:
    """A function that gives the drift of some of the rows. They are scored once."""
    table = as_table(X)
    columns, predictions = typed_columns(model, table), model.predictions(model.rows(table))

    def drift_of(rows: np.ndarray) -> Drift:
        monitor = monitor_of(model)
        monitor.add({name: cells.take(rows) for name, cells in columns.items()}, predictions[rows])
        return monitor.drift()

    return drift_of


def in_batches(path: Path, X: pd.DataFrame, sizes: list[int | None]) -> Iterator[tuple[int | None, list]]:
    """The findings of every whole batch of each size."""
    drift_of = checker(catleaf.load(path)._model, X)
    for size in sizes:
        step = size or len(X)
        for start in range(0, len(X) - step + 1, step):
            yield size, drift_of(np.arange(start, start + step)).findings


def alarms() -> None:
    batches, alarmed = Counter(), Counter()
    for name, path, X in arena():
        for size, findings in in_batches(path, X, [20, BATCH, None]):
            batches[size] += 1
            alarmed[size] += bool(findings)
            for finding in findings:
                print(name, size, finding.message, file=sys.stderr)
    rows = [[str(size or "all"), f"{count:,}", str(alarmed[size])] for size, count in batches.items()]
    print(markdown_table([["held-out rows at a time", "batches", "false alarms"], *rows]))


def later() -> None:
    """Real logs do drift, so these alarms are not all false."""
    rows = [["later rows", "batches of 20 named", f"of {BATCH}", "named in all the rows"]]
    for table in (load(name) for name, entry in index().items() if entry["time"]):
        order = np.argsort(pd.to_datetime(table.X[table.time]).to_numpy(), kind="stable")
        fit, held = np.split(order, [2 * len(order) // 3])
        found = defaultdict(list)
        for size, findings in in_batches(
            saved_model(table, fit, ".earlier", effort=1), table.X.iloc[held], [20, BATCH, None]
        ):
            found[size].append(findings)
        shares = [f"{sum(map(bool, found[size]))} of {len(found[size])}" for size in (20, BATCH)]
        rows.append([table.name, *shares, ", ".join(finding.column or "the scores" for finding in found[None][0])])
    print(markdown_table(rows))


def honest_batches(X: pd.DataFrame, relied_on: list[str], time: str | None) -> Iterator[np.ndarray]:
    """The rows of single segments, of a number's ends, and of single days."""
    random = np.random.RandomState(0)
    for name in dict.fromkeys([*(name for name in relied_on if name in X), *random.permutation(list(X))[:10]]):
        levels = (sizes := X[name].value_counts()).index[sizes >= 12]
        yield from (np.flatnonzero(X[name] == level) for level in dict.fromkeys([*levels[:2], *levels[-2:]]))
        for share in (0.02, 0.1) if X[name].dtype.kind in "if" and len(sizes) > 20 else ():
            yield np.flatnonzero(X[name] <= X[name].quantile(share))
            yield np.flatnonzero(X[name] >= X[name].quantile(1 - share))
    if time:
        days = pd.to_datetime(X[time]).dt.date
        yield from (np.flatnonzero(days == day) for day in random.permutation(days.dropna().unique())[:25])


def stops() -> None:
    """How often `predict` stops by default, with models of at most 5,000 rows. A log is also cut in time."""
    batches, stopped = Counter(), Counter()
    for table in map(load, index()):
        splits = {".small": table.splits[0]}
        if table.time:
            order = np.argsort(pd.to_datetime(table.X[table.time]).to_numpy(), kind="stable")
            splits[".small_earlier"] = tuple(np.split(order, [2 * len(order) // 3]))
        for label, (fit, held) in splits.items():
            fit, held = (
                np.random.RandomState(0).permutation(rows)[:most] for rows, most in ((fit, 5000), (held, 12_000))
            )
            model, X = catleaf.load(saved_model(table, np.sort(fit), label, effort=1)), table.X.iloc[held]
            found = [("the training rows, even under fail", model.drift(table.X.iloc[np.sort(fit)]).drifted)]
            drift_of, reliance = checker(model._model, X), model._model.profile.reliance
            for rows in honest_batches(X, sorted(reliance, key=reliance.get)[-4:], table.time):
                found.append(("one honest segment or day", drift_of(rows[:1500]).broken))
            found += [(title, model.drift(rows).broken) for title, rows, _, _ in trials(model, X)]
            for title, stop in found:
                batches[title] += 1
                stopped[title] += stop
            print(table.name, label, [title for title, stop in found if stop and title not in PLANTS], file=sys.stderr)
    rows = [[title, f"{count:,}", str(stopped[title])] for title, count in batches.items()]
    print(markdown_table([["rows to score", "batches", "stopped"], *rows]))


def seconds_of_predict(model: Path, file: Path) -> tuple[float, float]:
    """CPU seconds of the command, without starting Python, and those of them that are spent on drift."""
    spent = []

    def timed(method):
        def run(*arguments):
            started = time.process_time()
            result = method(*arguments)
            spent.append(time.process_time() - started)
            return result

        return run

    with patch.object(Monitor, "add", timed(Monitor.add)), patch.object(Monitor, "drift", timed(Monitor.drift)):
        started = time.process_time()
        command(["predict", str(model), str(file), "-o", str(file.with_name("scores.csv")), "-q"])
        return time.process_time() - started, sum(spent)


def cost() -> None:
    shares = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for _, path, X in arena():
            X.to_csv(file := Path(folder, "new.csv"), index=False)
            whole, check = np.median([seconds_of_predict(path, file) for _ in range(5)], axis=0)
            started = cpu_seconds()
            subprocess.run(
                [sys.executable, "-m", "catleaf", "predict", path, file, "-q"], check=True, capture_output=True
            )
            shares["the held-out rows"].append(check / (cpu_seconds() - started))
            shares["the same, without starting Python"].append(check / whole)
            X.sample(MANY_ROWS, replace=True, random_state=0).to_csv(file, index=False)
            whole, check = seconds_of_predict(path, file)
            shares[f"{MANY_ROWS:,} rows, without starting Python"].append(check / whole)
    rows = [[title, f"{np.median(by_table):.1%}", f"{max(by_table):.1%}"] for title, by_table in shares.items()]
    print(markdown_table([["the check's share of predict", "median", "largest"], *rows]))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (planted, alarms, later, stops, cost)}
    for part in sys.argv[1:] or parts:
        parts[part]()
        print()
