"""History features over partitions. Each task follows a share of the entities through the whole log."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from catleaf.core.saved.archive import read_archive, write_archive
from catleaf.pipeline.dask.pieces import PARTITIONS_A_SHARE
from catleaf.pipeline.dask.reading import PieceReader, Slot
from catleaf.pipeline.dask.session import Cluster, Future
from catleaf.prepare.rows import Feature
from catleaf.temporal.events import Events
from catleaf.temporal.guards import warn_of_gaps
from catleaf.temporal.state import History, in_order


@dataclass
class Values:
    """Files that each hold some of the features of some of the table's rows."""

    features: list[Feature]
    folder: Path
    # Each file's name, and its first column among the features.
    files: list[tuple[str, int]]

    def write(self, name: str, rows: np.ndarray, values: np.ndarray) -> None:
        np.save(self.folder / f"{name}-rows.npy", rows)
        np.save(self.folder / f"{name}.npy", values)

    def read(self, span: slice) -> np.ndarray:
        matrix = np.full((span.stop - span.start, len(self.features)), np.nan, np.float32)
        for name, column in self.files:
            rows, values = (np.load(self.folder / f"{name}{part}.npy", mmap_mode="r") for part in ("-rows", ""))
            inside = slice(*np.searchsorted(rows, [span.start, span.stop]))
            matrix[rows[inside] - span.start, column : column + values.shape[1]] = values[inside]
        return matrix

    def at(self, rows: np.ndarray) -> np.ndarray:
        """The features of some rows, which are in order and near one another."""
        start, stop = (rows[0], rows[-1] + 1) if len(rows) else (0, 0)
        return np.asarray(self.read(slice(start, stop))[rows - start])


def of_training_table(
    cluster: Cluster, slots: list[Slot], reading: Future, history: History, ripe_until: float, folder: Path
) -> tuple[History, Values]:
    """Follow a planned history. Return its state after the last row, and the files of every row's features."""
    folder.mkdir()
    clocks = cluster.map(_write_events, slots, reading, history, ripe_until, folder)
    ended = cluster.call(_write_priors, clocks, history, folder)
    shares = range(len(slots) // PARTITIONS_A_SHARE + 2)
    columns = np.cumsum([0, *map(len, history.features_by_track)]).tolist()
    files = [(f"{at}-{share}", columns[at]) for at in range(len(history.tracks)) for share in shares]
    values, tracks = Values(history.features, folder, files), []
    for at in range(len(history.tracks)):
        totals = cluster.each(_follow, shares, len(shares), at, slots, history, ended.since, values)
        tracks.append(history.tracks[at].with_totals(*map(np.concatenate, zip(*totals, strict=True))))
    recent = Events.joined(cluster.each(_recent, slots, ended.since, folder))
    return replace(ended, tracks=tracks, recent=in_order(recent, recent.time >= ended.since)[0]), values


def of_test_file(slots: list[Slot], reading: PieceReader, history: History, folder: Path) -> Values:
    """Compute a test file's features on one worker, as for any later rows."""
    events = Events.joined([history.events(*reading.labelled(slot.piece)[:2]) for slot in slots])
    warn_of_gaps(history, events, "the test file")
    pieces = [slot.piece.read() for slot in slots]
    if sum(map(len, pieces)) > len(events):
        history = history.with_events(Events.joined(list(map(history.events, pieces))))
    values = Values(history.features, folder, [("test", 0)])
    values.write("test", np.arange(len(events)), history.values(events))
    return values


def _write_events(slot: Slot, reading: PieceReader, history: History, ripe_until: float, folder: Path) -> Events:
    """Write a partition's events, and return their times and outcomes alone."""
    events = history.events(*reading.labelled(slot.piece)[:2])
    events = replace(events, outcome=np.where(events.time > ripe_until, np.nan, events.outcome))
    write_archive(events, folder / f"events{slot.number}", compress=False)
    return replace(events, keys=events.keys[:0], numbers=events.numbers[:0], ids=None)


def _write_priors(clocks: list[Events], history: History, folder: Path) -> History:
    """Write each row's mean outcome over all entities, and return the state of the log as a whole."""
    whole = Events.joined(clocks)
    events, order = in_order(whole, np.ones(len(whole), bool))
    in_time = history.prior(events.time, events.outcome)
    prior = np.empty_like(in_time)
    prior[order] = in_time
    np.save(folder / "prior.npy", prior)
    return replace(history.after([], events), recent=None)


def _follow(
    share: int, shares: int, at: int, slots: list[Slot], history: History, since: float, values: Values
) -> tuple[np.ndarray, np.ndarray]:
    """Write one track's features for a share of its levels. Returns those levels' totals before `since`."""
    track = history.tracks[at]
    parts, places = [], []
    for slot in slots:
        events = read_archive(Events, values.folder / f"events{slot.number}")
        followed = np.flatnonzero(track.hashes(events) % shares == share)
        parts.append(events.take(followed))
        places.append(followed + slot.span.start)
    rows = np.concatenate(places)
    events, prior = Events.joined(parts), np.load(values.folder / "prior.npy", mmap_mode="r")[rows]
    matrix = np.full((len(rows), len(history.features_by_track[at])), np.nan, np.float32)
    track.fill(matrix, np.arange(len(rows)), events, prior, history.clock, history.averaged)
    values.write(f"{at}-{share}", rows, matrix)
    return track.totals_after(events.take(np.flatnonzero(events.time < since)), history.clock, history.averaged)


def _recent(slot: Slot, since: float, folder: Path) -> Events:
    events = read_archive(Events, folder / f"events{slot.number}")
    return events.take(np.flatnonzero(events.time >= since))
