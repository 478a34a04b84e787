"""Which blocks each encode.method starts from. They are chosen once, before any is fitted."""

from dataclasses import replace

from catleaf.core.errors import CatleafError
from catleaf.core.settings.sections import Settings
from catleaf.features.automatic import automatic_encoder
from catleaf.features.blocks.leaves import Leaves
from catleaf.features.blocks.plain import Plain
from catleaf.features.blocks.statistics import Statistics
from catleaf.features.encoder import BLOCKS, Encoder
from catleaf.features.history_choice import with_history
from catleaf.features.keys import Key, KeyColumn, asked_keys
from catleaf.features.statistic import warn_if_greedy
from catleaf.features.text.choice import with_text
from catleaf.features.time_proxies import time_proxies
from catleaf.prepare.monotone import require_constraints_hold
from catleaf.prepare.rows import Examples


def choose_encoder(examples: Examples, settings: Settings) -> Encoder:
    method = settings.encode.method
    encoder = _METHODS[method](examples, settings)
    offered = [block for kind in BLOCKS.values() if (block := kind.offer(examples, settings))]
    encoder = with_text(replace(encoder, blocks=encoder.blocks + offered), examples, settings)
    encoder = with_history(encoder, examples, settings)
    if not encoder.features:
        raise CatleafError(f"encode.method={method} finds no column to learn from. Drop fewer, or use auto.")
    require_constraints_hold(encoder.features, examples.rows.features)
    if encoder.statistics.keys:
        warn_if_greedy(settings.loo)
    return encoder


def plain_encoder(examples: Examples, _: Settings | None = None) -> Encoder:
    return Encoder("none", [Plain.of(examples.rows, _usable(examples))])


def _leaf_encoder(examples: Examples, _: Settings) -> Encoder:
    return replace(plain_encoder(examples), method="leaf", leaves=Leaves([]))


def _statistics_encoder(examples: Examples, settings: Settings) -> Encoder:
    """Replace groups and categories by their statistics. With two levels, the code already says it all."""
    rows, usable = examples.rows, _usable(examples)
    encoded = [at for at in usable if rows.features[at].levels > 2]
    lasting = sorted(set(encoded) - time_proxies(examples))
    keys = [*Key.of_groups(rows), *(Key.of([KeyColumn(at)], rows) for at in lasting), *asked_keys(rows, settings)]
    plain = Plain.of(rows, [at for at in usable if at not in encoded])
    return Encoder("loo", [Statistics(keys, settings.loo.counts, task=examples.task), plain])


def _usable(examples: Examples) -> list[int]:
    # Where a level has been taken out of the target, time proxies could only learn its past errors.
    usable = [at for at, feature in enumerate(examples.rows.features) if not feature.optional]
    proxies = set() if examples.rows.level is None else time_proxies(examples)
    return [at for at in usable if at not in proxies] or usable


_METHODS = {"leaf": _leaf_encoder, "loo": _statistics_encoder, "auto": automatic_encoder, "none": plain_encoder}
