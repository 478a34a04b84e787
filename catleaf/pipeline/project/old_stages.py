"""Migrating a dvc.yaml of catleaf 0.1, whose stages ran `catleaf stage STEP ...`, to one script for each step."""

import re
from typing import Any

from catleaf.core.errors import warn
from catleaf.core.settings.tracked import name_of
from catleaf.pipeline.project import template

_STEP = "(?:check|record|download|prepare|baselines|encode|train|evaluate|report|predict)"
_COMMAND = re.compile(rf"(?:(?P<python>\S*python[\d.]*) -m )?\S*catleaf stage(?P<steps>(?: {_STEP}\b)+)")
# These stages only lent their names to `dvc repro`.
_ECHO = re.compile(r"echo The (train|evaluate) stage [a-z ]+\.")
_RETIRED = re.compile(r"data/engine\.json|data/checked(/.*)?|data/(encoded|predictions)/\.done")
RETIRED_COMMENT = "# So that `dvc repro` can name every step."
_INPUTS, _OUTPUTS = ("deps", "params"), ("outs", "metrics", "plots")


def steps_of(stage: Any) -> list[str]:
    """The steps that a stage of catleaf 0.1 runs, and none for any other stage."""
    found = _COMMAND.search(str(stage.get("cmd", "")))
    return found["steps"].split() if found else []


def migrated(stages: dict[str, Any]) -> dict[str, Any]:
    """Today's stages in the place of the first old one, with what the user added to those. Other stages stay."""
    usual = template.pipeline()["stages"]
    old = {name: stage for name, stage in stages.items() if steps_of(stage)}
    users = {name: stage for name, stage in stages.items() if name not in old and not _is_echo(stage)}
    ours = {}
    for step in usual:
        for name, stage in old.items():
            if step in (steps := steps_of(stage)):
                is_heir = step == (name if name in steps else steps[0])
                ours[name if is_heir else step] = _stage(step, usual, stage, is_heir)
    for name in ours.keys() & users.keys():
        ours = {f"catleaf_{key}" if key == name else key: stage for key, stage in ours.items()}
    for name, stage in users.items():
        for path in filter(_RETIRED.fullmatch, stage.get("do", stage).get("deps", [])):
            warn(f"Your stage {name} depends on {path}, which is no longer written. Remove it from dvc.yaml.")
    before = list(stages)[: list(stages).index(next(iter(old)))]
    return {name: users[name] for name in before if name in users} | ours | users


def _is_echo(stage: Any) -> bool:
    return bool(_ECHO.fullmatch(str(stage.get("cmd", ""))))


def _stage(step: str, usual: dict[str, Any], old: dict[str, Any], is_heir: bool) -> dict[str, Any]:
    """The stage for one of an old stage's steps. Each gets the user's inputs, and the heir gets all else of theirs."""
    new = dict(usual[step])
    known = {name_of(entry) for stage in usual.values() for key in _INPUTS + _OUTPUTS for entry in stage.get(key, [])}
    outputs = {name_of(entry) for key in _OUTPUTS for entry in new.get(key, [])}
    for key in _OUTPUTS:
        # The user may have given one of our outputs options, or made it a metric.
        listed = old.get(key, [])
        new[key] = [item for item in listed if name_of(item) in outputs or (is_heir and name_of(item) not in known)]
    kept = {name_of(entry) for key in _OUTPUTS for entry in new[key]}
    for key in _OUTPUTS:
        new[key] += [entry for entry in usual[step].get(key, []) if name_of(entry) not in kept]
    for key in _INPUTS:
        added = [entry for entry in old.get(key, []) if name_of(entry) not in known]
        new[key] = [*new[key], *(entry for entry in added if not _RETIRED.fullmatch(name_of(entry)))]
    if is_heir:
        new |= {key: value for key, value in old.items() if key not in new} | {"cmd": _command(old["cmd"], step)}
    return {key: value for key, value in new.items() if value != []}


def _command(old: str | list[str], step: str) -> str | list[str]:
    """The script in the place of `catleaf stage`, with whatever the user put around that."""
    if isinstance(old, list):
        return [str(_command(line, step)) for line in old]
    return _COMMAND.sub(lambda found: f"{found['python'] or 'python'} -m stages.{step}", old)
