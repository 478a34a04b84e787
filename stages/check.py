"""Check every parameter before work starts, and record the engine.

This stage depends on the whole of params.yaml, where the others name their keys. DVC refuses to run a stage
whose key is absent, and `engine` is optional.
"""

from catleaf.engines.dask.limits import require_supported
from catleaf.runtime.atomic import to_json, write_text
from catleaf.runtime.console import program
from catleaf.settings import workspace
from catleaf.settings.params import load_settings

with program():
    settings = load_settings()
    on_dask = settings.engine.kind == "dask"
    if on_dask:
        require_supported(settings)
    # Where the cluster is and how large it is are no reasons to run anything again.
    recorded = {"kind", "partition_rows"} if on_dask else {"kind"}
    write_text(workspace.ENGINE, to_json(settings.engine.model_dump(include=recorded)))
