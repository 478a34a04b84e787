"""The target column as several classes."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np

from catleaf.core.errors import CatleafError, listing, plural, quote, warn
from catleaf.core.saved.records import saved
from catleaf.tables.table import Table
from catleaf.tasks.labels import NUMBER, LabelCounts, fold, is_misspelt, outcomes_of

# Boosting grows a tree for each class in every round.
MAX_CLASSES = 256
_ENOUGH_ROWS = 5
_SLIP_SHARE = 0.1
_ROWS_TO_TELL_NAMES = 50


@saved("classes")
@dataclass
class Classes:
    target: str
    names: list[str]
    reason: str

    @classmethod
    def of(cls, found: LabelCounts, reason: str) -> "Classes":
        counts, rows = found.counts, sum(found.counts.values())
        if len(counts) > MAX_CLASSES or (rows >= _ROWS_TO_TELL_NAMES and len(counts) > rows / 2):
            raise CatleafError(
                f"{found.where} has {len(counts):,} values in {plural(rows, 'row')} "
                f"({listing(found.spellings.values(), 3)}), but there can be {MAX_CLASSES} classes at most, and each "
                "needs several rows. Merge the rare ones, predict one with positive (--positive), or choose another "
                "column. If it is a number, set task (--task) to regression."
            )
        _warn_of_doubtful(found)
        order = sorted(counts, key=float) if all(map(NUMBER.fullmatch, counts)) else sorted(counts)
        return cls(found.target, [found.spellings[label] for label in order], reason)

    def read(self, table: Table) -> np.ndarray:
        """Each row's class by its position, or UNLABELLED."""

        def unknown(label: str, place: str) -> int:
            raise CatleafError(
                f"{place}: {quote(label)} is none of the classes that the model was trained on "
                f"({listing(self.names)}), so it can never be predicted. Correct it, empty the cell to leave the row "
                "out, or fit again with rows of that class."
            )

        known = {fold(name): at for at, name in enumerate(self.names)}
        return outcomes_of(table, self.target, known, unknown, np.int16)

    def renamed(self, target: str) -> Self:
        return replace(self, target=target)

    def describe(self, mean: list[float], rows: int) -> str:
        commonest = np.argsort(np.negative(mean), kind="stable")
        shares = ", ".join(f"{quote(self.names[at])} {mean[at]:.1%}" for at in commonest[:4])
        about = f"{shares}{' and others' * (len(mean) > 4)} in {plural(rows, 'row')}"
        return f"target {quote(self.target)}: {len(mean)} classes ({self.reason}), {about}; --task changes that"


def _warn_of_doubtful(found: LabelCounts) -> None:
    counts, names = found.counts, found.spellings
    slips = {
        label: usual
        for usual, label in combinations(counts, 2)
        if counts[label] <= _SLIP_SHARE * counts[usual] and is_misspelt(label, usual)
    }
    if slips:
        label, usual = next(iter(slips.items()))
        warn(
            f"{found.where} has {listing(map(names.get, slips))}, which may be misspelt but count as classes of their "
            f"own. {quote(names[label])}, at {found.place(names[label])}, is like {quote(names[usual])}. Correct them."
        )
    usual_rows = sum(counts.values()) / len(counts)
    if few := [names[name] for name, rows in counts.items() if rows < _ENOUGH_ROWS < usual_rows and name not in slips]:
        warn(
            f"{found.where} has fewer than {_ENOUGH_ROWS} rows of {listing(few)}, too few to learn or to judge. "
            f"{quote(few[0])} is at {found.place(few[0])}. Correct or merge them."
        )
    cased = [spelling for spelling in found.written if spelling not in names.values() and spelling.casefold() in names]
    if cased:
        warn(
            f"{found.where} has {listing(cased)} in another case too, and {quote(cased[0])} counts as "
            f"{quote(names[cased[0].casefold()])}. If they are different classes, give them different names."
        )
