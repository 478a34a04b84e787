"""Scoring a file in batches, so that memory does not grow with it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from catleaf.core.errors import CatleafError, quote, warn
from catleaf.core.settings.sections import OnDrift, Predict, ReadOptions
from catleaf.inference.monitoring import NO_PROFILE, monitor_for, monitor_of, raise_or_warn, typed_columns
from catleaf.inference.predictor import Compiled
from catleaf.model.drift.findings import Drift
from catleaf.model.drift.monitor import Monitor
from catleaf.model.fitted import Model, ids_of
from catleaf.tables.read import FilePath, load_table, read_batches
from catleaf.tables.sources.related import Places, tables_at
from catleaf.tables.table import Hints, Table, column_names
from catleaf.tables.write import table_writer
from catleaf.tasks.labels import Labels
from catleaf.temporal.related.scoring import active_table, faults_of


def options_for(model: Model, given: ReadOptions) -> ReadOptions:
    """The options that still hold for a later file, under those that the user gives now."""
    kept = model.preparation.data.read.model_dump(include={"names", "encoding", "missing", "short_rows"})
    return ReadOptions(**kept | given.model_dump(exclude_defaults=True))


def hints_for(model: Model) -> Hints:
    read = model.preparation.data.read
    return Hints(model.columns, model.preparation.labels.target, read.sheet, read.delimiter)


def table_for(model: Model, source: FilePath | None, options: ReadOptions, name: str | None = None) -> Table:
    """Load a whole table as the model's training file was read. With no source, it has the active entities."""
    if source is None:
        assert model.preparation.related
        return model.preparation.related.joined(active_table(model.preparation.related))
    return model.joined(load_table(source, options_for(model, options), hints_for(model), name))


def with_related(model: Model, places: Places | None, options: ReadOptions, at: str | None = None) -> Model:
    """The model with its related tables, if any are given."""
    if not places:
        if at is not None:
            raise CatleafError("--at says as of when related tables are read. Give those with --related.")
        return model
    return model.given(tables_at(places, options_for(model, options)), at)


def informed_model(
    path: FilePath, log: FilePath | None, options: ReadOptions, places: Places | None = None, at: str | None = None
) -> Model:
    """Load a model, with the events since its last and with its related tables."""
    model = with_related(Model.load(path), places, options, at)
    return model if log is None else model.told(table_for(model, log, options))


def new_tables(model: Model, source: FilePath | None, options: ReadOptions, name: str | None = None) -> Iterator[Table]:
    """Read a file in batches. Rows with a history need one another, in whatever order they come, so they are one."""
    if model.preparation.history or source is None:
        return iter([table_for(model, source, options, name)])
    return map(model.joined, read_batches(source, options_for(model, options), hints_for(model), name))


def new_batches(
    model: Model, source: FilePath | None, options: ReadOptions, name: str | None = None
) -> Iterator[tuple[Table, dict[str, pa.Array]]]:
    for number, table in enumerate(new_tables(model, source, options, name)):
        yield table, identifiers(model, table, first=not number)


def identifiers(model: Model, table: Table, first: bool) -> dict[str, pa.Array]:
    """The columns that identify a batch's rows: the ID, or the entity and the time, or else the row's number."""
    wanted, ids, related = model.preparation.data.id, ids_of(model, table), model.preparation.related
    if ids is None and related and related.entity:
        names = [*related.entity, *filter(None, [related.rows.time])]
        return {name: table.column(table.find(name, "a key of the rows")) for name in names}
    if wanted and ids is None and first:
        warn(f"{table.origin.name} has no ID column {quote(wanted)}, so rows are numbered from 1.")
    # A blank row is not scored but keeps its number, so that the numbers join back to the file.
    return {wanted: ids} if wanted and ids is not None else {"row": pa.array(table.records + 1)}


def scored_batches(
    model: Model,
    source: FilePath | None,
    options: ReadOptions,
    name: str | None = None,
    keep: Sequence[str] = (),
    coverage: float | None = None,
    on_drift: OnDrift = "warn",
) -> Iterator[pa.Table]:
    """Score a file, in its order. The columns to `keep` follow the ID. Drift is known only after the last batch."""
    monitor, compiled = monitor_for(model, on_drift), Compiled(model)
    if model.preparation.related and on_drift in ("auto", "fail") and (faults := faults_of(model.preparation.related)):
        head = "The related tables seem to have wrong values, so no predictions are written."
        raise CatleafError("\n  ".join([f"{head} To score anyway, set on_drift (--on-drift) to warn.", *faults]))
    for table, ids in new_batches(model, source, options, name):
        yield predicted(model, table, ids | _kept(table, keep, ids), coverage, monitor, on_drift, compiled)
    if monitor:
        raise_or_warn(monitor.drift(), table.origin.name, on_drift)


def drift_of(model: Model, tables: Iterable[Table]) -> Drift:
    """Compare tables with the model's training rows, in detail."""
    if (monitor := monitor_of(model)) is None:
        raise CatleafError(f"{NO_PROFILE}.")
    compiled = Compiled(model)
    for table in tables:
        predicted(model, table, {}, monitor=monitor, compiled=compiled)
    return monitor.drift(detail=True)


def _kept(table: Table, keep: Sequence[str], ids: dict[str, pa.Array]) -> dict[str, pa.Array]:
    """The columns to keep, with their cells as the file has them."""
    kept = {name: table.column(name) for name in (table.find(asked, "--keep") for asked in column_names(keep, table))}
    if nested := [name for name, cells in kept.items() if pa.types.is_nested(cells.type)]:
        raise CatleafError(f"{table.origin.name}: {quote(nested[0])} holds lists or records. Leave it out of --keep.")
    others = {name: cells for name, cells in kept.items() if not any(cells is id_cells for id_cells in ids.values())}
    # The file's own column named `row` must not take the place of the rows' numbers.
    return {f"{name}_" if name in ids else name: cells for name, cells in others.items()}


def predicted(
    model: Model,
    table: Table,
    ids: dict[str, pa.Array],
    coverage: float | None = None,
    monitor: Monitor | None = None,
    on_drift: OnDrift = "warn",
    compiled: Compiled | None = None,
    related_values: np.ndarray | None = None,
) -> pa.Table:
    """Score one table. With a `coverage`, the ends of a number's prediction interval follow the answer.

    `related_values` are the features from related tables, if they have been made elsewhere.
    """
    preparation, labels, columns = model.preparation, model.preparation.labels, typed_columns(model, table)
    # `transform` warns of unseen categories, which is the monitor's job if there is one.
    quietly = monitor or on_drift == "ignore"
    rows = preparation.preparer.rows(columns) if quietly else preparation.preparer.transform(table, columns)
    if related_values is None or (related := preparation.related) is None:
        rows = preparation.with_history(rows, table)
    else:
        rows = replace(preparation, related=None).with_history(rows, table).with_past(related_values, related.features)
    predictions = compiled.if_worthwhile(rows) if compiled else model.predictions(rows)
    if monitor:
        monitor.add(columns, predictions, table.records)
    answers = [
        (name, pa.array(values, pa.string() if values.dtype == object else None))
        for name, values in model.task.answers(labels, predictions, model.threshold)
    ]
    if coverage is not None:
        answers += zip(
            [f"{labels.target}_low", f"{labels.target}_high"], model.intervals(rows, coverage).T, strict=True
        )
    return named_table([*ids.items(), *answers])


def meaning(model: Model) -> str:
    """What the answers mean, in words."""
    if isinstance(labels := model.preparation.labels, Labels):
        return f"the probability is of {quote(labels.positive)}, which is predicted above {model.threshold:g}"
    if model.task.name == "regression":
        return f"{quote(labels.target)} is the expected value"
    return f"{quote(labels.target)} is the likeliest of {model.task.width} classes"


def write_predictions(model: Model, batches: Iterable[pa.Table], folder: Path, asked: Predict) -> int:
    """Write the pipeline's two files, with every column and with those that a competition wants. Count the rows."""
    rows, answers = 0, len(model.task.answers(model.preparation.labels, np.array([model.base_rate]), model.threshold))
    with table_writer(folder / "predictions.csv") as write, table_writer(folder / "submission.csv") as submit:
        for batch in batches:
            write(batch)
            ids = batch.num_columns - answers
            answer = batch.select([*range(ids), batch.num_columns - 1])
            submit(answer if asked.submission == "answer" else _probabilities(batch, ids))
            rows += len(batch)
    return rows


def _probabilities(batch: pa.Table, ids: int) -> pa.Table:
    """The `ids` first columns, and the probability under the target's name or, of several, under each class's own."""
    *names, target = batch.column_names[ids:]
    if not names:
        raise CatleafError(f"{quote(target)} is a number, which has no probability. Set predict.submission to answer.")
    names = [name.removeprefix("probability_") for name in names] if len(names) > 1 else [target]
    return named_table(list(zip([*batch.column_names[:ids], *names], batch.columns[:-1], strict=True)))


def named_table(columns: list[tuple[str, Any]]) -> pa.Table:
    return pa.table([values for _, values in columns], distinct_names([name for name, _ in columns]))


def distinct_names(names: list[str]) -> list[str]:
    """Make names distinct. Where a user's column has one of ours, the earlier of the two gets an underscore."""
    if len(set(names)) == len(names):
        return names
    names = list(names)
    for at in reversed(range(len(names))):
        while names[at] in names[at + 1 :]:
            names[at] += "_"
    return names
