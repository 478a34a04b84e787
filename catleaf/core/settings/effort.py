"""What each value of auto.effort buys. Budgets in cells (rows times things) let small tables have more."""

from dataclasses import dataclass, field, fields
from typing import Any


def _by_effort(*values: Any) -> Any:
    """Declare a budget with its value at each effort, from 1 to 5."""
    return field(metadata={"values": values})


@dataclass(frozen=True)
class Effort:
    # The time that a fit takes, about, which auto.minutes plans by.
    cost: float = _by_effort(1, 2.8, 6.5, 12, 25)
    # Keys from the screen, on a table too large for more, and what it may spend on looking.
    keys: int = _by_effort(8, 20, 30, 40, 60)
    screen_cells: float = _by_effort(2e7, 1.5e8, 3e8, 5e8, 8e8)
    # Combinations of large categories, and the cells that they or the screen's keys may fill.
    crosses: int = _by_effort(12, 56, 80, 100, 150)
    key_cells: float = _by_effort(1e6, 2e6, 5e6, 1e7, 2e7)
    # Boosters in the average, and the rows that they may train on in all.
    boosters: int = _by_effort(2, 5, 12, 18, 25)
    booster_rows: float = _by_effort(5e4, 1.5e5, 1e6, 3e6, 1e7)
    learning_rate: float = _by_effort(0.12, 0.06, 0.04, 0.03, 0.02)
    # Tree depths to try, relative to the usual one for the table's size.
    depths: tuple[int, ...] = _by_effort((0,), (0,), (0, 2), (-1, 0, 2), (-2, 0, 2, 4))
    # The fewest networks in the average, their hidden units, the features that each reads, and how long they may train.
    networks: int = _by_effort(0, 1, 3, 8, 15)
    hidden: tuple[int, ...] = _by_effort((64, 32), (64, 32), (128, 64), (128, 64), (192, 96))
    network_features: int = _by_effort(96, 96, 160, 256, 400)
    network_checks: int = _by_effort(50, 50, 80, 100, 120)
    # The most rows on which a larger network is tried, where the first seems held back.
    larger_network_rows: float = _by_effort(0, 1e5, 5e5, 1e6, 3e6)
    # Extra trees, and the most rows on which they are tried.
    extra_trees: int = _by_effort(0, 75, 150, 240, 300)
    extra_tree_rows: float = _by_effort(0, 1e4, 1e5, 2e5, 5e5)
    # Made features to keep, and the numbers and categories that they may be made from.
    made: int = _by_effort(0, 12, 20, 24, 30)
    made_numbers: int = _by_effort(0, 16, 24, 32, 40)
    made_categories: int = _by_effort(0, 6, 10, 14, 20)


EFFORTS = {at + 1: Effort(*(budget.metadata["values"][at] for budget in fields(Effort))) for at in range(5)}
