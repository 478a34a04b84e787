"""The leak audit. To stay quiet on honest tables, each check needs an effect both large and beyond chance."""

import math

import numpy as np

from catleaf.core.errors import WHOLE, CatleafError, listing, quote, warn
from catleaf.core.settings.sections import Audit, Settings
from catleaf.evaluate.audit.classes import class_giveaways
from catleaf.evaluate.audit.columns import giveaways
from catleaf.evaluate.audit.duplicates import copies
from catleaf.evaluate.audit.finding import SIGMAS, Finding, balanced_sample, beyond, learnt, lookup_auc, ranges
from catleaf.evaluate.audit.near_duplicates import near_duplicates
from catleaf.evaluate.audit.quantities import number_giveaways
from catleaf.evaluate.audit.sequences import in_sequence
from catleaf.evaluate.audit.target_encodings import precomputed_rates
from catleaf.features.encoding import Encoding
from catleaf.features.schemes import CrossFit
from catleaf.model.preparation import Preparation
from catleaf.prepare.roles import original_columns
from catleaf.prepare.rows import Examples
from catleaf.tasks.auc import auc_estimate
from catleaf.validation.split import middle_ranks

MIN_AUDIT_ROWS = 50
_ID_AUC = 0.6
_IN_TIME_ORDER = 0.9
_FEATURE_GAP = 0.1
_FEATURE_RANGES = 512
_LARGEST_GROUP_SHARE = 0.2
_CONTRASTS = {"binary": "the label", "multiclass": "the class", "regression": "whether the target is high"}
_CLASSES_OF_A_KEY = 3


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
    times = original_columns(list(filter(None, [preparation.data.time])), preparation.data.derived)
    halves = training.contrasted
    sample = halves.take(balanced_sample(halves.y))
    if training.task.name == "binary":
        columns = giveaways(sample, float(training.y.mean()))
    else:
        columns = class_giveaways(training) if training.task.name == "multiclass" else number_giveaways(training, times)
    found = [
        *columns,
        *(one for one in precomputed_rates(training) if one.columns not in [other.columns for other in columns]),
        *(one for one in in_sequence(preparation, training) if one.columns not in [other.columns for other in columns]),
        *_telling_id(preparation, sample),
        *_leaky_features(encoding, CrossFit(training, settings.loo).scheme),
        *(copies(training if compared is None else compared, held, times) or near_duplicates(training)),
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
            "\n  ".join(
                ["The leak audit failed, and audit.on_leak is fail.", *(finding.message for finding in findings)]
            )
        )
    for finding in findings:
        warn(f"Possible leak. {finding.message}")


def _telling_id(preparation: Preparation, sample: Examples) -> list[Finding]:
    found, what = [], _CONTRASTS[preparation.task.name]
    for name, ranks in sample.rows.id_ranks.items():
        # One row for each ID, since an ID that repeats would predict its own label.
        once = np.sort(np.unique(ranks, return_index=True)[1])
        if len(once) < MIN_AUDIT_ROWS:
            continue
        estimate = lookup_auc(ranges(ranks[once]), sample.y[once])
        if beyond(estimate, _ID_AUC) and not _follows_the_split(sample, ranks):
            remedy = (
                "It is not a feature, but others may carry the same trace"
                if name == preparation.data.id
                else "Name it as the id (--id)"
            )
            message = (
                f"The row ID {quote(name)} predicts {what} (AUC {estimate.value:.3f}), so the rows were numbered by "
                f"outcome or the outcome drifts with time. {remedy}. "
                "Check how the table was put together, or use split.by=time."
            )
            found.append(Finding("id", [name], message))
    return found


def _follows_the_split(sample: Examples, ranks: np.ndarray) -> bool:
    """A split in time already measures the drift that such an ID shows."""
    if sample.split_by != "time" or sample.rows.time is None or not np.ptp(sample.rows.time):
        return False
    return bool(abs(np.corrcoef(middle_ranks(ranks), middle_ranks(sample.rows.time))[0, 1]) > _IN_TIME_ORDER)


def _leaky_features(encoding: Encoding, scheme: str) -> list[Finding]:
    """A trial's validation rows are encoded as new rows are, so they show what a feature is really worth."""
    # These cannot see a row's label. A gap under them is drift, or groups that are new by design.
    if not encoding.trials or scheme in ("kfold", "ordered", "forward"):
        return []
    task, fit, valid = encoding.task, encoding.trials[0].fit, encoding.trials[0].valid
    statistics, leaks = encoding.encoder.statistics, []
    each = [[task.contrast(one.y)] if task.name == "regression" else task.outcomes(one.y) for one in (fit, valid)]
    for outcome in np.argsort([-y.sum() for y in each[0]], kind="stable")[:_CLASSES_OF_A_KEY]:
        fit_y, valid_y = (own[outcome] for own in each)
        fit_rows, valid_rows = balanced_sample(fit_y), balanced_sample(valid_y)
        for number, key in enumerate(statistics.keys):
            feature = statistics.features[number * (len(each[0]) + statistics.counts) + statistics.counts + outcome]
            at = encoding.encoder.features.index(feature)
            own, new = fit.matrix[fit_rows, at], valid.matrix[valid_rows, at]
            if found := _gap(own, fit_y[fit_rows], new, valid_y[valid_rows], task.name == "regression"):
                leaks.append((found[0] - found[1], key, *found))
    if not leaks:
        return []
    _, worst, inside, outside = max(leaks, key=lambda leak: leak[0])
    names = listing(dict.fromkeys(leak[1].name for leak in leaks), width=WHOLE)
    message = (
        f"The target statistic of {names} predicts far better on "
        f"training rows than on new ones (AUC {inside:.3f} against {outside:.3f} for {quote(worst.name, WHOLE)}): "
        f"it carries each row's own label. Set loo.scheme to {'kfold' if scheme == 'guarded' else 'guarded'}."
    )
    return [Finding("encoding", list(dict.fromkeys(name for leak in leaks for name in leak[1].sources)), message)]


def _gap(
    own: np.ndarray, y: np.ndarray, new: np.ndarray, new_y: np.ndarray, is_mean: bool
) -> tuple[float, float] | None:
    """A feature's AUC on training rows and on new ones, if those lie far apart."""
    # Fine ranges, since leave-one-out hides the label in tiny steps that a tree finds all the same.
    fine = ranges(own, own, _FEATURE_RANGES)
    # Small levels share their rates, but each has a mean of its own, which ranges so fine cannot look up.
    on_training = max([lookup_auc(fine, y), *([auc_estimate(y, own)] if is_mean else [])], key=lambda one: one.value)
    if on_training.value < 0.5 + _FEATURE_GAP:
        return None
    looked_up = learnt(fine, y, ranges(new, own, _FEATURE_RANGES))
    on_new = max((auc_estimate(new_y, score) for score in (looked_up, np.nan_to_num(new))), key=lambda one: one.value)
    gap = on_training.value - on_new.value
    wide = gap > _FEATURE_GAP and gap > SIGMAS * math.hypot(on_training.error, on_new.error)
    return (on_training.value, on_new.value) if wide else None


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
