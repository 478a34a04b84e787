"""The automatic model's features: how each column is treated, and which keys earn statistics."""

from dataclasses import dataclass, field, replace

import numpy as np

from catleaf.features.encoder import Encoder
from catleaf.features.keys import Key, Layout, Part, asked_keys
from catleaf.features.screen import Combination, Crossings, Screen, finer_combinations
from catleaf.prepare.rows import Examples, Rows
from catleaf.prepare.split import Fold, validation_folds
from catleaf.prepare.vocabulary import Vocabulary
from catleaf.runtime.errors import listing
from catleaf.settings.effort import EFFORTS, Effort
from catleaf.settings.sections import Settings, TargetStatistics
from catleaf.tables.column_types import looks_like_codes, numbers_the_rows
from catleaf.tasks.loss import log_loss
from catleaf.trees.ensemble import to_probability
from catleaf.trees.grow import run_xgboost

_SMALL_LEVELS = 32
_MIN_FLAG_WEIGHT = 5
_RANGES = 16
_SCREEN_ROWS = (500, 400_000)
# The screen's own statistics must not leak, whichever scheme the user has asked for.
_SAFE = TargetStatistics(scheme="kfold", folds=5)


@dataclass
class Treatment:
    """The prepared features, sorted by how they are used."""

    numbers: list[int] = field(default_factory=list)
    small: list[int] = field(default_factory=list)
    large: list[int] = field(default_factory=list)
    # Whole numbers that are really categories: they stay numbers, and get statistics too.
    codes: list[int] = field(default_factory=list)
    ignored: list[int] = field(default_factory=list)


def auto_layout(examples: Examples, settings: Settings) -> Layout:
    rows, effort = examples.rows, EFFORTS[settings.auto.effort]
    treatment = _treat(rows)
    layout = _base_layout(examples, treatment, settings)
    layout.decisions = _describe(treatment, rows)
    if len(examples) >= _SCREEN_ROWS[0]:
        random = np.random.RandomState(settings.auto.seed)
        sample = examples.take(np.sort(random.permutation(len(examples))[: _SCREEN_ROWS[1]]))
        named = {key.name for key in layout.keys}
        found = [Key.of(parts, rows) for parts in _earned(sample, layout, treatment, effort, settings.auto.seed)]
        if found := [key for key in found if key.name not in named]:
            layout.keys += found
            layout.decisions.append(f"keys that earned statistics: {listing((key.name for key in found), 6)}")
    return layout


def _treat(rows: Rows) -> Treatment:
    treatment = Treatment()
    partitions = set()
    for at, (feature, values) in enumerate(zip(rows.features, rows.columns, strict=True)):
        constant = bool((values == values[0]).all() or np.isnan(values).all())
        if constant or (feature.name in rows.id_ranks and numbers_the_rows(feature.name, values)):
            treatment.ignored.append(at)
        elif feature.kind != "code" and not looks_like_codes(feature.name, values):
            treatment.numbers.append(at)
        # Codes follow first appearance, so two columns that rename each other have the same ones.
        elif (partition := Vocabulary.fit(Part(at).values(rows))[1].tobytes()) in partitions:
            (treatment.ignored if feature.kind == "code" else treatment.numbers).append(at)
        else:
            partitions.add(partition)
            kind = "codes" if feature.kind != "code" else "small" if feature.levels <= _SMALL_LEVELS else "large"
            getattr(treatment, kind).append(at)
    if len(treatment.ignored) == len(rows.features) and rows.group is None:
        # Trees need some feature, if only to answer with the base rate.
        return Treatment(numbers=treatment.ignored)
    return treatment


def _base_layout(examples: Examples, treatment: Treatment, settings: Settings) -> Layout:
    rows = examples.rows
    plain, flags = [*treatment.numbers, *treatment.codes], []
    for at in treatment.small:
        weights = np.bincount(rows.columns[at] + 1, examples.weight)
        common = np.flatnonzero(weights >= _MIN_FLAG_WEIGHT * min(1, examples.weight.mean())) - 1
        if np.count_nonzero(weights) <= 2 or not len(common):
            plain.append(at)
        else:
            flags += [[at, int(code)] for code in common]
    singles = [Key.of([Part(at)], rows) for at in (*treatment.large, *treatment.codes)]
    keys = [*Key.of_groups(rows), *singles, *asked_keys(rows, settings)]
    return Layout(keys, settings.loo.counts, plain, flags, levels=treatment.small)


def _earned(examples: Examples, layout: Layout, treatment: Treatment, effort: Effort, seed: int) -> list[list[Part]]:
    folds = validation_folds(examples, seed)
    if not folds:
        return []
    many_levels = [*treatment.large, *treatment.codes]
    parts = [Part(at) for at in (*many_levels, *treatment.small)]
    parts += [part for at in treatment.numbers for part in _number_parts(at, examples.rows.columns[at])]
    crossings = Crossings(parts, examples.rows)
    quick = _QuickModel(layout, examples, seed)
    probability, use = quick.probabilities(), quick.use_of_columns()
    order = sorted(
        range(len(parts)),
        key=lambda at: -sum(use.get(name, 0) for name in examples.rows.features[parts[at].feature].sources),
    )
    screen = Screen(
        crossings,
        examples.weight * (examples.y - probability),
        examples.weight * probability * (1 - probability),
    )
    tries = int(np.clip(effort.screen_cells / len(examples), 150, 1000))
    found = screen.search(order, [(at,) for at in range(len(many_levels))], folds[0], effort.keys, tries)

    # Among large categories the worth lies in many sparse combinations and their counts, each too weak
    # for the screen. They are tried as one block instead.
    room = min(effort.crosses, int(effort.cross_cells / len(examples)))
    block = finer_combinations(crossings, [at for at in order if at < len(many_levels)], room)
    block = [key for key in block if set(key) not in map(set, found) and crossings.recurs(key, folds[0])]

    def loss_with(keys: list[Combination]) -> float:
        made = [Key.of([parts[at] for at in key], examples.rows) for key in keys]
        return _held_out_loss(replace(layout, keys=[*layout.keys, *made]), examples, folds[0], seed)

    if block and loss_with(found + block) < loss_with(found):
        found += block
    return [[parts[at] for at in key] for key in found]


def _number_parts(at: int, values: np.ndarray) -> list[Part]:
    """A number is a key as it stands if its values repeat, and by ranges if it has many."""
    known = values[~np.isnan(values)]
    distinct = len(np.unique(known))
    if distinct <= _SMALL_LEVELS:
        return [Part(at)]
    ranges = Part(at, np.unique(np.quantile(known, np.arange(1, _RANGES) / _RANGES)))
    return [ranges, Part(at)] if distinct < len(values) / 2 else [ranges]


class _QuickModel:
    def __init__(self, layout: Layout, examples: Examples, seed: int) -> None:
        self.encoder, self.matrix = Encoder.fit("auto", replace(layout, levels=None), examples, _SAFE)
        rate = examples.base_rate
        parameters = {
            "objective": "binary:logistic",
            "learning_rate": 0.3,
            "max_depth": 4,
            "max_bin": 64,
            "min_child_weight": max(1.0, examples.weight.sum() * rate * (1 - rate) / 400),
            "reg_lambda": 5,
            "seed": seed,
        }
        rounds = int(np.clip(len(examples) * rate * (1 - rate) / 80, 12, 40))
        self.booster = run_xgboost(parameters, self.matrix, examples.y, examples.weight, rounds)

    def probabilities(self, rows: Rows | None = None) -> np.ndarray:
        matrix = self.matrix if rows is None else self.encoder.transform(rows)
        return to_probability(self.booster.inplace_predict(matrix, predict_type="margin"), "logit")

    def use_of_columns(self) -> dict[str, float]:
        use: dict[str, float] = {}
        for name, gain in self.booster.get_score(importance_type="total_gain").items():
            for source in self.encoder.features[int(name[1:])].sources:
                use[source] = use.get(source, 0) + gain
        return use


def _held_out_loss(layout: Layout, examples: Examples, fold: Fold, seed: int) -> float:
    valid = examples.take(fold[1])
    probability = _QuickModel(layout, examples.take(fold[0]), seed).probabilities(valid.rows)
    return log_loss(valid.y, probability, valid.weight)


def _describe(treatment: Treatment, rows: Rows) -> list[str]:
    titles = {
        "numbers": "numbers",
        "small": "small categories, as flags",
        "large": "large categories, as statistics",
        "codes": "whole numbers taken for categories",
        "ignored": "ignored as constants, repeats or row IDs",
    }
    groups = {title: getattr(treatment, name) for name, title in titles.items()}
    return [
        f"{title}: {listing((rows.features[at].name for at in members), 6)}"
        for title, members in groups.items()
        if members
    ]
