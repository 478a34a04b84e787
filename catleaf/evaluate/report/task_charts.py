"""The charts of the scored rows, which differ by task."""

import numpy as np

from catleaf.evaluate.curves import curves
from catleaf.evaluate.report.charts import Axis, Chart, Point
from catleaf.tasks import Scored

_SCATTERED_ROWS = 600
_ERROR_BARS = 21


def task_charts(scored: Scored) -> list[Chart]:
    if scored.y.min() == scored.y.max():
        return []
    points = {name: [(x, y) for x, y in map(dict.values, curve)] for name, curve in curves(scored).items()}
    if scored.task.name == "regression":
        return _of_a_number(scored, points["calibration"])
    return _of_classes(scored, points)


def _of_classes(scored: Scored, points: dict[str, list[Point]]) -> list[Chart]:
    two, top = scored.task.name == "binary", max(max(point) for point in points["calibration"])
    rate = scored.task.mean(scored.y, scored.weight) if two else 1 / len(np.unique(scored.y))
    note = "The mean of each class against the rest. " * (not two) + "Dashed: chance."

    def share(label: str, high: float = 1) -> Axis:
        return Axis.around(label, [0, high], percent=True)

    def curve(title: str, name: str, across: str, y: Axis, chance: tuple[float, float]) -> Chart:
        return Chart(title, share(across), y, note, points[name], guide=[(0, chance[0]), (1, chance[1])])

    lifts = Axis.around("Times the base rate", [0, *(lift for _, lift in points["lift"])])
    return [
        curve("ROC", "roc", "False positive rate", share("True positive rate"), (0, 1)),
        curve("Precision and recall", "precision_recall", "Recall", share("Precision"), (rate, rate)),
        Chart(
            "Calibration",
            share("Predicted" if two else "Probability of the answer", top),
            share("Observed" if two else "Answers that were right", top),
            "Each dot is a tenth of the rows. Dashed: perfect.",
            line=points["calibration"],
            dots=points["calibration"],
            guide=[(0, 0), (top, top)],
        ),
        curve("Lift", "lift", "Share of rows, highest scores first", lifts, (1, 1)),
    ]


def _of_a_number(scored: Scored, tenths: list[Point]) -> list[Chart]:
    errors = scored.y - scored.prediction
    some = np.random.RandomState(0).permutation(len(errors))[:_SCATTERED_ROWS]
    predicted, observed = scored.prediction[some], scored.y[some]
    ends, means = _most(np.append(predicted, observed)), [value for point in tenths for value in point]
    across, up = Axis.around("Predicted", _most(predicted)), Axis.around("Observed − predicted", _most(errors))
    edges = np.linspace(up.low, up.high, _ERROR_BARS)
    shares = np.histogram(np.clip(errors, up.low, up.high), edges, weights=scored.weights)[0] / scored.weights.sum()
    note = f"{len(some):,} rows. Those beyond an axis lie on its edge."
    residuals = list(zip(predicted, errors[some], strict=True))

    def diagonal(title: str, values: list[float], note: str, **drawn: list[Point]) -> Chart:
        x, y = Axis.around("Predicted", values), Axis.around("Observed", values)
        return Chart(title, x, y, f"{note} Dashed: perfect.", guide=[(x.low, x.low), (x.high, x.high)], **drawn)  # type: ignore[arg-type]

    return [
        diagonal("Predicted against observed", ends, note, cloud=list(zip(predicted, observed, strict=True))),
        Chart("Residuals", across, up, note, cloud=residuals, guide=[(across.low, 0), (across.high, 0)]),
        Chart(
            "Size of the errors",
            up,
            Axis.around("Share of rows", [0, shares.max()], percent=True),
            "The outer bars hold all errors beyond them.",
            bars=list(zip((edges[1:] + edges[:-1]) / 2, shares, strict=True)),
        ),
        diagonal("Calibration", means, "Each dot is a tenth of the rows.", line=tenths, dots=tenths),
    ]


def _most(values: np.ndarray) -> list[float]:
    """The range of nearly all values, so that a few far ones do not crowd the others into a corner."""
    return list(np.quantile(values, [0.005, 0.995]).tolist())
