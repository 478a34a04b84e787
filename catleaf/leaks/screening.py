"""Acting on the suspect columns: which are left out, which stay, and what the user is told."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from catleaf.core.console import quiet
from catleaf.core.errors import listing, quote, warn
from catleaf.core.settings.sections import Audit, Dataset, Settings
from catleaf.leaks.columns import suspect_columns
from catleaf.leaks.finding import Action, Finding, is_allowed, left_out
from catleaf.leaks.measures import MIN_AUDIT_ROWS
from catleaf.leaks.quick_trial import QuickTrial
from catleaf.leaks.suspect import Grade, Suspect
from catleaf.leaks.verdict import recorded_afterwards
from catleaf.prepare.roles import original_columns
from catleaf.prepare.rows import Examples

T = TypeVar("T")
_NOTABLE_GAIN = 0.01


def without_leaks(
    prepare: Callable[[Settings, list[str]], T], find: Callable[[T], list[Finding]], settings: Settings
) -> tuple[T, list[Finding]]:
    """Prepare the rows, and again without whatever columns `find` leaves out. Return the last result and the findings.

    A leaking column may have passed for the time or an entity, or have gone into history features, so all is redone.
    """
    prepared, earlier = prepare(settings, []), []
    while left_out(findings := find(prepared)):
        earlier += [finding for finding in findings if finding.action == "left out"]
        with quiet():
            prepared = prepare(dropping(settings, left_out(earlier)), left_out(earlier))
    for finding in earlier:
        warn(finding.message)
    return prepared, earlier + findings


def dropping(settings: Settings, columns: list[str]) -> Settings:
    """The settings with these columns, and all that are derived from them, under the data set's drop."""
    data = settings.data
    made = [name for name in data.derived if _any_of(original_columns([name], data.derived), columns)]
    data = data.model_copy(update={"drop": list(dict.fromkeys([*data.drop, *columns, *made]))})
    return settings.model_copy(update={"datasets": {settings.dataset: data}})


def column_findings(training: Examples, data: Dataset, settings: Settings) -> list[Finding]:
    """Judge every suspect column on the training rows. `data` also has the time and the entities that were found."""
    if settings.audit.on_leak == "ignore" or len(training := training.originals) < MIN_AUDIT_ROWS:
        return []
    times = original_columns(list(filter(None, [data.time])), data.derived)
    if not (suspects := suspect_columns(training, times, data.entity)):
        return []
    named = [name for suspect in suspects for name in suspect.at_fault]
    # Folds that a suspect has drawn would hide what it does.
    drew_the_folds = _any_of(named, [*times, *data.entity]) or training.split_by == "mixed"
    with quiet():
        trial = QuickTrial(replace(training, split_by="random") if drew_the_folds else training)
        roles, actions = _given_roles(settings.data), []
        for suspect, afterwards in zip(suspects, recorded_afterwards(suspects, trial), strict=True):
            actions.append(_action(suspect, afterwards, _any_of(suspect.at_fault, roles), settings.audit))
        if not _leaves_a_column(training, _at_fault(suspects, actions, "left out")):
            actions = ["warned" if action == "left out" else action for action in actions]
        if "left out" in actions:
            # What stays is measured once the rows have been prepared without the rest.
            return _findings(suspects, actions, "left out", trial)
        return [finding for action in dict.fromkeys(actions) for finding in _findings(suspects, actions, action, trial)]


def _action(suspect: Suspect, afterwards: bool, has_role: bool, audit: Audit) -> Action:
    if is_allowed(suspect.check, suspect.at_fault, audit.allow):
        return "allowed"
    if not afterwards and (audit.on_leak == "drop" or suspect.check == "strength"):
        return "kept"
    return "left out" if audit.on_leak == "drop" and not has_role and suspect.check != "digits" else "warned"


def _given_roles(data: Dataset) -> list[str]:
    """The columns that the user has given a part in the model, which only the user may take away."""
    keys = [name for key in data.groups for name in key]
    return original_columns(
        [*filter(None, [data.time]), *data.entity, *keys, *data.text, *data.directions], data.derived
    )


def _any_of(names: list[str], others: list[str]) -> bool:
    return not {name.casefold() for name in names}.isdisjoint(name.casefold() for name in others)


def _at_fault(suspects: list[Suspect], actions: list[Action], action: Action) -> list[str]:
    return [name for suspect, own in zip(suspects, actions, strict=True) if own == action for name in suspect.at_fault]


def _leaves_a_column(training: Examples, columns: list[str]) -> bool:
    varied = (np.ptp(np.nan_to_num(values, nan=-1)) for values in training.rows.without(columns).columns)
    return any(varied) or any(name not in columns for name in training.rows.texts)


def _findings(suspects: list[Suspect], actions: list[Action], action: Action, trial: QuickTrial) -> list[Finding]:
    """The findings of one action. Strong columns share one, or have none if the figure hardly rests on them."""
    alike = _at_fault(suspects, actions, action)
    chosen = [suspect for suspect, own in zip(suspects, actions, strict=True) if own == action]
    if action != "kept":
        return [_finding(suspect, action, alike, trial) for suspect in chosen]
    # A column that decides the outcome outright is its one cause or its copy, and only the user knows which.
    action = "warned" if min(suspect.grade for suspect in chosen) <= Grade.FIT else action
    finding = _finding(replace(chosen[0], columns=alike, all_at_fault=True), action, alike, trial)
    return [] if abs((finding.auc_with or 1) - (finding.auc_without or 0)) < _NOTABLE_GAIN else [finding]


def _finding(suspect: Suspect, action: Action, alike: list[str], trial: QuickTrial) -> Finding:
    """Put it in words, with the figures for all the columns that are treated `alike`."""
    columns, auc_with, auc_without = suspect.at_fault, trial.auc_without([]), trial.auc_without(alike)
    names, flagged = listing(columns), " ".join(name if name.isidentifier() else quote(name) for name in columns)
    it, figures = "it" if len(columns) == 1 else "them", ""
    if auc_with is not None and auc_without is not None:
        which, title = it if alike == columns else listing(alike), trial.sample.task.ranking_title
        figures = f" A quick model reaches {title} {auc_with:.3f} with {which}, and {auc_without:.3f} without."
    opening, remedy = {
        "left out": (
            f"Left out {names}. ",
            f" If known beforehand, --allow {flagged} (audit.allow) puts {it} back.",
        ),
        "kept": (f"Kept {names}. ", f" If recorded after the outcome, list {it} under drop (--drop)."),
        "allowed": (f"Allowed {names}. ", ""),
        "warned": ("", f" If recorded after the outcome, list {names} under drop (--drop); if not, under audit.allow."),
    }[action]
    return Finding(suspect.check, columns, opening + suspect.evidence + figures + remedy, action, auc_with, auc_without)
