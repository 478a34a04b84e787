"""The search for what makes a table's rows depend on one another: a time, entities, and outcomes that overlap."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from catleaf.core.console import quiet
from catleaf.core.errors import CatleafError
from catleaf.core.settings.sections import Dataset
from catleaf.prepare.vocabulary import Vocabulary, numbers_of
from catleaf.tables.table import Table
from catleaf.tables.types.schema import Columns, Schema
from catleaf.tasks import Task
from catleaf.validation.copies.families import Outcomes
from catleaf.validation.copies.search import find_copies
from catleaf.validation.entities import (
    Recurrence,
    comparable,
    entity_codes,
    named_entities,
    possible_entities,
    worth_following,
)
from catleaf.validation.overlap import Overlap, overlap_of
from catleaf.validation.probe import Probe, is_clear
from catleaf.validation.split import MIN_ROWS_TO_VALIDATE
from catleaf.validation.time_columns import TimeColumn
from catleaf.validation.times import find_time

_MOST_PROBED = 3
_LEAST_CORRELATION = 0.02
# The AUC that knowing an entity must add. An amount can only stand in for one, and is worth keeping as a feature.
_OVER_WHOLE, _OVER_WHOLE_AMOUNT = 0.025, 0.05
# Fewer values that each have one outcome are more likely codes for it than customers.
_MANY_LASTING = 100
# A running total stands still for a few rows when a customer has left, and is no entity for that.
_ROWS_TO_FOLLOW = 3


class DependenceSearch:
    def __init__(self, data: Dataset, table: Table, columns: Columns, y: np.ndarray, task: Task) -> None:
        self.data, self.table, self.features, self.y, self.task = data, table, columns, y, task
        self.outcomes = comparable(task, y)

    @cached_property
    def columns(self) -> Columns:
        """The dropped columns too, since dropping the date or the customer does not make rows independent."""
        found = dict(self.features)
        for name in filter(None, [*self.data.drop, self.data.id]):
            if name in self.table.names and name not in found and name != self.data.target:
                # The user may have dropped it because it cannot be read.
                with quiet(), suppress(CatleafError):
                    found |= Schema.fit(self.table, [name], self.data.categorical)[1]
        return found

    @cached_property
    def dates(self) -> list[str]:
        return [name for name, values in self.columns.items() if pa.types.is_timestamp(values.type)]

    @cached_property
    def repeated_id(self) -> Recurrence | None:
        name = self.data.id
        if not name or pa.types.is_nested(kind := self.table.cells.column(name).type) or pa.types.is_binary(kind):
            return None
        ids = Recurrence.of(name, self.table.column(name), self.outcomes)
        return ids if ids.repeats else None

    def time(self, probe: bool = True) -> TimeColumn | None:
        halves = self.task.contrast(self.y)
        return find_time(self.columns, self.y, Probe(self.features, halves) if probe and np.ptp(halves) else None)

    def entities(self, time: TimeColumn | None, timed: bool) -> list[Recurrence]:
        if self.data.entity:
            named = [Recurrence.of(name, self.columns[name], self.outcomes) for name in self.data.entity]
            return [replace(entity, beyond_chance=entity.repeats) for entity in named]
        free, repeated = self._free(time), list(filter(None, [self.repeated_id]))
        if self.data.label_delay:
            return [*repeated, *worth_following(free, self.outcomes)]
        if found := repeated or named_entities(free, self.outcomes):
            return found
        # Later rows mix known entities with new ones as tomorrow's will, so on a log only a lasting outcome matters.
        return list(filter(None, [self.lasting(time) if timed else self._measured()]))

    def lasting(self, time: TimeColumn | None = None) -> Recurrence | None:
        """A column that has many values, and one outcome for each."""
        found = self._possible_beside(time)
        return next((entity for entity in found if entity.lasting and entity.entities >= _MANY_LASTING), None)

    def overlap(
        self, entities: list[Recurrence], time: TimeColumn | None, times: np.ndarray
    ) -> tuple[Recurrence | None, Overlap | None]:
        """The entity whose successive outcomes overlap most, and how they do."""
        if not self.data.entity:
            possible = self._possible_beside(time)
            followed = [entity for entity in possible if entity.rows >= _ROWS_TO_FOLLOW * entity.entities]
            entities = entities + followed[:_MOST_PROBED]
        found = []
        for entity in {entity.name: entity for entity in reversed(entities)}.values():
            values = self.table.column(entity.name) if entity is self.repeated_id else self.columns[entity.name]
            if overlap := overlap_of(entity.name, entity_codes(values), times, self.outcomes):
                found.append((entity, overlap))
        # Of two columns that part the rows alike, the likelier entity stands last.
        return max(reversed(found), key=lambda pair: round(pair[1].strength, 1), default=(None, None))

    def _free(self, time: TimeColumn | None) -> Columns:
        """The columns that may be entities. Linked rows are meant to be encoded by one another's outcomes."""
        taken = {self.data.id, *self.dates, *(name for key in self.data.groups for name in key)}
        taken |= set(time.sources if time else [self.data.time])
        return {name: values for name, values in self.columns.items() if name not in taken}

    @cached_property
    def _possible(self) -> list[Recurrence]:
        return possible_entities(self._free(None), self.outcomes) if len(self.y) >= MIN_ROWS_TO_VALIDATE else []

    def _possible_beside(self, time: TimeColumn | None) -> list[Recurrence]:
        """The possible entities that are no part of this time."""
        free = self._free(time)
        return [entity for entity in self._possible if entity.name in free]

    def _measured(self) -> Recurrence | None:
        """The first column whose known values flatter a model, beyond what any duplicates among the rows explain."""
        alike = [
            entity for entity in self._possible if entity.beyond_chance and entity.correlation >= _LEAST_CORRELATION
        ]
        probe = Probe(self.features, self.task.contrast(self.y))
        for entity in alike[:_MOST_PROBED]:
            values, seen = self.columns[entity.name], entity.name in self.features
            codes = Vocabulary.fit(values)[1]
            least = _OVER_WHOLE_AMOUNT if np.nanmax(numbers_of(values) % 1) else _OVER_WHOLE
            if is_clear(probe.over_whole(codes, seen), least) and (
                self._originals.all() or is_clear(probe.over_whole(np.where(self._originals, codes, -1), seen), least)
            ):
                return entity
        return None

    @cached_property
    def _originals(self) -> np.ndarray:
        """Mark one row of each family of duplicates, and the rows that have none."""
        families = find_copies(self.features, Outcomes(self.y, self.task)).families
        return np.isin(np.arange(len(self.y)), np.unique(families, return_index=True)[1])
