"""Leaves as rules in the user's own column names and values."""

from dataclasses import dataclass

import numpy as np

from catleaf.evaluate.raw_values import roundest
from catleaf.features.blocks.plain import with_fallback
from catleaf.features.sampling import corrected, down_sampled
from catleaf.model.drift.histograms import CROWD
from catleaf.model.fitted import Model
from catleaf.prepare.rows import Examples
from catleaf.tables.types.keys import as_keys
from catleaf.tasks.multiclass import Multiclass
from catleaf.trees.nodes import Nodes

_TREES_SEARCHED = 60
_ROWS_SEARCHED = 20_000
_RULES_EACH_WAY = 4
_MAX_OVERLAP = 0.5
# A split on the way to a leaf: the column of the matrix, the node, and whether the way goes left.
Step = tuple[int, int, bool]


@dataclass
class RangeCondition:
    """low <= value < high, where either bound may be absent."""

    name: str
    low: float | None
    high: float | None
    or_missing: bool
    only_missing: bool = False

    @property
    def text(self) -> str:
        if self.only_missing:
            return "is missing"
        bounds = [
            f"{sign} {self._show(bound)}" for sign, bound in (("≥", self.low), ("<", self.high)) if bound is not None
        ]
        return (" and ".join(bounds) or "is not missing") + (", or is missing" if self.or_missing else "")

    def _show(self, bound: float) -> str:
        return np.format_float_positional(bound, trim="-") if abs(bound) < 1e16 else repr(bound)


@dataclass
class LevelCondition:
    """The value is among `values` or, if negated, is not. None stands for a missing value."""

    name: str
    values: list[str | None]
    negated: bool
    # Those of the values that a page may show.
    common: list[str | None]

    @property
    def rare(self) -> int:
        return len(self.values) - len(self.common)

    @property
    def text(self) -> str:
        if len(self.values) == 1:
            return "is not" if self.negated else "is"
        return "is none of" if self.negated else "is one of"


@dataclass
class Rule:
    conditions: list[RangeCondition | LevelCondition]
    rows: int
    # The mean outcome there or, with several classes, the share of the class `label`.
    rate: float
    label: str | None = None


class RuleBook:
    """Turns the model's leaves into rules, measured on the training rows as the model saw them."""

    def __init__(self, model: Model, examples: Examples, matrix: np.ndarray) -> None:
        self.model, self.examples, self.matrix, self.kept_negatives = model, examples, matrix, 1.0
        if len(matrix) < len(examples):
            self.examples, self.kept_negatives = down_sampled(examples, model.settings), model.encoder.kept_negatives
        trees = model.blend.trees
        self.ensemble = model.encoder.trees or (trees.ensembles[0] if trees else None)

    def strongest(self) -> list[Rule]:
        """The leaves that lie furthest from the base rate for their size, without near repeats."""
        if not self.ensemble:
            return []
        nodes = self.ensemble.nodes
        sample = np.random.RandomState(0).permutation(len(self.matrix))[:_ROWS_SEARCHED]
        matrix = np.asfortranarray(self.matrix[sample])
        y, weight, task = self.examples.y[sample], self.examples.weight[sample], self.examples.task
        usual = task.mean(y, weight)
        candidates = []
        for leaves in nodes.by_tree(nodes.leaves)[:_TREES_SEARCHED]:
            for leaf in leaves[np.argsort(-nodes.cover[leaves], kind="stable")[:32]]:
                members = reaches(nodes, leaf, matrix)
                if nodes.parents[leaf] >= 0 and members.sum() >= CROWD:
                    excess = np.subtract(task.mean(y[members], weight[members]), usual).max()
                    strength = excess * members.sum() ** 0.5
                    candidates.append((strength, np.packbits(members), leaf))
        candidates.sort(key=lambda candidate: -candidate[0])
        rules = []
        for sign in (1, -1) if task.width == 1 else (1,):
            chosen: list[np.ndarray] = []
            for strength, members, leaf in candidates[::sign]:
                if (
                    len(chosen) < _RULES_EACH_WAY * min(task.width, 2)
                    and strength * sign > 0
                    and all(_overlap(members, other) < _MAX_OVERLAP for other in chosen)
                ):
                    chosen.append(members)
                    rules.append(self.rule(nodes, leaf))
        return sorted(rules, key=lambda rule: -rule.rate)

    def rule(self, nodes: Nodes, leaf: int) -> Rule:
        # A category's flags are tested one by one, and make one condition together.
        encoder, rows = self.model.encoder, self.examples.rows
        splits: dict[tuple[bool, int], list[Step]] = {}
        for node, left in nodes.path(leaf):
            shown = encoder.shown_columns[at := int(nodes.feature[node])]
            splits.setdefault((shown is None, shown.column if shown else at), []).append((at, node, left))
        conditions: list[RangeCondition | LevelCondition] = []
        for (is_new_feature, at), steps in splits.items():
            seen = self.matrix[:, steps[0][0]]
            if is_new_feature:
                block, output = encoder.origins[at]
                conditions.append(_range(encoder.blocks[block].title(output), seen, seen, nodes, steps))
            elif rows.features[at].kind == "code":
                conditions.append(self._choice(at, nodes, steps))
            else:
                conditions.append(_range(rows.features[at].name, rows.columns[at], seen, nodes, steps))
        members, task = reaches(nodes, leaf, self.matrix), self.examples.task
        if not (count := int(members.sum())):
            return Rule(conditions, 0, float("nan"))
        mean = task.mean(self.examples.y[members], self.examples.weight[members])
        if isinstance(task, Multiclass):
            at = int(np.subtract(mean, self.model.base_rate).argmax())
            return Rule(conditions, count, mean[at], task.classes[at])
        return Rule(conditions, count, float(corrected(mean, self.kept_negatives)) if self.kept_negatives < 1 else mean)

    def _choice(self, prepared: int, nodes: Nodes, steps: list[Step]) -> LevelCondition:
        maker = self.model.preparation.preparer.makers[prepared]
        assert maker.vocabulary is not None
        codes = np.arange(-1, len(maker.vocabulary) + 1)
        allowed = np.ones(len(codes), bool)
        for at, node, left in steps:
            shown = self.model.encoder.shown_columns[at]
            assert shown
            levels = self.model.encoder.features[at].levels
            values = with_fallback(codes, levels, shown.fallback) if shown.code is None else codes == shown.code
            allowed &= (values < nodes.threshold[node]) == left
        # Unseen values cannot be listed, so the list is of the side that they do not take.
        negated = bool(allowed[-1])
        listed = codes[allowed != negated]
        known = as_keys(maker.vocabulary.levels.take(present := listed[listed >= 0])).to_pylist()
        sizes = np.bincount(self.examples.rows.columns[prepared] + 1, minlength=len(codes))
        missing = [None] * bool(-1 in listed and (sizes[0] or not known))
        common = [value for value, size in zip(known, sizes[present + 1], strict=True) if size >= CROWD]
        return LevelCondition(maker.feature.name, known + missing, negated, common + missing)


def reaches(nodes: Nodes, leaf: int, matrix: np.ndarray) -> np.ndarray:
    members = np.ones(len(matrix), bool)
    for node, left in nodes.path(leaf):
        values = matrix[:, nodes.feature[node]]
        members &= (
            ~(values >= nodes.threshold[node]) if nodes.missing_left[node] else values < nodes.threshold[node]
        ) == left
    return members


def _overlap(members: np.ndarray, other: np.ndarray) -> float:
    return float(np.unpackbits(members & other).sum() / np.unpackbits(members | other).sum())


def _range(name: str, values: np.ndarray, seen: np.ndarray, nodes: Nodes, steps: list[Step]) -> RangeCondition:
    """Describe the splits on one number as a range. `seen` is what the tree got for each of the user's `values`."""
    known, narrow = values[~np.isnan(values)].astype(np.float64), seen[~np.isnan(values)]
    low = max((nodes.threshold[node] for _, node, left in steps if not left), default=-np.inf)
    high = min((nodes.threshold[node] for _, node, left in steps if left), default=np.inf)
    or_missing = len(known) < len(values) and all(bool(nodes.missing_left[node]) == left for _, node, left in steps)
    if not ((narrow >= low) & (narrow < high)).any():
        return RangeCondition(name, None, None, or_missing, only_missing=True)
    return RangeCondition(name, _bound(low, known, narrow), _bound(high, known, narrow), or_missing)


def _bound(threshold: float, known: np.ndarray, narrow: np.ndarray) -> float | None:
    """The shortest number that cuts the column's own values just as the tree's float32 threshold does."""
    below, above = known[narrow < threshold], known[narrow >= threshold]
    if not len(below) or not len(above):
        return None
    last, first = below.max(), above.min()
    return roundest(last, first, or_high=int((above == first).sum()) >= CROWD)
