"""One loaded model, and its answer to a request."""

from typing import Any

import numpy as np

from catleaf.core.console import quiet
from catleaf.core.errors import RecordError, warning_listener
from catleaf.inference.records import RecordScorer
from catleaf.model.fitted import Model
from catleaf.serve.body import records_in
from catleaf.serve.query import Query
from catleaf.serve.recent import Recent


class Served:
    def __init__(self, model: Model, version: str) -> None:
        self.model, self.version, self.scorer = model, version, RecordScorer(model)
        self.fields = [field.name for field in self.scorer.fields if field.name not in self.scorer.defaults]
        self.recent = Recent(self.scorer)
        # The first call is slow, and a model that cannot score must never take a working one's place.
        with quiet():
            [trial] = self.scorer.score([blank := dict.fromkeys(self.fields) | self.scorer.defaults])
        self._scores = list(trial)[len(self.scorer.identifiers(blank, 0)) :][: model.task.width]

    def answer(self, body: bytes, query: Query) -> dict[str, Any]:
        """Score a request's records. Warnings go to the caller, whose records they are about."""
        warnings: list[str] = []
        token = warning_listener.set(warnings.append)
        try:
            predictions = self.scorer.score(records_in(body), query.interval, query.reasons, query.label)
        finally:
            warning_listener.reset(token)
        width, scores = self.model.task.width, []
        for index, prediction in enumerate(predictions):
            if type(next(iter(prediction.values()))) is list:
                raise RecordError(index, self.model.preparation.data.id, "a list is not an ID. Give one value.")
            scores.append([prediction[key] for key in self._scores])
        if scores:
            self.recent.add(body, np.array(scores) if width > 1 else np.ravel(scores))
        return {"predictions": predictions} | ({"warnings": warnings} if warnings else {})
