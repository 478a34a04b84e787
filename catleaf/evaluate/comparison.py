"""Ranking runs, and telling real differences from noise by pairing them row for row."""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from catleaf.core.errors import CatleafError, listing, quote, suggest
from catleaf.evaluate.assessment import Assessment
from catleaf.tasks import Scored, Task
from catleaf.tasks.labels import fold
from catleaf.tasks.multiclass import Multiclass


@dataclass
class Run:
    name: str
    parameters: dict[str, Any]
    held_out: Scored
    cross_validated: Scored | None = None
    # Where DVC has its files.
    revision: str = "workspace"

    @classmethod
    def of(cls, name: str, assessment: Assessment, revision: str = "workspace") -> "Run":
        return cls(name, assessment.parameters, assessment.scored, assessment.cross_validated, revision)

    def has_rows_of(self, other: "Run") -> bool:
        """Whether both held out the same rows."""
        return _same_rows(self.held_out.pooled(), other.held_out.pooled())

    def repeats(self, other: "Run") -> bool:
        alike = np.array_equal(self.held_out.prediction, other.held_out.prediction)
        return alike and self.parameters == other.parameters


@dataclass
class Entry:
    name: str
    parameters: dict[str, Any]
    auc: float
    loss: float
    # From the baseline's AUC or loss, whichever ranks the runs, with half the width of its interval.
    difference: float
    margin: float
    verdict: str

    @property
    def estimate(self) -> tuple[float, float, float]:
        """The difference, and its interval's two ends."""
        return self.difference, self.difference - self.margin, self.difference + self.margin


@dataclass
class Comparison:
    cross_validated: bool
    rows: int
    baseline: str
    parameters: list[str]
    entries: list[Entry]
    problems: list[str]
    caveats: list[str]
    task: Task
    by_loss: bool

    def entry(self, name: str) -> Entry | None:
        return next((entry for entry in self.entries if entry.name == name), None)


def compare(runs: list[Run], baseline: str | None, problems: list[str], by_loss: bool = False) -> Comparison:
    """Rank runs and pair each with the baseline: by loss or, with two outcomes and no `by_loss`, by AUC."""
    if len(runs) < 2:
        found = f"There {'is one run' if runs else 'are no runs'} to compare, and it takes two"
        remedy = "Try `dvc exp run -S gb.n_estimators=200`, or name earlier runs from `dvc exp list --all-commits`."
        raise CatleafError(". ".join([found, *problems, remedy]))
    by_name = {run.name: run for run in runs}
    if baseline is not None and baseline not in by_name:
        raise CatleafError(f"There is no run {quote(baseline)}. {suggest(baseline, by_name)}")
    validated = [(run.name, run.cross_validated.pooled()) for run in runs if run.cross_validated]
    use_cv = any(
        baseline in (None, name, other) and _same_rows(rows, others)
        for (name, rows), (other, others) in combinations(validated, 2)
    )
    used = {run.name: run.cross_validated if use_cv else run.held_out for run in runs}
    scored = {name: rows.pooled() for name, rows in used.items() if rows is not None}
    partners = {name: [other for other in scored if _same_rows(rows, scored[other])] for name, rows in scored.items()}
    if baseline is None:
        # Among the runs that can be paired at all, the one most like the first: usually the last commit itself.
        baseline = min(scored, key=lambda name: (len(partners[name]) < 2, len(_differing([runs[0], by_name[name]]))))
    paired = [by_name[name] for name in partners[baseline]]
    if len(paired) < 2:
        raise CatleafError(
            f"{listing(name for name in by_name if name != baseline)} and {quote(baseline)} were scored on "
            "different rows, so they cannot be paired. Give them the same target and weights."
        )
    for run in runs:
        if run.name not in partners[baseline]:
            why = "was scored on other rows than the baseline" if run.name in scored else "was not cross-validated"
            problems = [*problems, f"{run.name} {why}, so it is not paired"]
    parameters, task = _differing(paired), scored[baseline].task
    by_loss = by_loss or task.name != "binary"
    measure = task.loss_estimate if by_loss else task.auc_estimate
    reference, sign = measure(scored[baseline]), -1 if by_loss else 1
    if math.isnan(reference.value):
        raise CatleafError("The scored rows have one outcome only, so they have no AUC. Compare on more rows.")
    entries = []
    for run in paired:
        rows = scored[run.name]
        estimate = measure(rows)
        change = estimate - reference
        margin = change.margin(comparisons=len(paired) - 1)
        verdict = "baseline" if run.name == baseline else _verdict(sign * change.value, margin)
        shown, auc = {name: run.parameters.get(name) for name in parameters}, rows.auc if by_loss else estimate
        entries.append(Entry(run.name, shown, auc.value, rows.loss, change.value, margin, verdict))
    entries.sort(key=lambda entry: entry.loss if by_loss else -entry.auc)
    caveats = ["Rows of new entities and of known ones count alike."] if by_name[baseline].held_out.known else []
    return Comparison(use_cv, len(scored[baseline].y), baseline, parameters, entries, problems, caveats, task, by_loss)


def _verdict(gain: float, margin: float) -> str:
    if abs(gain) > margin:
        return "better" if gain > 0 else "worse"
    return "within noise"


def _same_rows(scored: Scored, other: Scored) -> bool:
    if scored.task.name != other.task.name or not np.array_equal(scored.records, other.records):
        return False
    # Each model scales weights by its own training rows, and numbers the classes that those rows have.
    weighed_alike = np.allclose(scored.weights / scored.weights.sum(), other.weights / other.weights.sum(), atol=0)
    return (
        weighed_alike
        and np.array_equal(scored.fold, other.fold)
        and np.array_equal(_outcomes(scored), _outcomes(other))
    )


def _outcomes(scored: Scored) -> np.ndarray:
    task = scored.task
    return np.array([fold(name) for name in task.classes])[scored.y] if isinstance(task, Multiclass) else scored.y


def _differing(runs: list[Run]) -> list[str]:
    names = dict.fromkeys(name for run in runs for name in run.parameters)
    return [name for name in names if any(run.parameters.get(name) != runs[0].parameters.get(name) for run in runs)]
