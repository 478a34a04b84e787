"""Finding the pipeline's own files, in a wheel or in a checkout, and running its steps."""

import runpy
from pathlib import Path
from typing import TYPE_CHECKING

from catleaf.core.errors import CatleafError, quote, suggest, warn

if TYPE_CHECKING:
    from catleaf.core.settings.sections import Settings


def pipeline_folder() -> Path:
    """The folder that holds dvc.yaml, params.yaml and stages/."""
    packaged = Path(__file__).with_name("pipeline")
    return packaged if packaged.is_dir() else Path(__file__).parents[3]


def stage_script(name: str) -> Path:
    scripts = {path.stem: path for path in (pipeline_folder() / "stages").glob("*.py")}
    if name not in scripts:
        raise CatleafError(f"There is no stage {quote(name)}. {suggest(name, sorted(scripts))}")
    return scripts[name]


def run_script(script: Path) -> None:
    runpy.run_path(str(script), run_name="__main__")


def warn_if_untracked(settings: "Settings") -> None:
    """An older project's dvc.yaml has a predict stage that DVC does not rerun for these settings."""
    from catleaf.core.settings.params import read_yaml

    if settings.predict.model_dump(exclude_defaults=True) and Path("dvc.yaml").is_file():
        stage = read_yaml("dvc.yaml").get("stages", {}).get("predict", {})
        if "data/model.catleaf" in stage.get("deps", []) and "predict" not in stage.get("params", []):
            warn("DVC will not notice a change under predict. Add `params: [predict]` to dvc.yaml's predict stage.")
