"""Record a checksum of each step's code, so that DVC reruns a stage only for an edit that can change it.

Listing the files in dvc.yaml would do the same, but DVC reads and writes its whole lock file after each stage.
"""

from catleaf.core.atomic import to_json, write_text
from catleaf.core.console import program
from catleaf.core.settings import workspace
from catleaf.core.settings.params import load_settings
from catleaf.pipeline.project.code import checksum
from catleaf.pipeline.project.run_stage import stage_script

with program():
    settings = load_settings()
    for step in ("prepare", "baselines", "encode", "train", "evaluate", "report", "predict"):
        record: dict[str, object] = {"code": checksum(stage_script(step), settings.engine.kind)}
        if step == "predict":
            record["settings"] = settings.predict.model_dump()
        write_text(workspace.CHECKED / f"{step}.json", to_json(record))
