"""What a threshold can be chosen for, as `train.threshold` spells it."""

import math
from dataclasses import dataclass

_NUMBERS_TAKEN = {"accuracy": 0, "f1": 0, "recall": 1, "precision": 1, "top": 1, "cost": 2}
_SPELLINGS = "a number between 0 and 1, or a goal: accuracy, f1, recall:0.8, precision:0.6, top:0.05 or cost:1:20"


@dataclass(frozen=True)
class Goal:
    kind: str
    # The recall or precision to reach, or the share of rows to flag.
    share: float | None = None
    false_alarm_cost: float = 1.0
    miss_cost: float = 1.0

    @property
    def by_rank(self) -> bool:
        """Whether it asks for a share of the rows, or of the positive ones, whatever their probabilities are."""
        return self.kind in ("top", "recall")

    @classmethod
    def of(cls, text: str) -> "Goal":
        """Parse a goal. The messages follow "train.threshold is ..., but it"."""
        kind, *rest = text.split(":")
        numbers = [_number(part) for part in rest]
        if _NUMBERS_TAKEN.get(kind) != len(numbers) or any(map(math.isnan, numbers)):
            raise ValueError(f"should be {_SPELLINGS}")
        if kind == "cost":
            if not all(1e-30 < cost < 1e30 for cost in numbers):
                raise ValueError("should have two costs above 0, of a false alarm and then of a miss, as in cost:1:20")
            return cls(kind, None, *numbers)
        if numbers and not 0 < numbers[0] <= 1:
            meant = numbers[0] / 100 if 1 < numbers[0] <= 100 else 0.2
            raise ValueError(f"should have a share above 0 and up to 1, as in {kind}:{meant:g}")
        return cls(kind, *numbers)


def checked_threshold(value: object) -> float | str:
    number = _number(value) if isinstance(value, str | float) else math.nan
    if 0 < number < 1:
        return number
    Goal.of(text := "".join(str(value).lower().split()))
    return text


def _number(value: str | float) -> float:
    try:
        return float(value)
    except ValueError:
        return math.nan
