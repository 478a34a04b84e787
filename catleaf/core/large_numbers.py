"""Large numbers in few characters."""

import math

UNITS = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))


def abridged(number: float, digits: int = 4) -> str | None:
    """A number of a million or more in a few digits and a letter, such as 1.235B. None for any other."""
    rounded = float(f"{number:.{digits}g}")
    if not 1e6 <= abs(rounded) < 1e15:
        return None
    size, letter = next(unit for unit in UNITS if abs(rounded) >= unit[0])
    return f"{rounded / size:.{digits - 1 - int(math.log10(abs(rounded) / size))}f}{letter}"
