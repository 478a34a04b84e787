"""An even sample of a stream's rows, which is the same however they are batched or partitioned."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from catleaf.prepare.hashing import draws
from catleaf.tables.types.schema import Columns

SAMPLE_ROWS = 5000


@dataclass
class Sample:
    """The rows whose numbers have the lowest draws, in their order."""

    columns: Columns
    predictions: np.ndarray
    # Each one's place among all, from 0.
    records: np.ndarray
    # A row with a higher draw has been left out.
    bar: float = 1.0

    def __len__(self) -> int:
        return len(self.records)

    @classmethod
    def joined(cls, parts: list["Sample"]) -> "Sample":
        if len(parts) == 1:
            return parts[0]
        columns = {name: pa.concat_arrays([part.columns[name] for part in parts]) for name in parts[0].columns}
        predictions, records = np.concatenate([part.predictions for part in parts]), [part.records for part in parts]
        return cls(columns, predictions, np.concatenate(records), min(part.bar for part in parts)).thinned()

    def thinned(self) -> "Sample":
        if self.bar == 1 and len(self) <= SAMPLE_ROWS:
            return self
        drawn, bar = draws(self.records, 0), self.bar
        if np.count_nonzero(drawn <= bar) > SAMPLE_ROWS:
            bar = float(np.partition(drawn, SAMPLE_ROWS - 1)[SAMPLE_ROWS - 1])
        at = pa.array(kept := np.flatnonzero(drawn <= bar))
        columns = {name: cells.take(at) for name, cells in self.columns.items()}
        return Sample(columns, self.predictions[kept], self.records[kept], bar)
