"""Finding the pipeline's own files, in a wheel or in a checkout, and running its steps."""

import runpy
from pathlib import Path

from catleaf.runtime.errors import CatleafError, quote, suggest


def pipeline_folder() -> Path:
    """The folder that holds dvc.yaml, params.yaml and stages/."""
    packaged = Path(__file__).with_name("pipeline")
    return packaged if packaged.is_dir() else Path(__file__).parents[2]


def stage_script(name: str) -> Path:
    scripts = {path.stem: path for path in (pipeline_folder() / "stages").glob("*.py")}
    if name not in scripts:
        raise CatleafError(f"There is no stage {quote(name)}. {suggest(name, sorted(scripts))}")
    return scripts[name]


def run_script(script: Path) -> None:
    runpy.run_path(str(script), run_name="__main__")
