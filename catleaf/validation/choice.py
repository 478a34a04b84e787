"""Choosing how rows are held out, so that held-out rows differ from training rows as new rows will."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from catleaf.core.column_names import EVENT, may_be_entity, may_be_time, says
from catleaf.core.console import log, quiet
from catleaf.core.errors import CatleafError, listing, quote, warn
from catleaf.core.saved.records import saved
from catleaf.core.settings.sections import Dataset, HeldOut, SplitBy
from catleaf.tables.table import Table
from catleaf.tables.types.schema import Columns, Schema
from catleaf.tasks import Task
from catleaf.validation.entities import Recurrence, comparable, find_entities, worth_following
from catleaf.validation.split import MIN_ROWS_TO_VALIDATE, middle_ranks
from catleaf.validation.times import TimeColumn, find_time, read_times

# With fewer entities, holding out some of half of them would measure nothing.
_MIN_TO_MIX = 50
_RANDOM = "--split random (split.by) changes that"


@saved("validation")
@dataclass
class Validation:
    by: HeldOut
    # What was chosen, why, and what changes it. Empty if the settings named it.
    reason: str = ""


def choose_validation(
    asked: SplitBy, data: Dataset, table: Table, columns: Columns, y: np.ndarray, task: Task
) -> tuple[Validation, Dataset, np.ndarray | None]:
    """Choose the split for labelled rows. Also return the data set with any time and entities found, and the times."""
    times = read_times(columns[data.time], table, data.time) if data.time else None
    outcomes = comparable(task, y)
    ids = Recurrence.of(data.id, table.column(data.id), outcomes) if data.id and _is_flat(table, data.id) else None
    repeated = ids if ids and ids.repeats else None
    if asked in ("random", "stratified") and repeated:
        warn(
            f"The ID {_recurrence(repeated)}, and split.by={asked} puts rows of one ID on both sides, "
            "so the figures hold for known IDs only. Set --split (split.by) to auto or group."
        )
    elif asked in ("random", "stratified") and log.isEnabledFor(logging.INFO) and (time := find_time(columns)):
        log.info(
            "split.by is %s, so the figures may not hold on rows that come later by %s; auto or time would show that",
            asked,
            listing(time.sources),
        )
    asked = "time" if _needs_time(asked, data) else asked
    named = {"time": data.time and (data.entity or not data.label_delay), "group": data.entity or data.groups}
    if asked != "auto" and named.get(asked, True):
        return Validation(asked), data, times

    columns = columns | _set_aside(table, data, columns)
    time = None if data.time or asked == "group" else _usable(find_time(columns), y)
    entities = _entities(data, columns, outcomes, repeated, time)
    if asked == "time" and not (time or data.time):
        cause = "label_delay is set" if data.label_delay else "split.by is time"
        raise CatleafError(f"{cause}, but no time column was found. Name one under time (--time).")
    if data.label_delay and not entities:
        raise CatleafError(
            "label_delay is set, but no entity was found whose history could be followed. "
            "Name the customer, card or the like under entity (--entity)."
        )
    if asked == "group" and not entities:
        raise CatleafError(
            "split.by is group, but the data set has no groups and nothing was found to recur. "
            "Name a column under entity (--entity), or list keys under groups."
        )
    by, leading = _choice(asked, bool(time or data.time), entities, repeated)
    names = [entity.name for entity in (*filter(None, [leading]), *entities)]
    data = data.model_copy(update={"entity": list(dict.fromkeys(names))})
    dates = [name for name, values in columns.items() if pa.types.is_timestamp(values.type)]
    validation = Validation(by, _reason(by, leading, time.sources if time else [] if data.time else dates, data))
    return (validation, _with_time(data, time), time.filled) if time and by == "time" else (validation, data, times)


def _needs_time(asked: SplitBy, data: Dataset) -> bool:
    if data.label_delay and asked not in ("auto", "time"):
        raise CatleafError(
            f"label_delay is set, but under split.by={asked} the history of training rows would hold the outcomes of "
            "held-out ones. Set --split (split.by) to time or auto, or remove the delay."
        )
    return bool(data.label_delay)


def _choice(
    asked: SplitBy, timed: bool, entities: list[Recurrence], repeated: Recurrence | None
) -> tuple[HeldOut, Recurrence | None]:
    """Choose the split, and the entity that it follows."""
    telling = [entity for entity in entities if entity.beyond_chance]
    lasting = [entity for entity in telling if entity.lasting]
    if asked == "time" or (timed and asked == "auto" and not lasting):
        return "time", None
    few = [entity for entity in telling if entity.entities < _MIN_TO_MIX]
    if whole := lasting or ([repeated] if repeated else entities if asked == "group" else few):
        return "group", whole[0]
    return ("mixed", telling[0]) if telling else ("random", None)


def _reason(by: HeldOut, entity: Recurrence | None, found: list[str], data: Dataset) -> str:
    if data.label_delay:
        roles = f"{listing(found or [data.time])} as the time and {listing(data.entity)} as the entities"
        return (
            f"validating on later rows after a gap of {data.label_delay}, with {roles}; --time and --entity change them"
        )
    if by == "time" and found:
        why = f"{listing(found)} seem{'s' * (len(found) == 1)} to say when each happened"
        return f"validating on later rows, as {why}; --time names another column, and {_RANDOM}"
    if by == "time":
        return f"validating on later rows, as {quote(data.time)} is the time; {_RANDOM}"
    if entity is None:
        why = "the entity has too few values that recur" if data.entity else "no time or entity was found"
        why += f" ({listing(found, 3)} seem{'s' * (len(found) == 1)} not to say when a row happened)" * bool(found)
        return f"validating on random rows, as {why}; --time, --entity and --split (split.by) change that"
    if by == "group":
        why = _recurrence(entity) + ", nearly all with one outcome each" * entity.lasting
        return f"validating on rows with a new {quote(entity.name)}, as {why}; {_RANDOM}"
    return (
        f"validating on rows with a new {quote(entity.name)} and with a known one, as {_recurrence(entity)}; "
        "the model is fitted for known ones, and --split group or random (split.by) settles it"
    )


def report_validation(validation: Validation, data: Dataset) -> None:
    if validation.reason:
        log.info("%s", validation.reason)
    if validation.by == "time" and not data.label_delay:
        log.info(
            "this takes each outcome to be known at once; --label-delay says how long it really takes, "
            "and turns on features from each entity's history"
        )


def named_split(asked: SplitBy, data: Dataset) -> HeldOut:
    """Choose the split from the settings alone, which must then name all that it follows."""
    if asked == "group" and not (data.groups or data.entity):
        raise CatleafError("split.by is group, but the data set has no groups. List its keys under groups.")
    if (_needs_time(asked, data) or asked == "time") and not data.time:
        raise CatleafError("The split is by time, but the data set has no time column. Name one under time.")
    return asked if asked != "auto" else "time" if data.time else "random"


def _is_flat(table: Table, name: str) -> bool:
    kind = table.cells.column(name).type
    return not (pa.types.is_nested(kind) or pa.types.is_binary(kind))


def _set_aside(table: Table, data: Dataset, columns: Columns) -> Columns:
    """Read the dropped columns that may be a time or an entity. Dropping them does not make rows independent."""
    found: Columns = {}
    for name in filter(None, [*data.drop, data.id]):
        wanted = may_be_time(name) or (name != data.id and (may_be_entity(name) or says(name, EVENT)))
        if wanted and name in table.names and name not in columns:
            # The user may have dropped it because it cannot be read.
            with quiet(), suppress(CatleafError):
                found |= Schema.fit(table, [name], data.categorical)[1]
    return found


def _usable(time: TimeColumn | None, y: np.ndarray) -> TimeColumn | None:
    """Reject a time that sorts the rows by outcome, as each customer's last bill does, leaving nothing to validate."""
    if time is None or len(y) < MIN_ROWS_TO_VALIDATE:
        return None
    late = middle_ranks(time.filled) >= 0.6
    if all(part.any() and y[part].min() < y[part].max() for part in (late, ~late)):
        return time
    warn(
        f"In the order of {listing(time.sources)}, the earlier or the later rows have one outcome only, so it is not "
        "used as the time. If it is recorded after the outcome, list it under drop (--drop)."
    )
    return None


def _entities(
    data: Dataset, columns: Columns, y: np.ndarray, repeated: Recurrence | None, time: TimeColumn | None
) -> list[Recurrence]:
    if data.entity:
        named = [Recurrence.of(name, columns[name], y) for name in data.entity]
        return [replace(entity, beyond_chance=entity.repeats) for entity in named]
    # Linked rows are meant to be encoded by one another's outcomes.
    others = {*(name for key in data.groups for name in key), *(time.sources if time else [data.time])}
    free = {
        name: values
        for name, values in columns.items()
        if name not in others and not pa.types.is_timestamp(values.type)
    }
    if data.label_delay:
        return [*filter(None, [repeated]), *worth_following(free, y)]
    return [repeated] if repeated else find_entities(free, y)


def _with_time(data: Dataset, time: TimeColumn) -> Dataset:
    if time.rule is None:
        return data.model_copy(update={"time": time.name})
    drop = data.drop + [time.name] * bool(set(time.sources) & {data.id, *data.drop})
    return data.model_copy(update={"time": time.name, "derived": data.derived | {time.name: time.rule}, "drop": drop})


def _recurrence(entity: Recurrence) -> str:
    return f"{quote(entity.name)} has {entity.entities:,} values in {entity.rows:,} rows"
