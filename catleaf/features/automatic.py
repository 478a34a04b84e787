"""The automatic model's features: how each column is treated, and which keys earn statistics."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from operator import lt

import numpy as np

from catleaf.core.column_names import named_like_id
from catleaf.core.errors import WHOLE, listing
from catleaf.core.settings.effort import EFFORTS
from catleaf.core.settings.sections import Settings
from catleaf.core.threads import side_by_side
from catleaf.features.blocks import Block
from catleaf.features.blocks.flags import Flags
from catleaf.features.blocks.history import Past
from catleaf.features.blocks.plain import Plain
from catleaf.features.blocks.statistics import Statistics
from catleaf.features.encoder import Encoder
from catleaf.features.interactions import InteractionSearch
from catleaf.features.keys import Key, KeyColumn, asked_keys
from catleaf.features.quick import QuickModel, sample_to_choose_on, validation_loss
from catleaf.features.relevance import irrelevant_columns
from catleaf.features.schemes import CrossFit
from catleaf.features.screen import Combination, Crossings, Screen, finer_combinations
from catleaf.features.time_proxies import proxies_help, time_proxies
from catleaf.prepare.rows import Examples, Rows
from catleaf.prepare.vocabulary import Vocabulary
from catleaf.tables.types.inference import looks_like_codes, numbers_the_rows
from catleaf.validation.entities import may_be_entity
from catleaf.validation.split import folds, validation_folds

_SMALL_LEVELS = 32
_MIN_FLAG_WEIGHT = 5
_FEW_ROWS = 10_000
_RANGES = 16
_PART_TRIES = 60
_MORE_KEYS = 3
_MIN_ROWS_TO_SEARCH = 500


@dataclass
class Treatment:
    """The prepared features, sorted by how they are used."""

    numbers: list[int] = field(default_factory=list)
    small: list[int] = field(default_factory=list)
    large: list[int] = field(default_factory=list)
    # Whole numbers that are really categories: they stay numbers, and get statistics too.
    codes: list[int] = field(default_factory=list)
    ignored: list[int] = field(default_factory=list)
    # Time proxies: numbers that follow a drift or a season, and those that are left out.
    proxies: list[int] = field(default_factory=list)
    dropped_proxies: list[int] = field(default_factory=list)
    # Numbers under a monotone constraint, which are part of no key and no formula.
    monotone: list[int] = field(default_factory=list)
    # The entity, where it is held out whole.
    unseen: list[int] = field(default_factory=list)
    # Parts of codes that did not help.
    idle: list[int] = field(default_factory=list)
    # Numbers and categories that say nothing of the outcome.
    irrelevant: list[int] = field(default_factory=list)

    def without(self, irrelevant: Collection[int]) -> "Treatment":
        kinds = ("numbers", "small", "large", "codes")
        kept = {kind: [at for at in getattr(self, kind) if at not in irrelevant] for kind in kinds}
        return replace(self, irrelevant=sorted(irrelevant), **kept)


def automatic_encoder(examples: Examples, settings: Settings) -> Encoder:
    rows, treatment = examples.rows, _treat(examples, _idle_parts(examples, settings))
    if treatment.proxies:
        treatment = _with_proxies_if_they_help(examples, treatment, settings)
    treatment, interactions, found = _searched(examples, treatment, settings)
    keys, choices = _first_keys(rows, treatment, settings), _describe(treatment, rows)
    if interactions:
        names = (feature.name for block in interactions for feature in block.features)
        choices.append(f"interactions that validated: {listing(names, 12, WHOLE)}")
    if found := [key for key in found if key.name not in {key.name for key in keys}]:
        choices.append(f"combinations with target statistics: {listing((key.name for key in found), 6, WHOLE)}")
    levels = Plain.of(rows, treatment.small, as_levels=True)
    statistics = Statistics(keys + found, settings.loo.counts, True, task=examples.task)
    return Encoder("auto", [levels, statistics, *_plain_and_flags(examples, treatment), *interactions], choices=choices)


def _searched(examples: Examples, treatment: Treatment, settings: Settings) -> tuple[Treatment, list[Block], list[Key]]:
    """The treatment without the irrelevant columns, the interactions, and the keys that earn statistics."""
    if len(examples) < _MIN_ROWS_TO_SEARCH:
        return treatment, [], []
    rows, sample = examples.rows, sample_to_choose_on(examples, settings)

    def blocks_without(columns: list[int]) -> list[Block]:
        kept = treatment.without(columns)
        # A key must add to what the rows' history says.
        others = [*_plain_and_flags(examples, kept), Past(rows.history_features)]
        return [Statistics(_first_keys(rows, kept, settings), settings.loo.counts), *others]

    categories = [*treatment.small, *treatment.large, *treatment.codes]
    irrelevant = irrelevant_columns(sample, treatment.numbers, categories, blocks_without, settings)
    # Those columns are still searched, since one may count only together with another.
    blocks, searched = blocks_without(irrelevant), replace(treatment, irrelevant=irrelevant)
    quick = QuickModel(blocks, sample, settings)
    interactions = _interactions(sample, rows, quick, searched, settings)
    found = [Key.of(parts, rows) for parts in _earned(sample, blocks, quick, searched, settings)]
    used = {name for key in found for name in key.sources}
    used |= {name for block in interactions for feature in block.features for name in feature.sources}
    return (
        treatment.without([at for at in irrelevant if used.isdisjoint(rows.features[at].sources)]),
        interactions,
        found,
    )


def _first_keys(rows: Rows, treatment: Treatment, settings: Settings) -> list[Key]:
    singles = [Key.of([KeyColumn(at)], rows) for at in (*treatment.large, *treatment.codes)]
    return [*Key.of_groups(rows), *singles, *asked_keys(rows, settings)]


def _idle_parts(examples: Examples, settings: Settings) -> list[int]:
    """The parts of codes whose other rows do not foretell a row's error, alone or with another part."""
    if not (offered := [at for at, feature in enumerate(examples.rows.features) if feature.part]):
        return []
    treatment, sample = _treat(examples, offered), sample_to_choose_on(examples, settings)
    blocks = [Statistics(_first_keys(sample.rows, treatment, settings), True), *_plain_and_flags(sample, treatment)]
    if not any(block.features for block in blocks):
        return []
    if not (validation := validation_folds(sample, settings.auto.seed)):
        return offered
    parts = [
        part
        for at in offered
        for part in (
            [KeyColumn(at)] if sample.rows.features[at].kind == "code" else _number_parts(at, sample.rows.columns[at])
        )
    ]
    quick = QuickModel([*blocks, Past(sample.rows.history_features)], sample, settings)
    screen = _screen(Crossings(parts, sample.rows), quick, sample)
    found = screen.search(list(range(len(parts))), [], validation[0], len(parts), _PART_TRIES)
    return sorted(set(offered) - {parts[at].feature for key in found for at in key})


def _screen(crossings: Crossings, quick: QuickModel, examples: Examples) -> Screen:
    screen = Screen(crossings, *quick.residuals(examples))
    if examples.split_by == "time":
        screen.periods = list(CrossFit.in_folds(examples, 0).blocks.values())
    return screen


def _treat(examples: Examples, idle: list[int]) -> Treatment:
    rows, proxies, on_a_log = examples.rows, time_proxies(examples), examples.split_by == "time"
    treatment = Treatment(idle=idle)
    partitions, lengths = set(), {texts.column.length for texts in rows.texts.values()}
    for at, (feature, values) in enumerate(zip(rows.features, rows.columns, strict=True)):
        if at in idle or (feature.name in rows.texts and rows.texts[feature.name].all_different):
            continue
        numbers_rows = feature.name in rows.id_ranks and numbers_the_rows(feature.name, values)
        # On a few dozen rows. Trees would learn those by heart, and score nearly all new rows as one of them.
        names_rows = feature.kind == "code" and 0.7 * len(rows) < feature.levels <= _SMALL_LEVELS
        if rows.is_constant(at) or numbers_rows or names_rows:
            treatment.ignored.append(at)
        elif feature.direction:
            treatment.monotone.append(at)
        elif at in proxies:
            (treatment.dropped_proxies if feature.kind == "code" else treatment.proxies).append(at)
        # Its statistic would be the other folds' prior, which falls as the entity's own outcomes rise.
        elif examples.split_by == "group" and feature.name == rows.entity_name:
            (treatment.unseen if feature.kind == "code" else treatment.numbers).append(at)
        elif feature.name in lengths or (
            feature.kind != "code"
            and not looks_like_codes(feature.name, values, on_a_log and may_be_entity(feature.name))
        ):
            treatment.numbers.append(at)
        # Coded in order of first appearance, two columns that rename each other are equal.
        elif (partition := Vocabulary.fit(KeyColumn(at).values(rows))[1].tobytes()) in partitions:
            (treatment.ignored if feature.kind == "code" else treatment.numbers).append(at)
        else:
            partitions.add(partition)
            kind = "codes" if feature.kind != "code" else "small" if feature.levels <= _SMALL_LEVELS else "large"
            getattr(treatment, kind).append(at)
    used = treatment.numbers or treatment.monotone or treatment.small or treatment.large or treatment.codes
    if not used and rows.group is None:
        # Trees need some feature, if only to answer with the base rate.
        unused = treatment.ignored + treatment.unseen + treatment.dropped_proxies + treatment.proxies
        return Treatment(numbers=sorted(unused))
    return treatment


def _with_proxies_if_they_help(examples: Examples, treatment: Treatment, settings: Settings) -> Treatment:
    without = replace(treatment, proxies=[], dropped_proxies=sorted(treatment.dropped_proxies + treatment.proxies))
    statistics = Statistics(_first_keys(examples.rows, treatment, settings), True)
    with_them, others = ([statistics, *_plain_and_flags(examples, variant)] for variant in (treatment, without))
    return treatment if proxies_help(examples, with_them, others, settings) else without


def _plain_and_flags(examples: Examples, treatment: Treatment) -> list[Block]:
    rows = examples.rows
    plain, flags = [*treatment.numbers, *treatment.codes, *treatment.proxies, *treatment.monotone], []
    for at in treatment.small:
        weights = np.bincount(rows.columns[at] + 1, examples.weight)
        common = np.flatnonzero(weights >= _MIN_FLAG_WEIGHT * min(1, examples.weight.mean())) - 1
        if np.count_nonzero(weights) <= 2 or not len(common):
            plain.append(at)
        else:
            flags += [[at, int(code)] for code in common]
    return [Plain.with_fallbacks(examples, plain), Flags.of(rows, flags)]


def _interactions(
    sample: Examples, rows: Rows, quick: QuickModel, treatment: Treatment, settings: Settings
) -> list[Block]:
    effort, features = EFFORTS[settings.auto.effort], rows.features
    if not effort.made or not (parts := folds(sample, 3, settings.auto.seed)):
        return []
    # Nobody would divide by a weekday, so only the user's own columns take part.
    original = {at for at, feature in enumerate(features) if feature.sources == [feature.name]}
    # Prices from a list heap as codes do.
    heaped = [at for at in treatment.codes if not (named_like_id(name := features[at].name) or may_be_entity(name))]
    numbers, categories = (
        sorted((at for at in columns if at in original), key=lambda at: -quick.use_of(features[at]))
        for columns in ([*treatment.numbers, *heaped], [*treatment.large, *treatment.codes, *treatment.small])
    )
    keys = [Key.of([KeyColumn(at)], rows) for at in categories[: effort.made_categories]]
    # The later trees would follow a formula by steps, and so hide the need for it.
    residuals = quick.residuals(sample, share_of_trees=0.5)
    search = InteractionSearch(CrossFit.in_folds(sample, settings.loo.seed), *residuals, parts[0])
    return search.run(numbers[: effort.made_numbers], keys, effort.made)


def _earned(
    examples: Examples,
    blocks: list[Block],
    quick: QuickModel,
    treatment: Treatment,
    settings: Settings,
) -> list[list[KeyColumn]]:
    effort, validation = EFFORTS[settings.auto.effort], validation_folds(examples, settings.auto.seed)
    if not validation:
        return []
    many_levels = [at for at in (*treatment.large, *treatment.codes) if at not in treatment.irrelevant]
    categories = dict.fromkeys([*many_levels, *treatment.small, *treatment.large, *treatment.codes])
    parts = [KeyColumn(at) for at in categories]
    parts += [part for at in treatment.numbers for part in _number_parts(at, examples.rows.columns[at])]
    crossings = Crossings(parts, examples.rows)
    order = sorted(range(len(parts)), key=lambda at: -quick.use_of(examples.rows.features[parts[at].feature]))
    screen = _screen(crossings, quick, examples)
    # Each key makes a feature for each class.
    crowding = (len(examples.task.outcome_names) + 3) // 4
    # The search ends by itself once no key gains, so only a table with many interactions fills this room.
    most_keys = int(np.clip(effort.key_cells / len(examples), effort.keys, _MORE_KEYS * effort.keys))
    tries = int(np.clip(effort.screen_cells / len(examples), 150, 1000))
    found = screen.search(
        order,
        [(at,) for at in range(len(many_levels))],
        validation[0],
        min(most_keys, max(2, most_keys // crowding)),
        tries // len(screen.residual),
    )

    if len(examples) < _FEW_ROWS:
        # Trees can find so few levels by themselves. On few rows, their rates differ enough from fold to fold for the
        # trees to learn the folds.
        found = [key for key in found if len(crossings.sizes(key)) > _SMALL_LEVELS]

    # Among large categories the worth lies in many sparse combinations and their counts, each too weak
    # for the screen. They are tried as one block instead.
    room = min(effort.crosses, int(effort.key_cells / len(examples))) // len(examples.task.outcome_names)
    block = finer_combinations(crossings, [at for at in order if at < len(many_levels)], room)
    block = [key for key in block if set(key) not in map(set, found) and crossings.recurs(key, validation[0])]

    def loss_with(more: list[Combination]) -> float:
        keys = quick.encoder.statistics.keys + [Key.of([parts[at] for at in key], examples.rows) for key in more]
        return validation_loss([Statistics(keys, settings.loo.counts), *blocks[1:]], examples, validation, settings)

    if block and lt(*side_by_side(loss_with, [found + block, found], examples.shape)):
        found += block
    return [[parts[at] for at in key] for key in found]


def _number_parts(at: int, values: np.ndarray) -> list[KeyColumn]:
    """A number's parts of keys: as it stands if its values repeat, and by ranges if it has many."""
    known = values[~np.isnan(values)]
    distinct = len(np.unique(known))
    if distinct <= _SMALL_LEVELS:
        return [KeyColumn(at)]
    ranges = KeyColumn(at, np.unique(np.quantile(known, np.arange(1, _RANGES) / _RANGES)))
    return [ranges, KeyColumn(at)] if distinct < len(values) / 2 else [ranges]


def _describe(treatment: Treatment, rows: Rows) -> list[str]:
    titles = {
        "numbers": "numbers",
        "monotone": "monotone numbers, kept out of keys and formulas",
        "small": "small categories, one-hot encoded",
        "large": "large categories, as statistics",
        "codes": "whole numbers that may be codes, as numbers and as statistics",
        "proxies": "time proxies, as numbers only",
        "dropped_proxies": "left out as time proxies",
        "unseen": "left out, since new rows have new values",
        "idle": "parts of codes that did not help",
        "irrelevant": "left out, since no test links them to the outcome",
        "ignored": "ignored as constants, repeats or row IDs",
    }
    groups = {title: getattr(treatment, name) for name, title in titles.items()}
    return [
        f"{title}: {listing((rows.features[at].name for at in members), 6, WHOLE)}"
        for title, members in groups.items()
        if members
    ]
