"""The labels stage, which only a project that makes its labels from events has in its dvc.yaml."""

from copy import deepcopy
from pathlib import Path
from typing import Any

from catleaf.core.errors import CatleafError
from catleaf.core.settings import workspace
from catleaf.core.settings.tracked import name_of
from catleaf.core.settings.yaml_reader import read_yaml

SCRIPT = "stages/labels.py"
_DATASET = "datasets.${dataset}"


def writer_of(output: Path, stages: dict[str, Any]) -> str | None:
    """The name of the stage that writes a path."""
    outputs = {name_of(entry): name for name, stage in stages.items() for entry in stage.get("outs", [])}
    return outputs.get(output.as_posix())


def require_labels_stage() -> None:
    if workspace.PIPELINE.is_file() and not writer_of(workspace.LABELS, read_yaml(workspace.PIPELINE)["stages"]):
        raise CatleafError(
            f"{workspace.PARAMS} sets labels.events, but {workspace.PIPELINE} has no stage that makes the labels. "
            "Run `catleaf upgrade`, which adds it."
        )


def add_labels_stage(stages: Any) -> None:
    """Put it before the prepare stage, and make the stages that read the labels depend on it."""
    download, prepare, predict = (
        writer_of(path, stages) for path in (workspace.RAW, workspace.PREPARED, workspace.PREDICTIONS)
    )
    if not (download and prepare):
        raise CatleafError(f"The labels need stages that write {workspace.RAW} and {workspace.PREPARED}. Restore them.")
    labels = {
        "cmd": "python -m stages.labels",
        # A clone of catleaf also depends on its source.
        "deps": [SCRIPT, *["catleaf"] * ("catleaf" in stages[prepare]["deps"]), workspace.RAW.as_posix()],
        "params": [
            "dataset",
            *_of_dataset("entity", "horizon", "drop", "categorical", "read"),
            "tables",
            "labels",
            "engine.kind",
            *(deepcopy(entry) for entry in stages[prepare]["params"] if name_of(entry) == workspace.VERSION.name),
        ],
        "outs": [workspace.LABELS.as_posix()],
    }
    stages.insert(list(stages).index(prepare), "catleaf_" * ("labels" in stages) + "labels", labels)
    for reader in filter(None, [prepare, predict]):
        stages[reader]["deps"].append(workspace.LABELS.as_posix())
    # Another horizon must not take a new snapshot, since a database server's rows change from run to run.
    if _DATASET in (params := stages[download]["params"]):
        params[params.index(_DATASET) : params.index(_DATASET) + 1] = _of_dataset("train", "test", "score", "read")


def _of_dataset(*keys: str) -> list[str]:
    return [f"{_DATASET}.{key}" for key in keys]
