"""Evidence against a column, graded by how easily an honest column could show the same."""

from dataclasses import dataclass
from enum import IntEnum, auto


class Grade(IntEnum):
    """Each grade asks for what the one before it does, and more, before the column is left out."""

    # No honest column shows it.
    MARK = auto()
    # Honest columns show it where the outcomes are easily told apart, so the other columns must not be as strong.
    SIGN = auto()
    # So does the outcome's only cause, so the other columns must tell something too, or it must lie around 0 and 1.
    FIT = auto()
    # So does a strong cause among others, so the column must be unrelated to them once the outcome is known.
    COPY = auto()
    # The column is merely strong, and stays.
    STRENGTH = auto()


@dataclass
class Suspect:
    evidence: str
    # The columns that the evidence is about, with the likeliest to have been recorded afterwards last.
    columns: list[str]
    grade: Grade
    check: str = "column"
    # Whether every one of the columns is at fault, as the parts of a total are, and not just the last.
    all_at_fault: bool = False

    @property
    def at_fault(self) -> list[str]:
        return self.columns if self.all_at_fault else self.columns[-1:]
