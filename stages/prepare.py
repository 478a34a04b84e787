"""Settle types, link groups, split and factorize."""

from catleaf.core.console import program
from catleaf.core.saved.archive import write_archive
from catleaf.core.settings import workspace
from catleaf.core.settings.params import load_settings
from catleaf.pipeline import engine_for

if __name__ == "__main__":
    with program():
        settings = load_settings()
        files = workspace.raw_files(linking=bool(settings.data.groups))
        preparation = engine_for("prepare", settings.engine.kind, xgboost=False).prepare(files, settings)
        write_archive(preparation, workspace.PREPARATION)
