"""The prepare step over pieces: choose the split on a sample, merge each piece's value counts, and apply the codes."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from catleaf.core.console import log
from catleaf.core.errors import listing, plural, warn
from catleaf.core.settings import workspace
from catleaf.core.settings.sections import Settings
from catleaf.leaks.copies import told
from catleaf.leaks.screening import column_findings, without_leaks
from catleaf.model.preparation import Preparation, entities_of
from catleaf.model.prepare import describe_split, id_ranks, identifying_columns, place, report_columns, with_features
from catleaf.model.training_table import TrainingTable
from catleaf.pipeline.dask.dictionaries import Tallies, merged_histograms
from catleaf.pipeline.dask.history import Values, of_test_file, of_training_table
from catleaf.pipeline.dask.partitions import part_name, sampled
from catleaf.pipeline.dask.pieces import RawTable, cut_table, rows_of_a_sample
from catleaf.pipeline.dask.reading import PieceReader, Slot, slots_of
from catleaf.pipeline.dask.related import Plan, planned, with_related
from catleaf.pipeline.dask.sample import sample_of
from catleaf.pipeline.dask.session import Cluster, connect
from catleaf.pipeline.dask.shares import Share
from catleaf.pipeline.dask.sides import ADDED, FOR_TEST, HELD_OUT, TRAINING, UNRIPE, Cut, Listed
from catleaf.pipeline.local.prepare import options_of
from catleaf.prepare.monotone import with_monotone_constraints
from catleaf.prepare.preparer import Preparer, tally
from catleaf.prepare.roles import hints_of, text_candidates
from catleaf.prepare.rows import Examples, Rows
from catleaf.prepare.seen import Seen
from catleaf.prepare.store import read_examples, write_examples
from catleaf.prepare.texts import kind_of
from catleaf.tables.frames import joined
from catleaf.tables.table import Table, as_mask, in_one_piece
from catleaf.tables.text import is_text
from catleaf.validation.choice import report_validation
from catleaf.validation.split import are_known

# Some sampled rows, and their IDs as a table of one column or none.
Sample = tuple[Examples, pa.Table]


def prepare(files: dict[str, Path], settings: Settings) -> Preparation:
    """Prepare the pieces. A sample of the training rows decides which columns are left out as leaks."""
    preparation, findings = without_leaks(
        lambda settings, leaks: _prepare(files, settings, leaks),
        lambda prepared: column_findings(read_examples(workspace.TRAINING_SAMPLE), prepared.data, settings),
        settings,
    )
    report_validation(preparation.validation, preparation.data)
    return replace(preparation, findings=told(preparation.findings) + findings)


def _prepare(files: dict[str, Path], settings: Settings, leaks: list[str]) -> Preparation:
    with connect(settings) as cluster, cluster.building(workspace.PREPARED) as folder:
        tables, plan, of_events = _tables(cluster, files, settings, folder.parent)
        settings = settings.model_copy(update={"datasets": {settings.dataset: plan.data}}) if plan else settings
        related, test = plan.related if plan else None, tables.get("test")
        given, slots = sample_of(cluster, tables, settings)
        whole = len(given) == (rows := slots[-1].span.stop)
        # A dropped column may still serve as the time or an entity, and a blank one cannot.
        given.table = given.table.with_blank(leaks)
        placed = place(given, settings, not test, settings.audit, related, whole)
        sample, source, validation = placed.examples, placed.source, placed.validation
        ripe_until = sample.rows.time.max() if validation.unripe and sample.rows.time is not None else np.inf
        share = 0 if test else settings.split.test_size
        cut = Cut.of(sample, share, settings.split.seed + FOR_TEST, ripe_until)
        reading = cluster.share(PieceReader.of(placed, given.data))
        split = cluster.share(Listed.of(placed, given.records) if whole else cut)

        summary = cluster.merge(_Summary.merged, cluster.map(_Summary.of, slots, reading, split))
        fitted = cluster.submit(_preparer, summary, reading, settings.prepare.factorize)
        preparer, counts = cluster.gather([fitted, cluster.submit(getattr, summary, "counts")])
        if preparer.groups is not None:
            log.info("%s", preparer.groups.summary)
        report_columns(preparer, source.table.origin.name, has_more=bool(related and related.streams))
        history, past = None, None
        if placed.history_plan:
            history, past = of_training_table(
                cluster, slots, reading, placed.history_plan, ripe_until, folder.parent / "history"
            )

        width = len(preparer.makers) + sum(len(made.features) for made in (history, related) if made)
        size = rows_of_a_sample(settings.engine.partition_rows, width)
        of_sample = with_features(sample.rows, source, preparer)
        of_sample.id_ranks = id_ranks(source.data, of_sample, source.ids, rows)
        hashed = identifying_columns(preparer, of_sample, related)
        entities = cluster.submit(getattr, summary, "entities")
        writer = _Writer(folder, [size / max(1, count) for count in counts], past, of_events.get("train"))
        parts = cluster.each(writer.both_sides, slots, reading, split, fitted, entities, hashed)
        training, held_out, digests, sketches = zip(*parts, strict=True)
        _write_sample(training, writer.shares[TRAINING], source, rows, folder / workspace.TRAINING_SAMPLE.name)
        if test:
            test_slots = slots_of(cluster, test, source.labels, source.weights, tell=False)
            counts[HELD_OUT] = test_slots[-1].span.stop
            past = past and cluster.call(of_test_file, test_slots, reading, history, past.folder)
            writer = _Writer(folder, [0, size / counts[HELD_OUT]], past, of_events.get("test"))
            held_out = tuple(cluster.each(writer.test_file, test_slots, reading, fitted))
        _write_sample(held_out, writer.shares[HELD_OUT], source, rows, folder / workspace.TEST_SAMPLE.name)
    validation.unripe = int(counts[UNRIPE])
    validation.reason += f"; that was chosen on a sample of {len(given):,} rows" * bool(validation.reason and not whole)
    how = describe_split(counts[TRAINING], counts[HELD_OUT], validation.by, settings)
    log.info("%s, in %s", how, plural(len(slots), "partition"))
    return replace(
        Preparation.of(source.data, sample.task, source.labels, preparer, rows, sum(digests) % 2**64, validation),
        seen=sum(sketches[1:], sketches[0]),
        history=history,
        weights=source.weights,
        findings=(plan.findings if plan else []) + placed.findings,
        related=related,
    )


def _tables(
    cluster: Cluster, files: dict[str, Path], settings: Settings, scratch: Path
) -> tuple[dict[str, RawTable], Plan | None, dict[str, Values]]:
    """Cut each file into pieces. With related tables, also return the plan for those, and each file's features."""
    hints, size = hints_of(settings.data), settings.engine.partition_rows
    tables = {
        role: cut_table(cluster, path, options_of(path, settings), hints, scratch / role, size)
        for role, path in files.items()
    }
    if not settings.tables:
        return tables, None, {}
    first, of_events = Share.first(cluster, settings, scratch, tables["train"]), {}
    plan = planned(cluster, first, tables["train"], settings)
    for role in tables.keys() - {"score"}:
        folder = scratch / f"{role}-related"
        tables[role], of_events[role] = with_related(cluster, first, tables[role], plan.related, folder)
    return tables, plan, of_events


@dataclass
class _Summary:
    # Of the training rows: each column's value counts and, under a mixed split, the entities.
    tallies: Tallies
    entities: np.ndarray
    # The rows on each side.
    counts: np.ndarray

    @classmethod
    def of(cls, slot: Slot, reading: PieceReader, split: Cut | Listed) -> "_Summary":
        source, examples = reading.read(slot)
        training = np.flatnonzero((sides := split.sides(examples)) == TRAINING)
        tallies = {name: tally(values) for name, values in source.cells(source.candidates, training).items()}
        entities = examples.rows.entities if examples.split_by == "mixed" else None
        known = np.arange(0) if entities is None else np.unique(entities[training])
        return cls(tallies, known, np.bincount(sides, minlength=UNRIPE + 1))

    @classmethod
    def merged(cls, parts: list["_Summary"]) -> "_Summary":
        entities = np.unique(np.concatenate([part.entities for part in parts]))
        counts = np.sum([part.counts for part in parts], axis=0)
        return cls(merged_histograms([part.tallies for part in parts]), entities, counts)


def _preparer(summary: _Summary, reading: PieceReader, factorize: str) -> Preparer:
    source, data, unread = reading.source, reading.source.data, []
    values, repeats = ({name: pair[at] for name, pair in summary.tallies.items()} for at in (0, 1))
    for name in text_candidates(data, list(values)):
        levels, rows = summary.tallies[name]
        found = is_text(levels) and kind_of(levels.drop_null(), rows[as_mask(levels.is_valid())])
        unread += [name] if found and found[0] == "text" else []
    if unread:
        warn(
            f"The Dask engine does not read the words of the free text in {listing(unread)}. To use them, set "
            "engine.kind to local and list it under the data set's text. Otherwise list it under drop or categorical."
        )
    clock = data.time if reading.marked.split_by == "time" else None
    preparer = Preparer.fit(source.schema, source.derived, values, source.groups, factorize, repeats, clock)
    return with_monotone_constraints(preparer, data, source.task)


@dataclass
class _Writer:
    folder: Path
    # For each side, the share of its rows that are sampled.
    shares: list[float]
    past: Values | None
    related: Values | None

    def both_sides(
        self,
        slot: Slot,
        reading: PieceReader,
        split: Cut | Listed,
        preparer: Preparer,
        entities: np.ndarray,
        hashed: list[str],
    ) -> tuple[Sample, Sample, int, Seen]:
        """Write a piece of the training table. Return each side's sample, its digest and the learnt rows' sketch."""
        source, examples = reading.read(slot)
        sides = split.sides(examples)
        examples.rows = self._with_past(with_features(examples.rows, source, preparer), slot, source.table)
        ids, samples = source.table.cells.select(list(filter(None, [source.data.id]))), []
        for side in TRAINING, HELD_OUT:
            part = examples.take(rows := np.flatnonzero(sides == side))
            if side == HELD_OUT and part.split_by == "mixed" and (own := part.rows.entities) is not None:
                part.rows.known = are_known(own, entities)
            samples.append(self._written(part, ids.take(rows) if side == TRAINING else ids.select([]), side, slot))
        seen = source.seen(hashed, np.flatnonzero(np.isin(sides, [TRAINING, ADDED])))
        return samples[0], samples[1], preparer.digest(source.columns, source.y), seen

    def test_file(self, slot: Slot, reading: PieceReader, preparer: Preparer) -> Sample:
        table, y, weight, places = reading.labelled(slot.piece)
        rows = preparer.transform(table, columns := preparer.columns(table))
        rows.entities = entities_of(table, reading.source.data, columns)
        rows = self._with_past(rows, slot, table)
        examples = Examples(rows, y, weight, places + slot.first_row, task=reading.marked.task)
        return self._written(examples, table.cells.select([]), HELD_OUT, slot)

    def _with_past(self, rows: Rows, slot: Slot, table: Table) -> Rows:
        if self.past:
            rows = rows.with_past(self.past.read(slot.span), self.past.features)
        return rows.with_past(self.related.at(table.records), self.related.features) if self.related else rows

    def _written(self, examples: Examples, ids: pa.Table, side: int, slot: Slot) -> Sample:
        if len(examples):
            name = (workspace.TRAINING_ROWS if side == TRAINING else workspace.TEST_ROWS).name
            write_examples(examples, self.folder / name / part_name(slot.number))
        return _some(examples, ids, self.shares[side])


def _some(examples: Examples, ids: pa.Table, share: float) -> Sample:
    """A share of the rows. The least and the greatest outcome are among them, as they bound what may be fitted."""
    some = sampled(examples.records, share)
    some = np.union1d(some, [examples.y.argmin(), examples.y.argmax()]) if len(examples) else some
    return examples.take(some), ids.take(some) if ids.num_columns else ids


def _write_sample(parts: tuple[Sample, ...], share: float, source: TrainingTable, among: int, path: Path) -> None:
    examples, ids = _some(Examples.joined([rows for rows, _ in parts]), joined([ids for _, ids in parts]), share)
    cells = in_one_piece(ids[0]) if ids.num_columns else None
    examples.rows.id_ranks = id_ranks(source.data, examples.rows, cells, among)
    write_examples(examples, path)
