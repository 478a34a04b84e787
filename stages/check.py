"""Check every parameter before work starts, and record the engine.

This stage depends on the whole of params.yaml, where the others name their keys. DVC refuses to run a stage
whose key is absent, and `engine` is optional.
"""

import hashlib
from pathlib import Path

from catleaf.engines.dask import limits
from catleaf.runtime.atomic import to_json, write_text
from catleaf.runtime.console import program
from catleaf.settings import workspace
from catleaf.settings.params import load_settings

with program():
    settings = load_settings()
    # Where the cluster is and how large it is are no reasons to run anything again.
    engine: dict[str, object] = {"kind": settings.engine.kind}
    if settings.engine.kind == "dask":
        limits.require_supported(settings)
        # The other stages depend on this record and not on the Dask code, so an edit to it spares a local run.
        code = b"".join(path.read_bytes() for path in sorted(Path(limits.__file__).parent.glob("*.py")))
        engine |= {"partition_rows": settings.engine.partition_rows, "code": hashlib.sha256(code).hexdigest()}
    write_text(workspace.ENGINE, to_json(engine))
