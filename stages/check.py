"""Check every parameter before work starts, and record the engine.

This stage depends on the whole of params.yaml, where the others name their keys. DVC refuses to run a stage
whose key is absent, and `engine` and `predict` are optional.
"""

from catleaf.core.atomic import to_json, write_text
from catleaf.core.console import program
from catleaf.core.settings import workspace
from catleaf.core.settings.effects import warn_of_idle
from catleaf.core.settings.params import load_settings
from catleaf.pipeline.dask import limits
from catleaf.pipeline.project.run_stage import warn_if_untracked

with program():
    settings = load_settings()
    warn_of_idle(settings)
    warn_if_untracked(settings)
    # Where the cluster is and how large it is are no reasons to run anything again.
    engine: dict[str, object] = {"kind": settings.engine.kind}
    if settings.engine.kind == "dask":
        limits.require_supported(settings)
        engine["partition_rows"] = settings.engine.partition_rows
    write_text(workspace.ENGINE, to_json(engine))
