"""The prepare step over pieces. It gives the codes, groups and split that the local engine gives."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from catleaf.core.console import log
from catleaf.core.errors import CatleafError, listing, plural, quote, warn
from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Dataset, Settings
from catleaf.leaks.copies import told
from catleaf.leaks.finding import Finding
from catleaf.leaks.screening import column_findings, without_leaks
from catleaf.model.preparation import Preparation, columns_in_use, read_labels
from catleaf.model.prepare import describe_split, id_ranks, report_ignored
from catleaf.pipeline.dask.dictionaries import Tallies, merged_histograms
from catleaf.pipeline.dask.history import Values, of_test_file, of_training_table
from catleaf.pipeline.dask.linking import link
from catleaf.pipeline.dask.partitions import bare_examples, part_name, sample_share, sampled, spans
from catleaf.pipeline.dask.pieces import Piece, RawTable, cut_table
from catleaf.pipeline.dask.reading import PieceReader, Slot
from catleaf.pipeline.dask.related import planned, with_related
from catleaf.pipeline.dask.session import Cluster, Future, connect
from catleaf.pipeline.dask.shares import Share
from catleaf.pipeline.dask.sides import ADDED, HELD_OUT, TRAINING, Placement, place
from catleaf.pipeline.dask.types import fit_labels, fit_schema, screened
from catleaf.pipeline.dask.validation import require_known_outcomes, split_on_dask
from catleaf.pipeline.local.prepare import options_of
from catleaf.prepare.groups import Groups
from catleaf.prepare.preparer import Preparer, tally
from catleaf.prepare.roles import hints_of, resolve_roles, text_candidates
from catleaf.prepare.rows import Examples, Rows
from catleaf.prepare.seen import Seen
from catleaf.prepare.store import read_examples, write_examples
from catleaf.prepare.texts import kind_of
from catleaf.tables.frames import joined
from catleaf.tables.table import as_mask, in_one_piece
from catleaf.tables.text import is_text
from catleaf.tables.types.schema import Columns
from catleaf.tasks import Mean, Target, Task
from catleaf.tasks.inference import task_of
from catleaf.validation.choice import report_validation

# Some sampled rows, and their IDs as a table of one column or none.
Sample = tuple[Examples, pa.Table]


def prepare(files: dict[str, Path], settings: Settings) -> Preparation:
    """Prepare the pieces. A sample of the training rows decides which columns are left out as leaks."""
    preparation, findings = without_leaks(
        lambda settings, _: _prepare(files, settings),
        lambda prepared: column_findings(read_examples(workspace.TRAINING_SAMPLE), prepared.data, settings),
        settings,
    )
    return replace(preparation, findings=told(preparation.findings) + findings)


def _prepare(files: dict[str, Path], settings: Settings) -> Preparation:
    with connect(settings) as cluster, cluster.building(workspace.PREPARED) as folder:
        hints, size = hints_of(settings.data), settings.engine.partition_rows
        tables = {
            role: cut_table(cluster, path, options_of(path, settings), hints, folder.parent / role, size)
            for role, path in files.items()
        }
        plan, of_events = None, dict[str, Values]()
        if settings.tables:
            first = Share.first(cluster, settings, folder.parent, tables["train"])
            plan = planned(cluster, first, tables["train"], settings)
            settings = settings.model_copy(update={"datasets": {settings.dataset: plan.data}})
            for role in tables.keys() - {"score"}:
                scratch = folder.parent / f"{role}-related"
                tables[role], of_events[role] = with_related(cluster, first, tables[role], plan.related, scratch)
        joined_columns, made_labels = plan.related.columns if plan else [], bool(plan and plan.related.labels)
        train, test = tables["train"], tables.get("test")
        data = resolve_roles(settings.data, train.head)
        labels = screened(cluster, train, fit_labels(cluster, train, data), data, settings.audit)
        candidates, needed, _ = columns_in_use(data, train.head.names)
        schema = fit_schema(cluster, train, needed, data, labels)
        slots, outcomes = _slots(cluster, train, labels)
        (task, mean), rows = cluster.call(_task, outcomes, labels, None), slots[-1].span.stop
        validation = cluster.call(split_on_dask, train.pieces[:2], schema, labels, task, data, settings)
        reading = PieceReader(data, labels, schema, by := validation.by, task)
        log.info("%s", labels.describe(mean, rows))

        everything = [piece for table in tables.values() for piece in table.pieces]
        groups = link(cluster, everything, reading.schema, data, settings.prepare) if data.groups else None
        searched = slots if sample_share(rows, len(candidates)) == 1 else []
        marked = cluster.map(_outcomes, slots, reading, groups) if by == "time" or searched or not test else []
        if by == "time" and not made_labels and "delay" not in settings.audit.allow:
            cluster.call(require_known_outcomes, marked, data)
        columns = cluster.map(_columns, searched, reading, [name for name in candidates if name not in joined_columns])
        placed = cluster.submit(place, marked, columns, settings, not test) if searched or not test else None
        del marked, columns
        tallies = cluster.merge(merged_histograms, cluster.map(_tallies, slots, reading, candidates, placed))
        fitted = cluster.submit(_fitted, tallies, reading, groups, train.head.names, settings.prepare.factorize)
        (preparer,) = cluster.gather([fitted])
        if preparer.groups is not None:
            log.info("%s", preparer.groups.summary)
        cluster.call(_warn_of_text, tallies, data)
        report_ignored(preparer, train.head.origin.name)

        test_slots = _slots(cluster, test, labels)[0] if test else slots
        training_rows, test_rows, findings = cluster.call(_summary, placed) if placed else (rows, 0, [])
        test_rows = test_slots[-1].span.stop if test else test_rows
        history = None
        past: list[Values | None] = [None, None]
        if data.label_delay and not made_labels:
            own = replace(reading, data=data.model_copy(update={"drop": [*data.drop, *joined_columns]}))
            history, values = of_training_table(cluster, slots, own, train.head.names, folder.parent / "history")
            past = [values, cluster.call(of_test_file, test_slots, reading, history, values.folder) if test else values]
        reading = replace(reading, task=cluster.call(_task, outcomes, labels, placed)[0])
        del outcomes
        for parts, count, for_test in ((slots, training_rows, False), (test_slots, test_rows, True)):
            related = of_events.get("test" if test and for_test else "train")
            width = len(preparer.makers) + sum(len(made.features) for made in (history, related) if made)
            share = sample_share(count, width)
            placing = None if test and for_test else placed
            _write(cluster, parts, reading, fitted, placing, for_test, folder, share, rows, past[for_test], related)
        unhashed = cluster.submit(_unhashed_columns, folder / workspace.TRAINING_SAMPLE.name, joined_columns)
        records = cluster.map(_record, slots, reading, fitted, placed, unhashed)
        ((digest, seen),) = cluster.gather([cluster.merge(_merged_records, records)])
    report_validation(validation, data)
    log.info("%s, in %s", describe_split(training_rows, test_rows, by, settings), plural(len(slots), "partition"))
    return replace(
        Preparation.of(data, reading.task, labels, preparer, rows, digest, validation),
        seen=seen,
        history=history,
        findings=(plan.findings if plan else []) + findings,
        related=plan.related if plan else None,
    )


def _slots(cluster: Cluster, table: RawTable, labels: Target) -> tuple[list[Slot], list[Future]]:
    """The pieces that have labelled rows, and what `_read_target` gives for every piece."""
    outcomes = cluster.map(_read_target, table.pieces, labels)
    counts = np.array(cluster.gather(cluster.map(_count, outcomes)), int).reshape(-1, 2)
    if not counts[:, 1].any():
        raise CatleafError(f"{table.head.origin.name} has no labelled rows. Fill in {quote(labels.target)}.")
    firsts = [span.start for span in spans(counts[:, 0].tolist())]
    slots = map(Slot, table.pieces, range(len(counts)), firsts, spans(counts[:, 1].tolist()))
    return [slot for slot in slots if slot.span.stop > slot.span.start], outcomes


def _read_target(piece: Piece, labels: Target) -> tuple[int, np.ndarray]:
    """The number of rows, and the outcomes of those that have one."""
    return len(table := piece.read()), read_labels(labels, table)[0]


def _count(read: tuple[int, np.ndarray]) -> tuple[int, int]:
    return read[0], len(read[1])


def _task(outcomes: list[tuple[int, np.ndarray]], labels: Target, placed: Placement | None) -> tuple[Task, Mean]:
    """Make the task and the mean outcome, from the training rows once some are held out."""
    y = np.concatenate([part for _, part in outcomes])
    y = y if placed is None else y[placed.sides == TRAINING]
    return (task := task_of(labels, y)), task.mean(y)


def _outcomes(slot: Slot, reading: PieceReader, groups: Groups | None) -> Examples:
    table, y, _ = reading.labelled(slot.piece)
    group = groups.assign(reading.columns(table, groups.columns)) if groups is not None else None
    marks = Rows([], [], group, time=reading.times(table), entities=reading.entities(table), delay=reading.delay)
    return bare_examples(y, marks, reading.by, reading.task)


def _columns(slot: Slot, reading: PieceReader, names: list[str]) -> Columns:
    columns = reading.columns(reading.labelled(slot.piece)[0], names)
    return {name: columns[name] for name in names}


def _summary(placed: Placement) -> tuple[int, int, list[Finding]]:
    """The numbers of training rows and of held-out rows, and what was found of copies."""
    return int((placed.sides == TRAINING).sum()), int((placed.sides == HELD_OUT).sum()), placed.findings


def _tallies(slot: Slot, reading: PieceReader, names: list[str], placed: Placement | None) -> Tallies:
    return {
        name: tally(values if placed is None else values.filter(placed.sides[slot.span] == TRAINING))
        for name, values in _columns(slot, reading, names).items()
    }


def _fitted(
    tallies: Tallies, reading: PieceReader, groups: Groups | None, names: list[str], factorize: str
) -> Preparer:
    values, repeats = ({name: pair[at] for name, pair in tallies.items()} for at in (0, 1))
    derived = columns_in_use(reading.data, names)[2]
    return Preparer.fit(
        reading.schema, derived, values, groups, factorize, repeats, reading.data.time if reading.by == "time" else None
    )


def _warn_of_text(tallies: Tallies, data: Dataset) -> None:
    unread = []
    for name in text_candidates(data, list(tallies)):
        levels, rows = tallies[name]
        found = is_text(levels) and kind_of(levels.drop_null(), rows[as_mask(levels.is_valid())])
        unread += [name] if found and found[0] == "text" else []
    if unread:
        warn(
            f"The Dask engine does not read the words of the free text in {listing(unread)}. To use them, set "
            "engine.kind to local and list it under the data set's text. Otherwise list it under drop or categorical."
        )


def _unhashed_columns(sample: Path, joined_columns: list[str]) -> list[str]:
    """Those that number the rows, and those that rows take from their parents."""
    return [*read_examples(sample).rows.id_ranks, *joined_columns]


def _record(
    slot: Slot, reading: PieceReader, preparer: Preparer, placed: Placement | None, unhashed: list[str]
) -> tuple[int, Seen]:
    """The digest of all its rows, and the sketch of those to train on."""
    table, y, _ = reading.labelled(slot.piece)
    columns = preparer.schema.convert(table)
    kept = np.ones(len(y), bool) if placed is None else np.isin(placed.sides[slot.span], [TRAINING, ADDED])
    hashed = {name: columns[name].filter(kept) for name in preparer.schema.names if name not in unhashed}
    ids = table.column(reading.data.id).filter(kept) if reading.data.id else None
    return preparer.digest(columns, y), Seen.of(list(hashed), hashed, y[kept], ids)


def _merged_records(records: list[tuple[int, Seen]]) -> tuple[int, Seen]:
    digests, sketches = zip(*records, strict=True)
    return sum(digests) % 2**64, sum(sketches[1:], sketches[0])


def _write(
    cluster: Cluster,
    slots: list[Slot],
    reading: PieceReader,
    fitted: Future,
    placed: Future | None,
    for_test: bool,
    folder: Path,
    share: float,
    among: int,
    past: Values | None,
    related: Values | None,
) -> None:
    rows, sample = (
        (workspace.TEST_ROWS, workspace.TEST_SAMPLE)
        if for_test
        else (workspace.TRAINING_ROWS, workspace.TRAINING_SAMPLE)
    )
    samples = cluster.map(
        _write_part, slots, reading, fitted, placed, for_test, folder / rows.name, share, past, related
    )
    cluster.call(_write_sample, samples, reading.data, among, folder / sample.name)


def _write_part(
    slot: Slot,
    reading: PieceReader,
    preparer: Preparer,
    placed: Placement | None,
    for_test: bool,
    folder: Path,
    share: float,
    past: Values | None,
    related: Values | None,
) -> Sample:
    table, y, places = reading.labelled(slot.piece)
    kept = np.arange(len(y)) if placed is None else np.flatnonzero(placed.sides[slot.span] == for_test)
    table, y, places = table.take(kept), y[kept], places[kept]
    from_test_file = for_test and placed is None
    rows = preparer.transform(table) if from_test_file else preparer.rows(preparer.columns(table))
    rows.time = None if from_test_file else reading.times(table)
    rows.entities = None if from_test_file else reading.entities(table)
    for name, values in placed.marks.items() if placed else ():
        setattr(rows, name, values[slot.span][kept])
    if past:
        rows.history, rows.history_features, rows.delay = past.read(slot.span)[kept], past.features, reading.delay
    if related:
        rows = replace(rows, delay=reading.delay).with_past(related.at(table.records), related.features)
    by = "random" if from_test_file else reading.by
    examples = Examples(rows, y, np.ones(len(y)), places + slot.first_row, by, reading.task)
    if len(examples):
        write_examples(examples, folder / part_name(slot.number))
    chosen = sampled(examples.records, share)
    ids = table.cells.select([reading.data.id] if reading.data.id and not for_test else [])
    return examples.take(chosen), ids.take(chosen)


def _write_sample(samples: list[Sample], data: Dataset, among: int, path: Path) -> None:
    examples, ids = Examples.joined([rows for rows, _ in samples]), joined([ids for _, ids in samples])
    examples.rows.id_ranks = id_ranks(data, examples.rows, in_one_piece(ids[0]) if ids.num_columns else None, among)
    write_examples(examples, path)
