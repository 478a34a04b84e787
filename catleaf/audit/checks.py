"""The leak audit. To stay quiet on honest tables, each check needs an effect both large and beyond chance."""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from catleaf.features.encoding import Encoding
from catleaf.features.schemes import CrossFit
from catleaf.features.sums import LevelSums, smoothed
from catleaf.prepare.hashing import fingerprints
from catleaf.prepare.preparation import Preparation
from catleaf.prepare.rows import Examples, Rows
from catleaf.runtime.errors import WHOLE, CatleafError, listing, quote, warn
from catleaf.saved.records import saved
from catleaf.settings.sections import Audit, Settings
from catleaf.tasks.auc import Estimate, auc_estimate

_SAMPLE_ROWS = 20_000
MIN_AUDIT_ROWS = 50
_GIVEAWAY_AUC = 0.95
_GIVEAWAY_RANGES = 32
_ID_AUC = 0.6
_FEATURE_GAP = 0.1
_FEATURE_RANGES = 512
_COPIED_SHARE = 0.02
# Beyond this many rows per distinct row,
# a table without a fine-grained column is small categories that decide the label.
_MAX_COPIES = 5
_LARGEST_GROUP_SHARE = 0.2
_SIGMAS = 4


@saved("finding")
@dataclass
class Finding:
    check: str
    columns: list[str]
    message: str


def audit(
    preparation: Preparation,
    training: Examples,
    encoding: Encoding,
    held: Examples | None,
    settings: Settings,
    compared: Examples | None = None,
) -> list[Finding]:
    """Only the check for copies looks at held-out rows.

    If the rows are samples, `held` and the training rows `compared` with it must keep each row's copies with it.
    """
    if settings.audit.on_leak == "ignore" or len(training) < MIN_AUDIT_ROWS:
        return []
    sample = training.take(_sample(training.y))
    found = [
        *_giveaways(sample),
        *_telling_id(preparation, sample),
        *_leaky_features(encoding, CrossFit(training, settings.loo).scheme),
        *_copies(training if compared is None else compared, held),
        *_giant_group(preparation),
    ]
    allowed = {name.casefold() for name in settings.audit.allow}
    return [
        one
        for one in found
        if one.check not in allowed and not (one.columns and {name.casefold() for name in one.columns} <= allowed)
    ]


def raise_or_warn(findings: list[Finding], settings: Audit) -> None:
    if findings and settings.on_leak == "fail":
        raise CatleafError(
            "\n  ".join(["The leak audit failed, and audit.on_leak is fail.", *(one.message for one in findings)])
        )
    for finding in findings:
        warn(f"Possible leak. {finding.message}")


def _sample(y: np.ndarray) -> np.ndarray:
    """In random order, and with as many rows of the rarer outcome as there is room for."""
    order = np.random.RandomState(0).permutation(len(y))
    place = np.where(y[order] == 1, np.cumsum(y[order] == 1), np.cumsum(y[order] == 0))
    return np.asarray(order[place <= _SAMPLE_ROWS // 2])


def _ranges(values: np.ndarray, among: np.ndarray, count: int) -> np.ndarray:
    known = among[~np.isnan(among)]
    edges = np.unique(known)
    if len(edges) > count:
        edges = np.unique(np.quantile(known, np.arange(1, count) / count, method="lower"))
    return np.where(np.isnan(values), 0, 1 + np.searchsorted(edges, values, side="right"))


def _learnt(levels: np.ndarray, y: np.ndarray, asked: np.ndarray) -> np.ndarray:
    sums = LevelSums.of(levels, y, np.ones(len(y)), int(levels.max()) + 1)
    return smoothed(*sums.at(asked), sums.prior, 1.0)


def _lookup_auc(levels: np.ndarray, y: np.ndarray) -> Estimate:
    """How well the levels alone predict: each half of the rows is scored by the other half's means."""
    half = np.arange(len(y)) % 2
    score = np.empty(len(y))
    for one in (half == 0, half == 1):
        score[one] = _learnt(levels[~one], y[~one], levels[one])
    return auc_estimate(y, score, half)


def _beyond(estimate: Estimate, level: float, chance: float) -> bool:
    return estimate.value >= level and estimate.value - chance > _SIGMAS * estimate.error


def _giveaways(sample: Examples) -> list[Finding]:
    found: dict[str, Finding] = {}
    if np.bincount(sample.y, minlength=2).min() < MIN_AUDIT_ROWS // 5:
        return []
    for feature, values in zip(sample.rows.features, sample.rows.columns, strict=True):
        is_code = feature.kind == "code"
        estimate = _lookup_auc(
            values + 1 if is_code else _ranges(values, values, min(_GIVEAWAY_RANGES, len(values) // 20)),
            sample.y,
        )
        missing = values < 0 if is_code else np.isnan(values)
        if _beyond(estimate, _GIVEAWAY_AUC, 0.5):
            by_absence = abs(auc_estimate(sample.y, missing).value - 0.5) >= _GIVEAWAY_AUC - 0.5
            subject = f"Whether {quote(feature.name)} is missing" if by_absence else f"The column {quote(feature.name)}"
            evidence = f"{subject} nearly gives the label away: alone it reaches AUC {estimate.value:.3f}."
        elif rows := _one_sided(missing, sample.y) or _one_sided(values == _commonest(values), sample.y):
            evidence = (
                f"Whether {quote(feature.name)} is filled in gives the label away: "
                f"the {rows:,} rows checked that have more than its usual blank all share one outcome."
            )
        else:
            continue
        remedy = (
            f"If it is recorded after the outcome, list {listing(feature.sources)} under drop (--drop); "
            "if not, under audit.allow."
        )
        found.setdefault(repr(feature.sources), Finding("column", feature.sources, f"{evidence} {remedy}"))
    return list(found.values())


def _commonest(values: np.ndarray) -> float:
    """A blank is often written as 0 or N/A."""
    levels, counts = np.unique(values, return_counts=True)
    return float(levels[counts.argmax()]) if counts.max() > len(values) / 4 else math.nan


def _one_sided(missing: np.ndarray, y: np.ndarray) -> int:
    """A field such as the date of cancelling is filled in for one outcome only, though not for all its rows."""
    filled = y[~missing]
    if not missing.any() or not len(filled) or filled.min() != filled.max():
        return 0
    alike = float(np.mean(y == filled[0]))
    sizeable = len(filled) >= 0.1 * alike * len(y)
    return len(filled) if sizeable and len(filled) * math.log(alike) < math.log(1e-12) else 0


def _telling_id(preparation: Preparation, sample: Examples) -> list[Finding]:
    found = []
    for name, ranks in sample.rows.id_ranks.items():
        # One row for each ID, since an ID that repeats would predict its own label.
        once = np.sort(np.unique(ranks, return_index=True)[1])
        if len(once) < MIN_AUDIT_ROWS:
            continue
        ranges = _ranges(ranks[once], ranks[once], min(_GIVEAWAY_RANGES, len(once) // 20))
        estimate = _lookup_auc(ranges, sample.y[once])
        if _beyond(estimate, _ID_AUC, 0.5):
            remedy = (
                "It is not a feature, but others may carry the same trace"
                if name == preparation.data.id
                else "Name it as the id (--id)"
            )
            message = (
                f"The row ID {quote(name)} predicts the label (AUC {estimate.value:.3f}), so the rows were numbered by "
                f"outcome or the outcome drifts with time. {remedy}. "
                "Check how the table was put together, or use split.by=time."
            )
            found.append(Finding("id", [name], message))
    return found


def _leaky_features(encoding: Encoding, scheme: str) -> list[Finding]:
    """A trial's validation rows are encoded as new rows are, so they show what a feature is really worth."""
    # These two cannot see a row's label. A gap under them is drift, or groups that are new by design.
    if not encoding.trials or scheme in ("kfold", "ordered"):
        return []
    fit, valid = encoding.trials[0].fit, encoding.trials[0].valid
    fit_rows, valid_rows = _sample(fit.y), _sample(valid.y)
    statistics, leaks = encoding.encoder.statistics, []
    for number, key in enumerate(statistics.keys):
        at = number * (1 + statistics.counts) + statistics.counts
        own, new = fit.matrix[fit_rows, at], valid.matrix[valid_rows, at]
        # Fine ranges, since leave-one-out hides the label in tiny steps that a tree finds all the same.
        ranges = _ranges(own, own, _FEATURE_RANGES)
        on_training = _lookup_auc(ranges, fit.y[fit_rows])
        if on_training.value < 0.5 + _FEATURE_GAP:
            continue
        learnt = _learnt(ranges, fit.y[fit_rows], _ranges(new, own, _FEATURE_RANGES))
        on_new = max(
            (auc_estimate(valid.y[valid_rows], score) for score in (learnt, np.nan_to_num(new))),
            key=lambda one: one.value,
        )
        gap = on_training.value - on_new.value
        if gap > _FEATURE_GAP and gap > _SIGMAS * math.hypot(on_training.error, on_new.error):
            leaks.append((gap, key, on_training.value, on_new.value))
    if not leaks:
        return []
    _, worst, inside, outside = max(leaks, key=lambda leak: leak[0])
    message = (
        f"The target statistic of {listing((leak[1].name for leak in leaks), width=WHOLE)} predicts far better on "
        f"training rows than on new ones (AUC {inside:.3f} against {outside:.3f} for {quote(worst.name, WHOLE)}): "
        f"it carries each row's own label. Set loo.scheme to {'kfold' if scheme == 'guarded' else 'guarded'}."
    )
    return [Finding("encoding", list(dict.fromkeys(name for leak in leaks for name in leak[1].sources)), message)]


def _compared_columns(rows: Rows) -> list[np.ndarray]:
    """A copy has a row number of its own."""
    columns = [
        values for feature, values in zip(rows.features, rows.columns, strict=True) if feature.name not in rows.id_ranks
    ]
    return columns or [np.arange(len(rows))]


def row_prints(rows: Rows) -> np.ndarray:
    return fingerprints(_compared_columns(rows))


def _copies(training: Examples, held: Examples | None) -> list[Finding]:
    """Rows can be equal by chance, as in a table of a few small categories. Two signs tell real copies apart."""
    prints = pa.array(row_prints(training.rows)).dictionary_encode()
    level = prints.indices.to_numpy()
    sizes, positives = np.bincount(level), np.bincount(level, training.y)
    repeats = float(np.mean(sizes[level] > 1))
    if held is None:
        share, subject, remedy = (
            repeats,
            "rows have a copy, which validation would reward",
            "Remove the copies",
        )
    else:
        twins = pc.index_in(pa.array(row_prints(held.rows)), prints.dictionary)
        share, subject = len(twins.drop_null()) / len(held), "held-out rows copy a training row"
        remedy = "Remove the copies, or link them under groups and set split.by=group"
    # First sign: held-out rows match training rows far more often than those match one another.
    count = len(held or training)
    suspect = share - repeats > _SIGMAS * math.sqrt(
        max(repeats * (1 - repeats), 1 / count) * (1 / count + 2 / len(training))
    )
    # Second sign: equal rows never differ in their label, though nearly equal rows do.
    alike = int(((sizes > 1) & ((positives == 0) | (positives == sizes))).sum())
    if not suspect and share >= _COPIED_SHARE and alike >= max(20, 0.99 * (sizes > 1).sum()):
        suspect = _more_alike_than_neighbours(training, level, sizes, alike)
    if not suspect or share < _COPIED_SHARE:
        return []
    return [Finding("copies", [], f"{share:.0%} of the {subject}, more than chance explains. {remedy}.")]


def _more_alike_than_neighbours(training: Examples, level: np.ndarray, sizes: np.ndarray, alike: int) -> bool:
    """Compare with the nearest distinct rows, so that a rare outcome or an easy table is not taken for copies."""
    distinct = training.take(np.unique(level, return_index=True)[1])
    columns = sorted(_compared_columns(distinct.rows), key=lambda column: -len(np.unique(column)))
    if sizes.mean() >= _MAX_COPIES and len(np.unique(columns[0])) < max(100, len(distinct) / 2):
        return False
    order = np.lexsort(columns)
    y, repeated = distinct.y[order], (sizes > 1)[order]
    expected = float((y[1:] != y[:-1])[repeated[1:]].sum())
    return expected - (repeated.sum() - alike) > _SIGMAS * math.sqrt(max(expected, 1))


def _giant_group(preparation: Preparation) -> list[Finding]:
    groups = preparation.preparer.groups
    if groups is None or len(groups.sizes) == 0:
        return []
    largest, rows = int(groups.sizes.max()), int(groups.sizes.sum()) + groups.keyless
    # One key cannot chain rows together: its large groups are simply its common values.
    if largest < _LARGEST_GROUP_SHARE * rows or (len(groups.links) == 1 and largest < rows / 2):
        return []
    message = (
        f"Linking on {listing(groups.columns)} merged {largest / rows:.0%} of the rows into one group. "
        "Remove the loosest key from groups, join it with another column, or lower prepare.max_key_rows."
    )
    return [Finding("groups", groups.columns, message)]
