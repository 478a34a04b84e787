"""Monitoring new rows as they stream past, in constant memory."""

from dataclasses import dataclass, field

import numpy as np

from catleaf.model.drift.comparison import compare
from catleaf.model.drift.findings import Drift
from catleaf.model.drift.profile import Profile
from catleaf.model.drift.sample import SAMPLE_ROWS, Sample
from catleaf.prepare.vocabulary import Vocabulary
from catleaf.tables.types.schema import Columns

_MOST_PARTS = 64


@dataclass
class Monitor:
    """Compares new rows with a model's profile. `add` takes batches of any size, and `drift` may be asked at any time.

    It holds an even sample of the rows, which does not depend on how they were batched. It never forgets, so make a
    new one for a new period. Threads that share it need a lock.
    """

    profile: Profile
    vocabularies: dict[str, Vocabulary]
    # Above which a row is flagged, if there are two outcomes.
    threshold: float | None
    # For each column of numbers that has words among them, the column that holds those.
    word_columns: dict[str, str]
    rows: int = 0
    _parts: list[Sample] = field(default_factory=list)

    def add(self, columns: Columns, predictions: np.ndarray, records: np.ndarray | None = None) -> None:
        """Take in a batch of typed `columns`. `records` numbers the rows in their file, from 0, if they have one."""
        records = np.arange(self.rows, self.rows + len(predictions)) if records is None else records
        self.rows += len(records)
        profiled = {name: columns[name] for name in self.profile.reliance}
        self._parts.append(
            Sample(profiled, predictions, records, self._parts[-1].bar if self._parts else 1.0).thinned()
        )
        if len(self._parts) > _MOST_PARTS or sum(map(len, self._parts)) > 2 * SAMPLE_ROWS:
            self.sample()

    def sample(self) -> Sample:
        self._parts = [Sample.joined(self._parts)]
        return self._parts[0]

    def drift(self, detail: bool = False) -> Drift:
        """Compare the rows so far. With `detail`, each column also has words and bars for people to look at."""
        return self.drift_of(self.sample(), self.rows, detail) if self.rows else Drift(0, 0, [], [], [])

    def drift_of(self, sample: Sample, rows: int, detail: bool = False) -> Drift:
        """Compare a sample that other monitors have drawn from so many rows."""
        return compare(self.profile, self.vocabularies, self.word_columns, self.threshold, sample, rows, detail)
