"""As much of some rows as their history needs, and knowing one event in two files."""

from dataclasses import dataclass, replace

import numpy as np

from catleaf.core.saved.records import saved
from catleaf.prepare.hashing import fingerprints


@saved("events")
@dataclass
class Events:
    # NaN where the row has no time, or where its outcome is not known. An outcome is as `y` is.
    time: np.ndarray
    outcome: np.ndarray
    # Shapes (columns, rows): a hash of each value, or -1; and plain numbers.
    keys: np.ndarray
    numbers: np.ndarray
    # Hashes, if the file has the ID column.
    ids: np.ndarray | None

    def __len__(self) -> int:
        return len(self.time)

    def take(self, rows: np.ndarray) -> "Events":
        ids = None if self.ids is None else self.ids[rows]
        return Events(self.time[rows], self.outcome[rows], self.keys.take(rows, 1), self.numbers.take(rows, 1), ids)

    @classmethod
    def joined(cls, files: list["Events"]) -> "Events":
        fields = zip(*((file.time, file.outcome, file.keys, file.numbers) for file in files), strict=True)
        time, outcome, keys, numbers = (np.concatenate(arrays, axis=-1) for arrays in fields)
        ids = [file.ids for file in files if file.ids is not None]
        return cls(time, outcome, keys, numbers, np.concatenate(ids) if len(ids) == len(files) else None)

    def merged(self, later: "Events") -> tuple["Events", np.ndarray]:
        """Join two files, each event once and with the later file's outcome if any. Also give that file's places."""
        if not len(self):
            return later, np.arange(len(later))
        both = Events.joined([self, later])
        by_id = both.ids is not None and self.named_once
        prints = np.concatenate([events._prints(by_id) for events in (self, later)])
        _, first, places = np.unique(prints, return_index=True, return_inverse=True)
        outcome, known = np.full(len(first), np.nan, both.outcome.dtype), ~np.isnan(both.outcome)
        outcome[places[known]] = both.outcome[known]  # the last assignment stands
        return replace(both.take(first), outcome=outcome), places[len(self) :]

    @property
    def named_once(self) -> bool:
        """Whether the IDs tell the events apart, as an order's ID that its lines share does not."""
        return self.ids is not None and len(np.unique(self._prints(by_id=True))) == len(self)

    def _prints(self, by_id: bool) -> np.ndarray:
        """Hash each event. With no ID, equal rows in one file differ, and the nth of them is another file's nth."""
        if by_id and self.ids is not None:
            return fingerprints([self.time, self.ids])
        prints = fingerprints([self.time, *self.keys, *self.numbers.astype(np.float32).astype(np.float64)])
        order = np.argsort(prints)
        ordinal = np.empty(len(prints), np.uint64)
        ordinal[order] = np.arange(len(prints)) - np.searchsorted(prints[order], prints[order])
        return np.asarray(prints + ordinal)
