"""The automatic model's features: how each column is treated, and which keys earn statistics."""

from dataclasses import dataclass, field

import numpy as np

from catleaf.features.blocks import Block
from catleaf.features.blocks.flags import Flags
from catleaf.features.blocks.plain import Plain
from catleaf.features.blocks.statistics import Statistics
from catleaf.features.encoder import Encoder
from catleaf.features.keys import Key, KeyColumn, asked_keys
from catleaf.features.screen import Combination, Crossings, Screen, finer_combinations
from catleaf.prepare.rows import Examples, Rows
from catleaf.prepare.split import validation_folds
from catleaf.prepare.vocabulary import Vocabulary
from catleaf.runtime.errors import WHOLE, listing
from catleaf.settings.effort import EFFORTS
from catleaf.settings.sections import Settings
from catleaf.tables.column_types import looks_like_codes, numbers_the_rows
from catleaf.trees.grow import run_xgboost

_SMALL_LEVELS = 32
_MIN_FLAG_WEIGHT = 5
_RANGES = 16
_SCREEN_ROWS = (500, 400_000)
# The screen's own statistics must not leak, whichever scheme the user has asked for.
_SAFE = {"scheme": "kfold", "folds": 5}


@dataclass
class Treatment:
    """The prepared features, sorted by how they are used."""

    numbers: list[int] = field(default_factory=list)
    small: list[int] = field(default_factory=list)
    large: list[int] = field(default_factory=list)
    # Whole numbers that are really categories: they stay numbers, and get statistics too.
    codes: list[int] = field(default_factory=list)
    ignored: list[int] = field(default_factory=list)


def automatic_encoder(examples: Examples, settings: Settings) -> Encoder:
    rows, treatment = examples.rows, _treat(examples.rows)
    singles = [Key.of([KeyColumn(at)], rows) for at in (*treatment.large, *treatment.codes)]
    keys = [*Key.of_groups(rows), *singles, *asked_keys(rows, settings)]
    others, choices = _plain_and_flags(examples, treatment), _describe(treatment, rows)
    if len(examples) >= _SCREEN_ROWS[0]:
        random = np.random.RandomState(settings.auto.seed)
        sample = examples.take(np.sort(random.permutation(len(examples))[: _SCREEN_ROWS[1]]))
        found = [Key.of(parts, rows) for parts in _earned(sample.originals, keys, others, treatment, settings)]
        if found := [key for key in found if key.name not in {key.name for key in keys}]:
            keys += found
            choices.append(f"keys that earned statistics: {listing((key.name for key in found), 6, WHOLE)}")
    levels, statistics = Plain.of(rows, treatment.small, as_levels=True), Statistics(keys, settings.loo.counts, True)
    return Encoder("auto", [levels, statistics, *others], choices=choices)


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
        elif (partition := Vocabulary.fit(KeyColumn(at).values(rows))[1].tobytes()) in partitions:
            (treatment.ignored if feature.kind == "code" else treatment.numbers).append(at)
        else:
            partitions.add(partition)
            kind = "codes" if feature.kind != "code" else "small" if feature.levels <= _SMALL_LEVELS else "large"
            getattr(treatment, kind).append(at)
    if len(treatment.ignored) == len(rows.features) and rows.group is None:
        # Trees need some feature, if only to answer with the base rate.
        return Treatment(numbers=treatment.ignored)
    return treatment


def _plain_and_flags(examples: Examples, treatment: Treatment) -> list[Block]:
    rows = examples.rows
    plain, flags = [*treatment.numbers, *treatment.codes], []
    for at in treatment.small:
        weights = np.bincount(rows.columns[at] + 1, examples.weight)
        common = np.flatnonzero(weights >= _MIN_FLAG_WEIGHT * min(1, examples.weight.mean())) - 1
        if np.count_nonzero(weights) <= 2 or not len(common):
            plain.append(at)
        else:
            flags += [[at, int(code)] for code in common]
    return [Plain.of(rows, plain), Flags.of(rows, flags)]


def _earned(
    examples: Examples, keys: list[Key], others: list[Block], treatment: Treatment, settings: Settings
) -> list[list[KeyColumn]]:
    effort, folds = EFFORTS[settings.auto.effort], validation_folds(examples, settings.auto.seed)
    if not folds:
        return []
    many_levels = [*treatment.large, *treatment.codes]
    parts = [KeyColumn(at) for at in (*many_levels, *treatment.small)]
    parts += [part for at in treatment.numbers for part in _number_parts(at, examples.rows.columns[at])]
    crossings = Crossings(parts, examples.rows)
    quick = _QuickModel(keys, others, examples, settings)
    prediction, use = quick.predictions(), quick.use_of_columns()
    order = sorted(
        range(len(parts)),
        key=lambda at: -sum(use.get(name, 0) for name in examples.rows.features[parts[at].feature].sources),
    )
    weight = examples.weight
    screen = Screen(crossings, weight * (examples.y - prediction), weight * examples.task.hessian(prediction))
    tries = int(np.clip(effort.screen_cells / len(examples), 150, 1000))
    found = screen.search(order, [(at,) for at in range(len(many_levels))], folds[0], effort.keys, tries)

    # Among large categories the worth lies in many sparse combinations and their counts, each too weak
    # for the screen. They are tried as one block instead.
    room = min(effort.crosses, int(effort.cross_cells / len(examples)))
    block = finer_combinations(crossings, [at for at in order if at < len(many_levels)], room)
    block = [key for key in block if set(key) not in map(set, found) and crossings.recurs(key, folds[0])]

    def loss_with(more: list[Combination]) -> float:
        made = [Key.of([parts[at] for at in key], examples.rows) for key in more]
        fit, valid = map(examples.take, folds[0])
        prediction = _QuickModel(keys + made, others, fit, settings).predictions(valid.rows)
        return examples.task.loss(valid.y, prediction, valid.weight)

    if block and loss_with(found + block) < loss_with(found):
        found += block
    return [[parts[at] for at in key] for key in found]


def _number_parts(at: int, values: np.ndarray) -> list[KeyColumn]:
    """A number is a key as it stands if its values repeat, and by ranges if it has many."""
    known = values[~np.isnan(values)]
    distinct = len(np.unique(known))
    if distinct <= _SMALL_LEVELS:
        return [KeyColumn(at)]
    ranges = KeyColumn(at, np.unique(np.quantile(known, np.arange(1, _RANGES) / _RANGES)))
    return [ranges, KeyColumn(at)] if distinct < len(values) / 2 else [ranges]


class _QuickModel:
    def __init__(self, keys: list[Key], others: list[Block], examples: Examples, settings: Settings) -> None:
        unfitted = Encoder("auto", [Statistics(keys, settings.loo.counts), *others])
        self.encoder, encoded = unfitted.fit(examples, Settings.model_validate({"loo": _SAFE}))
        self.task, self.matrix = examples.task, encoded.matrix
        hessian = self.task.hessian(examples.base_rate)
        parameters = {
            "objective": self.task.objective,
            "learning_rate": 0.3,
            "max_depth": 4,
            "max_bin": 64,
            "min_child_weight": max(1.0, examples.weight.sum() * hessian / 400),
            "reg_lambda": 5,
            "seed": settings.auto.seed,
        }
        rounds = int(np.clip(len(examples) * hessian / 80, 12, 40))
        self.booster = run_xgboost(parameters, self.matrix, examples.y, examples.weight, rounds)

    def predictions(self, rows: Rows | None = None) -> np.ndarray:
        matrix = self.matrix if rows is None else self.encoder.transform(rows)
        return self.task.predictions(self.booster.inplace_predict(matrix, predict_type="margin"))

    def use_of_columns(self) -> dict[str, float]:
        use: dict[str, float] = {}
        for name, gain in self.booster.get_score(importance_type="total_gain").items():
            for source in self.encoder.features[int(name[1:])].sources:
                use[source] = use.get(source, 0) + gain
        return use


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
        f"{title}: {listing((rows.features[at].name for at in members), 6, WHOLE)}"
        for title, members in groups.items()
        if members
    ]
