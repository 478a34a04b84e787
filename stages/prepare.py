"""Settle types, link groups, split and factorize."""

from catleaf.engines import engine_for
from catleaf.runtime.console import program
from catleaf.saved.archive import write_archive
from catleaf.settings import workspace
from catleaf.settings.params import load_settings

if __name__ == "__main__":
    with program():
        settings = load_settings()
        files = workspace.raw_files(linking=bool(settings.data.groups))
        preparation = engine_for("prepare", settings.engine.kind, xgboost=False).prepare(files, settings)
        write_archive(preparation, workspace.PREPARATION)
