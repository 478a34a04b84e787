"""Turning params.yaml, flags and keyword arguments into checked settings."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from catleaf.core.errors import CatleafError, suggest, warn
from catleaf.core.settings.passwords import refuse_passwords
from catleaf.core.settings.sections import Section, Settings, UnknownKeyError
from catleaf.core.settings.tracked import is_read_by_dvc
from catleaf.core.settings.yaml_reader import read_yaml

S = TypeVar("S", bound=Section)


def load_settings(path: str | os.PathLike[str] = "params.yaml") -> Settings:
    return settings_of(read_yaml(path), Path(path))


def settings_of(params: Mapping[str, Any], path: Path) -> Settings:
    """Check the content of the parameters' file at `path`."""
    return check(Settings, _without_users_sections(params, path), str(path))


def _without_users_sections(params: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """Leave out what the user's own stages read. Any other unknown name may be a misspelt one of ours."""
    refuse_passwords(params, str(path))
    for name in params:
        if name not in Settings.model_fields and not is_read_by_dvc(str(name), path):
            raise CatleafError(
                f"{path}: {name} is not a parameter. {suggest(str(name), Settings.model_fields)} "
                "If it is your own, list it in dvc.yaml under the params of the stage that reads it."
            )
    return {name: section for name, section in params.items() if name in Settings.model_fields}


def check(kind: type[S], values: Mapping[str, Any], where: str) -> S:
    try:
        return kind.model_validate(_plain(values))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        path = [str(part) for part in error["loc"]]
        cause = error.get("ctx", {}).get("error")
        if isinstance(cause, UnknownKeyError):
            problem = f"{'.'.join([*path, cause.args[0]])} is not a parameter. {cause.args[1]}"
        elif error["type"] == "missing":
            problem = f"{'.'.join(path)} is missing. Add it."
        elif not path:
            problem = str(cause)
        else:
            rule = str(cause) if cause else error["msg"].split(" ", 1)[1].split(" or instance of")[0]
            given = error["input"]
            shown = (
                "" if isinstance(given, dict) and cause else f" is {'null' if given is None else repr(given)}, but it"
            )
            problem = f"{'.'.join(path)}{shown} {rule}."
        raise CatleafError(f"{where}: {problem}") from None


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it, section by section. None changes nothing."""
    result = dict(base)
    for key, value in changes.items():
        if isinstance(value, Mapping):
            result[key] = merged(base[key] if isinstance(base.get(key), Mapping) else {}, value)
        elif value is not None:
            result[key] = value
    return result


def settings_for_fit(
    config: str | os.PathLike[str] | Mapping[str, Any] | None,
    data: Mapping[str, Any],
    changes: Mapping[str, Any],
    where: str,
    same_table: bool = True,
    for_project: bool = False,
) -> Settings:
    """Settings outside the pipeline: the automatic model and split, then `config`, then explicit arguments.

    Another target than the configured one keeps the rest of the data set, if that describes the `same_table`.
    Those `for_project` start from the pipeline's own method, and may name an engine.
    """
    if config is None or isinstance(config, Mapping):
        given = dict(config or {})
    else:
        given = _without_users_sections(read_yaml(config), Path(config))
    configured = check(Settings, given, "config" if isinstance(config, Mapping) else str(config))
    if configured.engine.kind != "local" and not for_project:
        warn("engine.kind applies to the pipeline alone, so this fit runs in memory. Use `dvc repro` for Dask.")
    dataset = configured.data
    if data.get("target") and dataset.target and data["target"].casefold() != dataset.target.casefold():
        others = [name for name in dataset.drop if name.casefold() != data["target"].casefold()]
        dataset = (
            dataset.model_copy(update={"task": None, "positive": None, "drop": others})
            if same_table
            else type(dataset)()
        )
    roles = dataset.model_dump(exclude={"train", "test", "score"})
    given |= {"dataset": "data", "datasets": {"data": merged(roles, data)}}
    given["encode"] = {"method": "leaf" if for_project else "auto", **(given.get("encode") or {})}
    given["split"] = {"by": "auto", **(given.get("split") or {})}
    given["predict"] = {"refit": for_project, **(given.get("predict") or {})}
    try:
        return check(Settings, merged(given, changes), where)
    except CatleafError as error:
        raise CatleafError(str(error).replace("datasets.data.", "")) from None


def input_dir(settings: Settings, config: str | os.PathLike[str] | Mapping[str, Any] | None) -> Path:
    """The folder of the inputs. Paths in a params.yaml are as its project has them."""
    return Path(config if isinstance(config, str | os.PathLike) else "").parent / settings.input_dir


def _plain(value: Any) -> Any:
    """Turn numpy's scalars and arrays, which grid searches pass, into Python's."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value
