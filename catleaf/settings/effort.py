"""What each value of auto.effort buys. Budgets in cells (rows times things) let small tables have more."""

from dataclasses import dataclass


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
    networks: int = 0
    hidden: tuple[int, ...] = (64, 32)
    network_features: int = 96
    network_checks: int = 50
    # Made features to keep, and the numbers and categories that they may be made from.
    made: int = 0
    made_numbers: int = 16
    made_categories: int = 6


EFFORTS = {
    1: Effort(8, 2e7, 12, 1e6, 2, 5e4, 0.12, (0,)),
    2: Effort(20, 1.5e8, 56, 2e6, 5, 1.5e5, 0.06, (0,), 1, made=12),
    3: Effort(30, 3e8, 80, 5e6, 12, 1e6, 0.04, (0, 2), 3, (128, 64), 160, 80),
    4: Effort(40, 5e8, 100, 1e7, 18, 3e6, 0.03, (-1, 0, 2), 8, (128, 64), 256, 100),
    5: Effort(60, 8e8, 150, 2e7, 25, 1e7, 0.02, (-2, 0, 2, 4), 15, (192, 96), 400, 120),
}
