"""Turn the training rows into leaves or target statistics. Held-out rows are not even read."""

from catleaf.core.console import program
from catleaf.core.saved.archive import write_archive
from catleaf.core.settings import workspace
from catleaf.core.settings.params import load_settings
from catleaf.pipeline import engine_for

if __name__ == "__main__":
    with program():
        settings = load_settings()
        encoding = engine_for("encode", xgboost=settings.encode.method in ("leaf", "auto")).encode(settings)
        write_archive(encoding, workspace.ENCODING, compress=False)
        workspace.mark_done(workspace.ENCODING.parent)
