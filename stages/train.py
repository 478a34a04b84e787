"""Fit the learners, and save the whole model as `catleaf fit` does."""

from catleaf.engines import engine_for
from catleaf.prepare.preparation import Preparation
from catleaf.runtime.console import program
from catleaf.saved.archive import read_archive
from catleaf.settings import workspace
from catleaf.settings.params import load_settings

if __name__ == "__main__":
    with program():
        settings = load_settings()
        model = engine_for("train").train(read_archive(Preparation, workspace.PREPARATION), settings)
        model.save(workspace.MODEL)
