"""What each value of auto.effort buys. Budgets in cells (rows times things) let small tables have more."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Effort:
    # Keys from the screen, and what it may spend on looking.
    keys: int
    screen_cells: float
    # Combinations of large categories.
    crosses: int
    cross_cells: float
    # Boosters in the average, and the rows that they may train on in all.
    boosters: int
    booster_rows: float
    learning_rate: float
    # Tree depths to try, relative to the usual one for the table's size.
    depths: tuple[int, ...]
    # The fewest networks in the average, their hidden units, the features that each reads, and how long they may train.
    networks: int
    hidden: tuple[int, ...]
    network_features: int
    network_checks: int
    # Extra trees, and the most rows on which they are tried.
    extra_trees: int
    extra_tree_rows: float
    # Made features to keep, and the numbers and categories that they may be made from.
    made: int
    made_numbers: int
    made_categories: int


# One column for each effort, from 1 to 5.
_BUDGETS: dict[str, tuple[Any, ...]] = {
    "keys": (8, 20, 30, 40, 60),
    "screen_cells": (2e7, 1.5e8, 3e8, 5e8, 8e8),
    "crosses": (12, 56, 80, 100, 150),
    "cross_cells": (1e6, 2e6, 5e6, 1e7, 2e7),
    "boosters": (2, 5, 12, 18, 25),
    "booster_rows": (5e4, 1.5e5, 1e6, 3e6, 1e7),
    "learning_rate": (0.12, 0.06, 0.04, 0.03, 0.02),
    "depths": ((0,), (0,), (0, 2), (-1, 0, 2), (-2, 0, 2, 4)),
    "networks": (0, 1, 3, 8, 15),
    "hidden": ((64, 32), (64, 32), (128, 64), (128, 64), (192, 96)),
    "network_features": (96, 96, 160, 256, 400),
    "network_checks": (50, 50, 80, 100, 120),
    "extra_trees": (0, 75, 150, 240, 300),
    "extra_tree_rows": (0, 1e4, 1e5, 2e5, 5e5),
    "made": (0, 12, 20, 24, 30),
    "made_numbers": (0, 16, 24, 32, 40),
    "made_categories": (0, 6, 10, 14, 20),
}
EFFORTS = {at + 1: Effort(**{name: values[at] for name, values in _BUDGETS.items()}) for at in range(5)}
