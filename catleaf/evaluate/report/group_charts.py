"""Whether the members of a group share their outcome."""

import numpy as np

from catleaf.evaluate.report.charts import Chart, bar_chart
from catleaf.prepare.rows import Examples
from catleaf.validation.split import middle_ranks

_LARGEST_SIZE_SHOWN = 12
_SIZES_IN_DETAIL = range(3, 8)
_FIFTHS = ["0–20", "20–40", "40–60", "60–80", "80–100"]
_WORDS = {
    "binary": ("Outcome rate of the other members, %", "Rows at both ends mean that groups share a fate."),
    "multiclass": ("Other members in the row's own class, %", "Rows at the right mean that groups share a class."),
    "regression": ("Mean percentile of the other members", "Rows at both ends mean that groups have like values."),
}


def group_charts(training: Examples) -> list[Chart]:
    group = training.rows.group
    if group is None:
        return []
    sizes = _over_others(group, np.ones(len(group))).astype(int) + 1
    rows = np.bincount(np.minimum(sizes, _LARGEST_SIZE_SHOWN))[1:]
    names = [f"{size}{'+' if size == _LARGEST_SIZE_SHOWN else ''}" for size in range(1, len(rows) + 1)]
    groups = np.bincount(np.minimum(sizes, _LARGEST_SIZE_SHOWN), 1 / sizes)[1:].round()
    axis, reading = _WORDS[training.task.name]
    others = _of_others(training, group) / np.maximum(sizes - 1, 1)

    def outcomes(title: str, members: np.ndarray, note: str = "") -> list[Chart]:
        counts = np.bincount(np.clip(others[members] * 5, 0, 4).astype(int), minlength=5)
        return [bar_chart(title, _FIFTHS, counts.tolist(), (axis, "Rows"), note)] * bool(members.any())

    return [
        bar_chart(
            "Share of rows by group size",
            names,
            (rows / len(group)).tolist(),
            ("Training rows in the group", "Share of rows"),
            percent=True,
        ),
        bar_chart("Groups by size", names, groups.tolist(), ("Training rows in the group", "Groups")),
        *outcomes("Group target, groups of 3+", sizes >= 3, reading),
        *(chart for size in _SIZES_IN_DETAIL for chart in outcomes(f"Group target, groups of {size}", sizes == size)),
    ]


def _of_others(training: Examples, group: np.ndarray) -> np.ndarray:
    """Summed over the other members of each row's group: their outcomes, their ranks, or their sharing its class."""
    y = training.y
    if training.task.name != "multiclass":
        return _over_others(group, y if training.task.name == "binary" else middle_ranks(y))
    alike = np.unique(group.astype(np.int64) * training.task.width + y, return_inverse=True)[1]
    return _over_others(np.where(group < 0, -1, alike), np.ones(len(y)))


def _over_others(group: np.ndarray, amount: np.ndarray) -> np.ndarray:
    return np.where(group < 0, 0, np.bincount(group + 1, amount)[group + 1] - amount)
