"""The question that labels from events answer: whose events, which of them, and over how long."""

from dataclasses import dataclass, replace

import numpy as np

from catleaf.core.errors import CatleafError, listing, plural, quote, suggest
from catleaf.core.saved.records import saved
from catleaf.core.settings.durations import DAY, in_whole_months, in_words, read_duration
from catleaf.core.settings.sections import Dataset, Labelling
from catleaf.database.linked import Database
from catleaf.database.times import PERIOD_LENGTHS, Grain, period_start
from catleaf.tables.table import match

_ACTIVE_HORIZONS = 3


@saved("label_rule")
@dataclass
class LabelRule:
    events: str
    entity: list[str]
    outcome: str
    # In seconds, or in the time column's own steps.
    horizon: float
    active: float
    where: str | None
    # The calendar's unit that the horizon is counted in, if any.
    period: Grain | None = None
    # The table whose events make an entity active, if that is another.
    active_in: str | None = None

    @classmethod
    def of(cls, database: Database, data: Dataset, labelling: Labelling) -> "LabelRule":
        for value, key, what in (
            (data.entity, "entity (--entity)", "the column that says whose events they are"),
            (labelling.outcome, "labels.outcome (--outcome)", "any, none, count, sum:COLUMN or mean:COLUMN"),
            (data.horizon, "horizon (--horizon)", "how long after a cut-off the events count, such as 30d"),
        ):
            if not value:
                raise CatleafError(f"Labels from events need {key}. Give {what}.")
        events = _table_of_events(database, str(labelling.events), "the events")
        other, _, length = (labelling.active or "").rpartition(":")
        horizon, grain = length_of(str(data.horizon), "horizon", database.dated), database.grain(events)
        if horizon < 0.9 * PERIOD_LENGTHS.get(grain, DAY * (grain == "day")):
            raise CatleafError(
                f"The horizon is {data.horizon}, but {quote(events)} tells only the {grain}. Lengthen it."
            )
        return cls(
            events,
            [home_of(database, events, name)[0] for name in data.entity],
            str(labelling.outcome),
            horizon,
            length_of(length, "active", database.dated) if length else _ACTIVE_HORIZONS * horizon,
            labelling.where,
            grain if grain in PERIOD_LENGTHS else "month" if in_whole_months(data.horizon) else None,
            _table_of_events(database, other, "active (--active)") if other else None,
        )

    def ends(self, cutoffs: np.ndarray) -> np.ndarray:
        """Where each cut-off's horizon ends."""
        if (period := self.period) is None:
            return cutoffs + self.horizon
        count, into = self._periods, cutoffs - period_start(cutoffs, period)
        # A month from 31 January ends with February.
        return np.asarray(
            np.minimum(period_start(cutoffs, period, count) + into, period_start(cutoffs, period, count + 1))
        )

    @property
    def _periods(self) -> int:
        return round(self.horizon / PERIOD_LENGTHS[str(self.period)])

    @property
    def of_activity(self) -> "LabelRule":
        """The rule whose events make an entity active."""
        return replace(self, events=self.active_in, where=None, active_in=None) if self.active_in else self

    @property
    def kind(self) -> str:
        return self.outcome.partition(":")[0]

    @property
    def expression(self) -> str | None:
        """What is summed or averaged, or else the condition that an event must meet to be the outcome."""
        return self.outcome.partition(":")[2].strip() or None

    def in_words(self, dated: bool) -> str:
        counted = {"any": "1 for any", "none": "1 for no", "count": "the number of"}.get(self.kind)
        conditions = " and ".join(filter(None, [self.where, counted and self.expression]))
        what = f"{counted or f'the {self.kind} of {self.expression} in'} {self.events}"
        return f"{what}{f' where {conditions}' if conditions else ''} within {self.horizon_in_words(dated)}"

    def horizon_in_words(self, dated: bool) -> str:
        return plural(self._periods, self.period) if self.period else in_words(self.horizon, dated=dated)

    def activity_in_words(self, dated: bool) -> str:
        return (
            f"an event{f' of {self.active_in}' if self.active_in else ''} in the {in_words(self.active, dated=dated)}"
        )


def length_of(text: str, key: str, dated: bool) -> float:
    length, has_unit = read_duration(text)
    if not length or has_unit != dated:
        remedy = "Give a length with its unit, such as 30d" if dated else "Give a bare number of the time's own steps"
        raise CatleafError(f"{key} (--{key}) is {text}. {remedy}.")
    return length


def _table_of_events(database: Database, name: str, role: str) -> str:
    frame = database[database.find(name, role)]
    if not len(frame):
        raise CatleafError(f"{frame.origin.name} has no rows, so it gives no labels. Export it again.")
    if not frame.layout.is_timed:
        raise CatleafError(
            f"No time was found in {frame.origin.name}, so it has no events. `catleaf inspect` shows how its columns "
            f"are read, and tables.{frame.name}.time in params.yaml (--config) names the time."
        )
    return frame.name


def home_of(database: Database, events: str, entity: str) -> tuple[str, str, np.ndarray | None]:
    """The entity's column, its table, and if that is a parent of the events, each event's row there."""
    frame = database[events]
    if name := match(entity, frame.columns, frame.origin.name):
        return name, events, None
    links = {link.name: link for link in frame.layout.links if match(entity, database[link.table].columns, link.table)}
    if len(links) > 1:
        raise CatleafError(
            f"{frame.origin.name} leads to {quote(entity)} by each of {listing(links)}. Name one as the entity."
        )
    for link in links.values():
        name = str(match(entity, database[link.table].columns, link.table))
        return name, link.table, database.parent_rows(events, link)
    raise CatleafError(
        f"{frame.origin.name} has no column {quote(entity)}, named as the entity. {suggest(entity, frame.columns)}"
    )
