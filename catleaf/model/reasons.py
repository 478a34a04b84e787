"""What a score is shared among, and the way from the features' contributions to theirs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from catleaf.features.effects import fractions
from catleaf.features.encoder import LEVEL_COLUMN, Encoder
from catleaf.prepare.calendar import DAYS
from catleaf.prepare.preparer import Maker, Preparer
from catleaf.prepare.rows import Rows


@dataclass
class Reason:
    """One of the user's columns, or else a prepared column or a feature that a reader knows better by its own name."""

    name: str
    # What it counts for where whole columns are asked for.
    wholes: list[str]
    prepared: int | None = None
    feature: int | None = None


class Reasons:
    """The user's columns, with each date in its parts, and the features of history."""

    def __init__(self, preparer: Preparer, encoder: Encoder) -> None:
        self.encoder, self.all, self._positions = encoder, list[Reason](), dict[str, int]()
        self._dates = {column.name for column in preparer.schema.types if column.kind == "date"}
        for name in preparer.schema.names:
            if name not in self._dates:
                self._place(Reason(name, [name]))
        # For each feature and each of its inputs, the reasons that it goes to in equal parts.
        self._places = [
            [self._of_prepared(preparer.makers[column], column) for column in self._inputs(number, output)]
            or [self._of_feature(at)]
            for at, (number, output) in enumerate(encoder.origins)
        ]
        self.wholes = [*preparer.schema.names, *(feature.name for feature in encoder.past.features)]

    def credited(self, by_feature: np.ndarray, rows: Rows) -> np.ndarray:
        """Turn the features' contributions into the reasons'. Both are on the last axis, and end with the baseline."""
        effects, given = [block.effects(rows) for block in self.encoder.blocks], by_feature.T
        shares = np.zeros((len(self.all) + 1, *given.shape[1:]))
        shares[-1] = given[-1]
        for share, places, (number, output) in zip(given, self._places, self.encoder.origins, strict=False):
            known = effects[number].get(output)
            parts = [1 / len(places)] * len(places) if known is None else fractions(known)
            for among, part in zip(places, parts, strict=True):
                shares[among] += share * part / len(among)
        return shares.T

    def by_whole(self, shares: np.ndarray) -> np.ndarray:
        """Add up the reasons' contributions for each of `wholes`, and keep the baseline last."""
        position = {name: at for at, name in enumerate(self.wholes)}
        parts = np.zeros((len(self.all) + 1, len(self.wholes) + 1))
        parts[-1, -1] = 1
        for at, reason in enumerate(self.all):
            parts[at, [position[name] for name in reason.wholes]] = 1 / len(reason.wholes)
        return np.asarray(shares @ parts)

    def _inputs(self, number: int, output: int) -> list[int]:
        """The prepared columns that share an output's credit. The level is a reason of its own."""
        block = self.encoder.blocks[number]
        return [] if block is self.encoder.level else block.made_from(output)

    def _of_prepared(self, maker: Maker, at: int) -> list[int]:
        if maker.date_part or maker.since:
            name = f"{maker.column} (trend)" if maker.date_part == DAYS else maker.feature.name
            return [self._place(Reason(name, maker.feature.sources, prepared=at))]
        return self._of_columns(maker.feature.sources)

    def _of_feature(self, at: int) -> list[int]:
        """Place a feature whose inputs are unknown. What it takes from a date is none of the date's parts."""
        feature = self.encoder.features[at]
        if feature in self.encoder.past.features:
            return [self._place(Reason(feature.name, [feature.name], feature=at))]
        if feature.kind == "offset":
            # The distance ahead moves no prediction.
            level = len(self.encoder.features) + LEVEL_COLUMN
            return [self._place(Reason(self.encoder.features[level].name, feature.sources, feature=level))]
        if self._dates.intersection(feature.sources):
            return [self._place(Reason(feature.name, feature.sources, feature=at))]
        return self._of_columns(feature.sources)

    def _of_columns(self, names: Sequence[str]) -> list[int]:
        return [self._place(Reason(name, [name])) for name in names]

    def _place(self, reason: Reason) -> int:
        if (at := self._positions.setdefault(repr(reason), len(self.all))) == len(self.all):
            self.all.append(reason)
        return at
