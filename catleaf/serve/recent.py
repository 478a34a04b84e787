"""The latest requests, in bounded memory, and how their records differ from the training rows."""

import threading
from collections import deque

import numpy as np

from catleaf.core.console import quiet
from catleaf.inference.monitoring import monitor_of
from catleaf.inference.records import RecordScorer
from catleaf.model.drift.findings import Drift
from catleaf.model.drift.sample import SAMPLE_ROWS
from catleaf.serve.body import records_in

MOST_BYTES = 16_000_000


class Recent:
    """Keeps bodies as they came, and reads them again only when someone asks, so that a request pays little."""

    def __init__(self, scorer: RecordScorer) -> None:
        self._scorer = scorer
        # Each one's body, and its records' predictions.
        self._requests: deque[tuple[bytes, np.ndarray]] = deque()
        self._records = self._bytes = self._added = 0
        self._compared: tuple[int, Drift | None] = (-1, None)
        self._adding, self._comparing = threading.Lock(), threading.Lock()

    def add(self, body: bytes, predictions: np.ndarray) -> None:
        with self._adding:
            self._requests.append((body, predictions))
            self._added += 1
            self._records += len(predictions)
            self._bytes += len(body)
            while len(self._requests) > 1 and self._oldest_is_spare():
                body, predictions = self._requests.popleft()
                self._records -= len(predictions)
                self._bytes -= len(body)

    def _oldest_is_spare(self) -> bool:
        return self._bytes > MOST_BYTES or self._records - len(self._requests[0][1]) >= SAMPLE_ROWS

    def drift(self) -> Drift | None:
        """Compare the latest records with the training rows. None if the model has no profile."""
        with self._comparing:
            with self._adding:
                added, requests = self._added, list(self._requests)
            if added != self._compared[0]:
                self._compared = added, self._compare(requests)
            return self._compared[1]

    def _compare(self, requests: list[tuple[bytes, np.ndarray]]) -> Drift | None:
        if (monitor := monitor_of(self._scorer.model)) is None:
            return None
        if requests:
            records = [record for body, _ in requests for record in records_in(body)]
            with quiet():  # each request has had its warnings
                monitor.add(self._scorer.columns(records), np.concatenate([scores for _, scores in requests]))
        return monitor.drift()
