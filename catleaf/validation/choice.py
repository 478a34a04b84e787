"""Choosing how rows are held out, so that held-out rows differ from training rows as new rows will."""

import math
from dataclasses import dataclass, field

import numpy as np

from catleaf.core.console import log, quiet, tell
from catleaf.core.errors import CatleafError, listing, quote, warn
from catleaf.core.saved.records import saved
from catleaf.core.settings.durations import DAY
from catleaf.core.settings.sections import Dataset, HeldOut, Settings, SplitBy
from catleaf.tables.table import Table
from catleaf.tables.types.schema import Columns
from catleaf.tasks import Task
from catleaf.validation.dependence import DependenceSearch
from catleaf.validation.entities import Recurrence
from catleaf.validation.overlap import Overlap
from catleaf.validation.ripeness import describe_unripe
from catleaf.validation.time_columns import TimeColumn
from catleaf.validation.times import read_times

# With fewer entities, holding out some of half of them would measure nothing.
_MIN_TO_MIX = 50
_RANDOM = "--split random (split.by) changes that"
_DELAY = "--label-delay gives the real time that an outcome takes, and --allow delay (audit.allow) takes it to be none"
_AUTO = "Set --split (split.by) to auto, or give --label-delay."


@saved("validation")
@dataclass
class Validation:
    by: HeldOut
    # What was chosen, why, and what changes it. Empty if the settings named it.
    reason: str = ""
    # Why the figures of a split that the settings named may not hold.
    caveats: list[str] = field(default_factory=list)
    # The time between training rows and held-out ones, where outcomes overlap and no label delay is set.
    gap: float = 0.0
    # How many of the last rows were left out, as their outcomes could not be known yet.
    unripe: int = 0


def choose_validation(
    settings: Settings, data: Dataset, table: Table, columns: Columns, y: np.ndarray, task: Task
) -> tuple[Validation, Dataset, np.ndarray | None]:
    """Choose the split for labelled rows. Also return the data set with any time and entities found, and the times."""
    asked = "time" if _needs_time(settings.split.by, data) else settings.split.by
    times = read_times(columns[data.time], table, data.time) if data.time else None
    search = DependenceSearch(data, table, columns, y, task)
    if asked in ("random", "stratified"):
        return Validation(asked, caveats=_caveats(asked, search)), data, times
    if asked == "group" and (data.entity or data.groups):
        return Validation("group"), data, times
    if data.time and data.entity and data.label_delay:
        return Validation("time"), data, times

    time = None if data.time or asked == "group" else search.time()
    timed = asked != "group" and bool(time or data.time)
    if asked == "time" and not timed:
        cause = "label_delay is set" if data.label_delay else "horizon is set" if data.horizon else "split.by is time"
        raise CatleafError(f"{cause}, but no time column was found. Name one under time (--time).")
    entities, overlap = search.entities(time, timed), None
    if asked == "group" and not entities:
        raise CatleafError(
            "split.by is group, but the data set has no groups and nothing was found to recur. "
            "Name a column under entity (--entity), or list keys under groups."
        )
    by, leading = _choice(asked, timed, entities, search.repeated_id)
    clock = time.values if time else times
    if by == "time" and clock is not None and not data.label_delay and "delay" not in settings.audit.allow:
        leading, overlap = search.overlap(entities, time, clock)
    if asked == "time" and data.time and not (data.label_delay or overlap):
        return Validation(asked), data, times
    names = [entity.name for entity in (*filter(None, [leading]), *entities)]
    data = data.model_copy(update={"entity": list(dict.fromkeys(names))})
    validation = Validation(by, _reason(by, leading, time, search.dates, data, overlap))
    if overlap and math.isfinite(overlap.length):
        validation.gap = overlap.length
    elif overlap and asked == "auto":
        validation.by = "group"
    elif overlap:
        validation.reason, validation.caveats = "", [f"split.by is time, but {overlap}. {_AUTO}"]
    if time and validation.by == "time":
        return validation, _with_time(data, time), time.filled
    return validation, data, times


def _caveats(asked: SplitBy, search: DependenceSearch) -> list[str]:
    """Say what a glance at the table holds against shuffling its rows."""
    named = (entity for entity in search.entities(None, timed=True) if entity.lasting and entity.beyond_chance)
    if entity := search.repeated_id or search.lasting() or next(named, None):
        return [
            f"{_recurrence(entity)}, and split.by={asked} puts rows of one value on both sides, "
            "so the figures hold for known values only. Set --split (split.by) to auto or group."
        ]
    with quiet():
        time = [search.data.time] if search.data.time else (found := search.time(probe=False)) and found.sources
    later = f"split.by is {asked}, so the figures may not hold on rows that come later by {listing(time or [])}"
    return [f"{later}. Set --split (split.by) to auto or time to see."] if time else []


def _needs_time(asked: SplitBy, data: Dataset) -> bool:
    if data.label_delay and asked not in ("auto", "time"):
        raise CatleafError(
            f"label_delay is set, but under split.by={asked} the history of training rows would hold the outcomes of "
            "held-out ones. Set --split (split.by) to time or auto, or remove the delay."
        )
    return bool(data.label_delay or (data.horizon and asked == "auto"))


def _choice(
    asked: SplitBy, timed: bool, entities: list[Recurrence], repeated: Recurrence | None
) -> tuple[HeldOut, Recurrence | None]:
    """Choose the split, and the entity that it follows."""
    telling = [entity for entity in entities if entity.beyond_chance]
    lasting = [entity for entity in telling if entity.lasting]
    if asked == "time" or (timed and asked == "auto" and not lasting):
        return "time", None
    if asked == "group" or timed or repeated:
        return "group", (lasting or entities)[0]
    # A column with no such name may be a mere category, which the model must go on using.
    whole = [entity for entity in telling if entity.named and (entity.lasting or entity.entities < _MIN_TO_MIX)]
    return ("group", whole[0]) if whole else ("mixed", telling[0]) if telling else ("random", None)


def _reason(
    by: HeldOut,
    entity: Recurrence | None,
    time: TimeColumn | None,
    dates: list[str],
    data: Dataset,
    overlap: Overlap | None,
) -> str:
    found = time.sources if time else [str(data.time)]
    if data.label_delay:
        entities = f"{listing(data.entity)} as the entities" if data.entity else "the whole table as one series"
        roles = f"{listing(found)} as the time and {entities}"
        return (
            f"validating on later rows after a gap of {data.label_delay}, with {roles}; --time and --entity change them"
        )
    if overlap and math.isinf(overlap.length):
        return f"validating on rows with a new {quote(overlap.entity)}, as {overlap}; {_DELAY}"
    if overlap:
        dated = time.is_dated if time else data.time in dates
        gap = f"{overlap.length / DAY:.3g} days" if dated else f"{overlap.length:.3g} in {listing(found)}"
        return f"validating on later rows after a gap of {gap}, as {overlap}; {_DELAY}"
    if by == "time" and time:
        why = f"{listing(found)} seem{'s' * (len(found) == 1)} to say when each happened"
        return f"validating on later rows, as {why}; --time names another column, and {_RANDOM}"
    if by == "time":
        return f"validating on later rows, as {quote(data.time)} is the time; {_RANDOM}"
    if entity is None:
        why = "the entity has too few values that recur" if data.entity else "no time or entity was found"
        why += f" ({listing(dates, 3)} seem{'s' * (len(dates) == 1)} not to say when a row happened)" * bool(dates)
        return f"validating on random rows, as {why}; --time, --entity and --split (split.by) change that"
    if by == "group":
        why = _recurrence(entity) + ", nearly all with one outcome each" * entity.lasting
        return f"validating on rows with a new {quote(entity.name)}, as {why}; {_RANDOM}"
    return (
        f"validating on rows with a new {quote(entity.name)} and with a known one, as {_recurrence(entity)}; "
        "the model serves both, and --split group or random (split.by) fits it for one"
    )


def report_validation(validation: Validation, data: Dataset) -> None:
    if validation.reason:
        log.info("%s", validation.reason)
    for caveat in validation.caveats:
        warn(caveat)
    if validation.unripe:
        tell(
            "%s, so they are left out; --allow delay (audit.allow) keeps them", describe_unripe(validation.unripe, data)
        )
    if validation.by == "time" and not (data.label_delay or validation.gap):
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


def _with_time(data: Dataset, time: TimeColumn) -> Dataset:
    if time.rule is None:
        return data.model_copy(update={"time": time.name})
    # Parts that are joined as text give an order, and no feature.
    is_feature = time.rule.kind == "date" and not set(time.sources) & {data.id, *data.drop}
    drop = data.drop + [time.name] * (not is_feature)
    return data.model_copy(update={"time": time.name, "derived": data.derived | {time.name: time.rule}, "drop": drop})


def _recurrence(entity: Recurrence) -> str:
    return f"{quote(entity.name)} has {entity.entities:,} values in {entity.rows:,} rows"
