"""Rows that leave out their last cells, where the rows above show that those are mostly blank."""

from catleaf.tables.table import Origin
from catleaf.tables.types.keys import MISSING_MARKERS

_BLANKS = {"", *MISSING_MARKERS}
_TELLING_ROWS = 50
# A row that lacks one cell may as well have lost a delimiter.
_MIN_LEFT_OUT = 2


class BlankEnds:
    def __init__(self, width: int, origin: Origin) -> None:
        self.width, self.origin = width, origin
        # How many whole rows have had their last value in each column.
        self.last_filled = [0] * (width + 1)
        self.noted = False

    def padded(self, cells: list[str], line: int) -> list[str]:
        """Take in the next row, and add the blanks that it has plainly left out."""
        filled = len(cells)
        if filled == self.width:
            while filled and cells[filled - 1].lower() in _BLANKS:
                filled -= 1
            self.last_filled[filled] += 1
        elif filled <= self.width - _MIN_LEFT_OUT:
            rows = sum(self.last_filled)
            if rows >= _TELLING_ROWS and self.last_filled[filled] > rows / 2:
                if not self.noted:
                    self.origin.notes.append(f"took the last cells for blank where rows lack them, from line {line:,}")
                self.noted = True
                return cells + [""] * (self.width - filled)
        return cells
