"""The leak audit. To stay quiet on honest tables, each check needs an effect both large and beyond chance."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from catleaf.core.chance import beyond_chance, normal_surprise
from catleaf.core.errors import WHOLE, CatleafError, listing, quote, warn
from catleaf.core.settings.sections import Audit, Settings
from catleaf.evaluate.audit.duplicates import copies_in_sample, held_out_copies
from catleaf.features.encoding import Encoding
from catleaf.features.schemes import CrossFit
from catleaf.leaks.finding import Finding, is_allowed
from catleaf.leaks.measures import MIN_AUDIT_ROWS, balanced_sample, level_means, lookup_auc, ranges
from catleaf.leaks.order import auc_of_order
from catleaf.model.preparation import Preparation
from catleaf.prepare.rows import Examples
from catleaf.tasks.auc import auc_estimate

_FEATURE_GAP = 0.1
_FEATURE_RANGES = 512
_LARGEST_GROUP_SHARE = 0.2
_CLASSES_OF_A_KEY = 3


def audit(
    preparation: Preparation,
    training: Examples,
    encoding: Encoding,
    held_out: Examples | None,
    settings: Settings,
    compared: Examples | None = None,
) -> list[Finding]:
    """Return what the prepare step found in the columns, and then what the other checks find.

    Only the check for duplicates looks at the held-out rows. If those are a sample, they and the training rows
    `compared` with them must keep each row's duplicates with it.
    """
    if settings.audit.on_leak == "ignore" or len(training) < MIN_AUDIT_ROWS:
        return []
    data = preparation.data
    found = [
        *_telling_id(training, data.id),
        *_leaky_features(encoding, CrossFit(training, settings.loo).scheme),
        *_copies(preparation, training, held_out, compared),
        *_giant_group(preparation),
    ]
    return preparation.findings + [
        replace(finding, action="allowed")
        if is_allowed(finding.check, finding.columns, settings.audit.allow)
        else finding
        for finding in found
    ]


def raise_or_warn(findings: list[Finding], settings: Audit) -> None:
    """Act on the findings that nothing was done about. The prepare step has spoken of the columns that it left out."""
    messages = [finding.message for finding in findings if finding.action == "warned"]
    if messages and settings.on_leak == "fail":
        raise CatleafError("\n  ".join(["The leak audit failed, and audit.on_leak is fail.", *messages]))
    for message in messages:
        warn(f"Possible leak. {message}")


def _copies(
    preparation: Preparation, training: Examples, held_out: Examples | None, compared: Examples | None
) -> list[Finding]:
    if any(finding.check == "copies" and finding.action != "left out" for finding in preparation.findings):
        return []
    if compared is None:
        return held_out_copies(training, held_out)
    return copies_in_sample(compared) or held_out_copies(compared, held_out)


def _telling_id(training: Examples, name: str | None) -> Iterator[Finding]:
    ranks = training.rows.id_ranks.get(name) if name else None
    if name and ranks is not None and (reached := auc_of_order(training.contrasted, ranks)):
        message = (
            f"The row ID {quote(name)} predicts the label (AUC {reached:.3f}), so the rows were numbered by outcome "
            "or the outcome drifts with time. It is not a feature, but others may carry the same trace. "
            "Check how the table was put together, or use split.by=time."
        )
        yield Finding("id", [name], message)


def _leaky_features(encoding: Encoding, scheme: str) -> list[Finding]:
    """Find target statistics that predict better on training rows than on a fold's, which are encoded as new."""
    # These cannot see a row's label. A gap under them is drift, or groups that are new by design.
    if not encoding.folds or scheme in ("kfold", "ordered", "forward"):
        return []
    task, fit, valid = encoding.task, encoding.folds[0].fit, encoding.folds[0].valid
    statistics, leaks = encoding.encoder.statistics, []
    each = [[task.contrast(rows.y)] if task.name == "regression" else task.outcomes(rows.y) for rows in (fit, valid)]
    for outcome in np.argsort([-y.sum() for y in each[0]], kind="stable")[:_CLASSES_OF_A_KEY]:
        fit_y, valid_y = (outcomes[outcome] for outcomes in each)
        fit_rows, valid_rows = balanced_sample(fit_y), balanced_sample(valid_y)
        for number, key in enumerate(statistics.keys):
            feature = statistics.features[number * (len(each[0]) + statistics.counts) + statistics.counts + outcome]
            at = encoding.encoder.features.index(feature)
            old, new = fit.matrix[fit_rows, at], valid.matrix[valid_rows, at]
            if found := _gap(old, fit_y[fit_rows], new, valid_y[valid_rows], task.name == "regression"):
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
    old: np.ndarray, y: np.ndarray, new: np.ndarray, new_y: np.ndarray, is_mean: bool
) -> tuple[float, float] | None:
    """A feature's AUC on training rows and on new ones, if those lie far apart."""
    # Fine ranges, since leave-one-out hides the label in tiny steps that a tree finds all the same.
    fine = ranges(old, old, _FEATURE_RANGES)
    # Small levels share their rates, but each has a mean of its own, which ranges so fine cannot look up.
    on_training = max([lookup_auc(fine, y), *([auc_estimate(y, old)] if is_mean else [])], key=lambda auc: auc.value)
    if on_training.value < 0.5 + _FEATURE_GAP:
        return None
    looked_up = level_means(fine, y, ranges(new, old, _FEATURE_RANGES))
    on_new = max((auc_estimate(new_y, score) for score in (looked_up, np.nan_to_num(new))), key=lambda auc: auc.value)
    gap = on_training.value - on_new.value
    wide = gap > _FEATURE_GAP and beyond_chance(normal_surprise(gap, math.hypot(on_training.error, on_new.error)))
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
