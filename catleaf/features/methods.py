"""Which blocks each encode.method starts from. They are chosen once, before any is fitted."""

from dataclasses import replace

from catleaf.core.errors import WHOLE, CatleafError, listing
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
from catleaf.features.time_proxies import proxies_help, time_proxies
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


def plain_encoder(examples: Examples, settings: Settings | None = None) -> Encoder:
    """The columns as they are. With no `settings`, as for the baselines' trees, no time proxy is left out."""
    usable, choices = _lasting(examples, settings) if settings else (usable_columns(examples), [])
    return Encoder("none", [Plain.with_fallbacks(examples, usable)], choices=choices)


def _leaf_encoder(examples: Examples, settings: Settings) -> Encoder:
    return replace(plain_encoder(examples, settings), method="leaf", leaves=Leaves([]))


def _statistics_encoder(examples: Examples, settings: Settings) -> Encoder:
    """Replace groups and categories by their statistics. With two levels, the code already says it all."""
    rows, (usable, choices) = examples.rows, _lasting(examples, settings)
    encoded = [at for at in usable if rows.features[at].levels > 2]
    keys = [*Key.of_groups(rows), *(Key.of([KeyColumn(at)], rows) for at in encoded), *asked_keys(rows, settings)]
    plain = Plain.with_fallbacks(examples, [at for at in usable if at not in encoded])
    return Encoder("loo", [Statistics(keys, settings.loo.counts, task=examples.task), plain], choices=choices)


def usable_columns(examples: Examples) -> list[int]:
    return [at for at, feature in enumerate(examples.rows.features) if not feature.optional]


def _lasting(examples: Examples, settings: Settings) -> tuple[list[int], list[str]]:
    """The usable columns without the time proxies, unless those are numbers that help. Also say which are left out."""
    rows, usable = examples.rows, usable_columns(examples)
    if not (proxies := time_proxies(examples)):
        return usable, []
    others = [at for at in usable if at not in proxies]
    with_numbers = [at for at in usable if at not in proxies or rows.features[at].kind != "code"]
    # Trees need some feature, and one that varies unless a level does their work.
    if not others or (rows.level is None and all(map(rows.is_constant, others))):
        return usable, []
    helping = with_numbers != others and proxies_help(
        examples, [Plain.of(rows, with_numbers)], [Plain.of(rows, others)], settings
    )
    kept = with_numbers if helping else others
    names = [rows.features[at].name for at in usable if at not in kept]
    return kept, [f"left out as time proxies: {listing(names, 6, WHOLE)}"] * bool(names)


_METHODS = {"leaf": _leaf_encoder, "loo": _statistics_encoder, "auto": automatic_encoder, "none": plain_encoder}
