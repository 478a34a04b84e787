"""The files that every project starts from. They are this repository's own, which a wheel carries along."""

from pathlib import Path
from typing import Any

from catleaf.core.settings import workspace
from catleaf.pipeline.project.labels_stage import SCRIPT
from catleaf.pipeline.project.yaml_files import parsed

_PACKAGED = Path(__file__).with_name("template_files")
FOLDER = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[3]


def pipeline() -> Any:
    """dvc.yaml for a project, where catleaf is installed. Its version stands in for its source as a dependency."""
    content = parsed(FOLDER / workspace.PIPELINE)
    for stage in content["stages"].values():
        stage["deps"] = [path for path in stage["deps"] if Path(path).parts[:1] != ("catleaf",)]
    return content


def parameters() -> Any:
    """params.yaml, with an empty data set named mine in place of the examples."""
    content = parsed(FOLDER / workspace.PARAMS)
    content["dataset"], content["datasets"] = "mine", {"mine": content["datasets"]["mine"]}
    return content


def scripts(with_labels: bool) -> dict[Path, str]:
    """The text of each file in stages/, by its path in a project."""
    paths = [FOLDER / "stages/.gitignore", *sorted(FOLDER.glob("stages/*.py"))]
    return {path.relative_to(FOLDER): path.read_text() for path in paths if with_labels or path != FOLDER / SCRIPT}


def version_file() -> str:
    return (FOLDER / workspace.VERSION).read_text()
