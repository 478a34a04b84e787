"""The target column as several classes."""

from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Self

import numpy as np

from catleaf.runtime.errors import CatleafError, listing, plural, quote, warn
from catleaf.saved.records import saved
from catleaf.tables.table import Table
from catleaf.tasks.labels import NUMBER, Distinct, fold, outcomes_of

# Boosting grows a tree for each class in every round.
MAX_CLASSES = 256
_ENOUGH_ROWS = 5
_ROWS_TO_TELL_NAMES = 50


@saved("classes")
@dataclass
class Classes:
    target: str
    names: list[str]
    reason: str

    @classmethod
    def of(cls, found: Distinct, reason: str) -> "Classes":
        counts, rows = found.counts, sum(found.counts.values())
        if len(counts) > MAX_CLASSES or (rows >= _ROWS_TO_TELL_NAMES and len(counts) > rows / 2):
            raise CatleafError(
                f"{found.where} has {len(counts):,} values in {plural(rows, 'row')} "
                f"({listing(found.spellings.values(), 3)}), but there can be {MAX_CLASSES} classes at most, and each "
                "needs several rows. Merge the rare ones, predict one with --positive, or choose another column."
            )
        if few := [label for label, count in counts.items() if count < _ENOUGH_ROWS < rows / len(counts)]:
            close = get_close_matches(few[0], [label for label in counts if label not in few], 1, 0.8)
            first = found.spellings[few[0]]
            hint = f" and may be {quote(found.spellings[close[0]])} misspelt" if close else ""
            warn(
                f"{found.where} has fewer than {_ENOUGH_ROWS} rows of {listing(map(found.spellings.get, few))}, too "
                f"few to learn or to judge. {quote(first)} is at {found.place(first)}{hint}. Correct or merge them."
            )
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
