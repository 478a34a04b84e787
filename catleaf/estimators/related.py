"""Related tables as the library takes them, and the labels from their events."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from catleaf.core.errors import CatleafError
from catleaf.core.settings.params import input_dir, settings_for_fit
from catleaf.core.settings.sections import Settings
from catleaf.database.linked import Database
from catleaf.database.opening import database_of
from catleaf.model.fitted import Model
from catleaf.tables.frames import is_frame
from catleaf.tables.sources.related import Places
from catleaf.tables.text import is_text
from catleaf.temporal.labels import LABEL, labels_from_events

Config = str | os.PathLike[str] | Mapping[str, Any] | None
Length = str | float | timedelta


def make_labels(
    related: Places | None = None,
    *,
    events: str | None = None,
    entity: str | Sequence[str] | None = None,
    outcome: str | None = None,
    horizon: Length | None = None,
    where: str | None = None,
    active: Length | None = None,
    every: Length | None = None,
    at: Any = None,
    tables: Mapping[str, Mapping[str, Any]] | None = None,
    config: Config = None,
) -> pd.DataFrame:
    """Make labels from a table of events, as ``catleaf labels`` does: the entity, ``cutoff`` and ``y``, oldest first.

    The parameters are those of ``CatLeafClassifier``.

    Examples
    --------
    >>> import pandas as pd
    >>> days = pd.to_datetime(["2024-01-05", "2024-01-20", "2024-02-10", "2024-03-15"])
    >>> orders = pd.DataFrame({"customer_id": ["ann", "bob", "ann", "ann"], "ordered_at": days})
    >>> rule = {"events": "orders", "entity": "customer_id", "outcome": "none", "horizon": "30d"}
    >>> make_labels({"orders": orders}, **rule, at="2024-02-01").y.tolist()
    [0, 1]
    """
    labels = {"events": events, "outcome": outcome, "where": where, "active": active, "every": every, "at": at}
    changes = {"labels": labels, "tables": tables}
    settings = settings_for_fit(config, {"entity": entity, "horizon": horizon}, changes, "make_labels")
    if not settings.labels.events:
        raise CatleafError("make_labels needs events. Name the table whose events make the labels.")
    database = opened_database(settings, related, config)
    assert database is not None
    return as_frame(labels_from_events(database, settings).cells)


def rows_from_events(database: Database | None, settings: Settings) -> tuple[pa.Table, np.ndarray]:
    """X and y for an estimator that was given none."""
    assert database is not None
    labels = labels_from_events(database, settings).cells
    return labels.drop_columns(LABEL), labels[LABEL].to_numpy()


def opened_database(settings: Settings, related: Places | None, config: Config) -> Database | None:
    return database_of(settings, checked_places(related), input_dir(settings, config))


def checked_places(related: Places | None) -> Places | None:
    if is_frame(related):
        raise CatleafError("related is a data frame with no name. Give it one, as in {'orders': frame}.")
    return related


def with_related_state(model: Model, **changes: Any) -> Model:
    """A copy with another `database`, or with another time `at`."""
    if (related := model.preparation.related) is None:
        return model
    return replace(model, preparation=replace(model.preparation, related=replace(related, **changes)))


def as_frame(cells: pa.Table) -> pd.DataFrame:
    """Keys that are all plain whole numbers become integers, so that the frame joins to the tables that they are of."""
    for at, column in enumerate(cells.columns):
        with suppress(pa.ArrowInvalid):
            if is_text(column) and (numbers := column.cast(pa.int64())).cast(column.type).equals(column):
                cells = cells.set_column(at, cells.column_names[at], numbers)
    return cells.to_pandas()
