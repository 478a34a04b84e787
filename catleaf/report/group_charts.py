"""Whether the members of a group share their outcome."""

import numpy as np

from catleaf.features.sums import LevelSums
from catleaf.prepare.rows import Examples
from catleaf.report.charts import Chart, bar_chart

_LARGEST_SIZE_SHOWN = 12
_SIZES_IN_DETAIL = range(3, 8)
_FIFTHS = ["0–20", "20–40", "40–60", "60–80", "80–100"]


def group_charts(training: Examples) -> list[Chart]:
    group = training.rows.group
    if group is None:
        return []
    y = training.task.contrast(training.y)
    positives, sizes = LevelSums.of(group, y, np.ones(len(group)), int(group.max()) + 1).at(group)
    sizes = np.maximum(sizes, 1).astype(int)
    rows = np.bincount(np.minimum(sizes, _LARGEST_SIZE_SHOWN))[1:]
    names = [f"{size}{'+' if size == _LARGEST_SIZE_SHOWN else ''}" for size in range(1, len(rows) + 1)]
    groups = np.bincount(np.minimum(sizes, _LARGEST_SIZE_SHOWN), 1 / sizes)[1:].round()
    others = (positives - y) / np.maximum(sizes - 1, 1)

    def outcomes(title: str, members: np.ndarray, note: str = "") -> list[Chart]:
        counts = np.bincount(np.minimum(others[members] * 5, 4).astype(int), minlength=5)
        return [
            bar_chart(title, _FIFTHS, counts.tolist(), ("Outcome rate of the other members, %", "Rows"), note)
        ] * bool(members.any() and training.task.name == "binary")

    return [
        bar_chart(
            "Share of rows by group size",
            names,
            (rows / len(group)).tolist(),
            ("Training rows in the group", "Share of rows"),
            percent=True,
        ),
        bar_chart("Groups by size", names, groups.tolist(), ("Training rows in the group", "Groups")),
        *outcomes(
            "Group target, groups of 3+",
            sizes >= 3,
            "Rows at both ends mean that groups share a fate.",
        ),
        *(chart for size in _SIZES_IN_DETAIL for chart in outcomes(f"Group target, groups of {size}", sizes == size)),
    ]
