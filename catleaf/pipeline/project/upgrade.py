"""Bringing the project in this folder to the installed version of catleaf."""

from pathlib import Path

from ruamel.yaml import CommentedMap

from catleaf.core.errors import CatleafError, listing
from catleaf.core.settings import workspace
from catleaf.core.settings.params import load_settings
from catleaf.core.settings.sections import Section, Source
from catleaf.core.settings.tracked import name_of
from catleaf.core.settings.yaml_reader import read_yaml
from catleaf.core.version import VERSION
from catleaf.pipeline.project import old_stages, template
from catleaf.pipeline.project.comments import Place, with_comments, with_gaps, without_comments
from catleaf.pipeline.project.labels_stage import SCRIPT, add_labels_stage, writer_of
from catleaf.pipeline.script import recorded_version


def upgraded_files() -> dict[Path, str]:
    """The new text of each file that must change. Nothing is written."""
    if not workspace.PIPELINE.is_file():
        raise CatleafError("There is no dvc.yaml here. Go to a project's folder, or make one with `catleaf init`.")
    stages, recorded = read_yaml(workspace.PIPELINE).get("stages") or {}, recorded_version()
    is_old = any(map(old_stages.steps_of, stages.values()))
    if not (is_old or recorded):
        raise CatleafError(
            "This dvc.yaml was not made by `catleaf init`. A clone of catleaf is upgraded by `git pull`."
        )
    if recorded and _numbers(recorded) > _numbers(VERSION):
        raise CatleafError(f"This project runs with catleaf {recorded}, which is newer than {VERSION}. Install that.")
    lacks_labels = bool(load_settings().labels.events) and not writer_of(workspace.LABELS, stages)
    files = {}
    if is_old or lacks_labels:
        files = {workspace.PIPELINE: _pipeline(is_old, lacks_labels), **_scripts(bool(recorded), lacks_labels)}
    files[workspace.PARAMS] = _parameters()
    if recorded != VERSION:
        files[workspace.VERSION] = template.version_file()
    return {path: text for path, text in files.items() if text != text_of(path)}


def text_of(path: Path) -> str:
    """The text of a project's file, which is empty if there is none."""
    try:
        return path.read_text(encoding="utf-8-sig") if path.exists() else ""
    except UnicodeDecodeError:
        raise CatleafError(f"{path} is not in UTF-8. Save it as that.") from None


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdecimal()]


def _pipeline(is_old: bool, lacks_labels: bool) -> str:
    content, comments = without_comments(text_of(workspace.PIPELINE))
    if is_old:
        content["stages"] = CommentedMap(old_stages.migrated(content["stages"]))
        for name, artifact in template.pipeline()["artifacts"].items():
            if artifact["path"] not in [declared.get("path") for declared in content.get("artifacts", {}).values()]:
                content.setdefault("artifacts", {}).setdefault(name, artifact)
    if lacks_labels:
        add_labels_stage(content["stages"])
    kept = [comment for comment in comments if not comment.text.startswith(old_stages.RETIRED_COMMENT)]
    homes = {name_of(output): name for name, stage in content["stages"].items() for output in stage.get("outs", [])}
    for comment in kept:
        match comment.place:
            case ("stages", _, "outs", path, *rest) if path in homes:  # The output may have moved to another stage.
                comment.place = ("stages", homes[path], "outs", path, *rest)
    return with_gaps(content, kept)


def _scripts(may_be_edited: bool, with_labels: bool) -> dict[Path, str]:
    """The scripts that the project lacks. `dvc exp apply` can bring an old dvc.yaml back beside today's scripts."""
    scripts = template.scripts(with_labels)
    others = [path for path in scripts if path.suffix == ".py" and text_of(path) not in ("", scripts[path])]
    if others := [path for path in others if not (may_be_edited and _is_ours(path))]:
        raise CatleafError(
            f"Nothing was changed, since catleaf's scripts need these names: {listing(others)}. Rename them."
        )
    return {path: text for path, text in scripts.items() if not path.exists()}


def _is_ours(script: Path) -> bool:
    """Whether a project's script is an edit of catleaf's. The user may have had a stage of their own for the labels."""
    return script != Path(SCRIPT) or "pipeline.labels(" in text_of(script)


def _parameters() -> str:
    """params.yaml with every key, since DVC refuses a stage that lists an absent one, and -S sets no other."""
    settings, text = load_settings(), text_of(workspace.PARAMS)
    content, comments = without_comments(text)
    added = _add_missing(content, settings, ())
    # The labels stage lists single keys of the data set in force.
    for name in (name for name in settings.datasets if name in ("mine", settings.labels.events and settings.dataset)):
        added += _add_missing(content["datasets"][name], settings.datasets[name], ("datasets", name))
    _, explanations = without_comments(text_of(template.FOLDER / workspace.PARAMS))
    new = [comment for comment in explanations if comment.place in added]
    return with_comments(content, new + comments) if added else text


def _add_missing(content: CommentedMap, section: Section, place: Place) -> list[Place]:
    """Add each absent key with the value that its absence meant, and return the places of those."""
    added, position = [], 0
    for key, value in section:
        if key not in content:
            content.insert(position, key, value)
            added.append((*place, key))
        if isinstance(value, Section) and not isinstance(value, Source):
            if not isinstance(content[key], dict):
                content[key] = CommentedMap()
            added += _add_missing(content[key], value, (*place, key))
        position = list(content).index(key) + 1
    return added
