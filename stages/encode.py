"""Turn the training rows into leaves or target statistics. Held-out rows are not even read."""

from catleaf.engines import engine_for
from catleaf.runtime.console import program
from catleaf.saved.archive import write_archive
from catleaf.settings import workspace
from catleaf.settings.params import load_settings

if __name__ == "__main__":
    with program():
        settings = load_settings()
        encoding = engine_for("encode", xgboost=settings.encode.method in ("leaf", "auto")).encode(settings)
        write_archive(encoding, workspace.ENCODING, compress=False)
        workspace.mark_done(workspace.ENCODING.parent)
