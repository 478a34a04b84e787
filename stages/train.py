"""Fit the learners, and save the whole model as `catleaf fit` does."""

from catleaf.core.console import program
from catleaf.core.saved.archive import read_archive
from catleaf.core.settings import workspace
from catleaf.core.settings.params import load_settings
from catleaf.model.preparation import Preparation
from catleaf.pipeline import engine_for

if __name__ == "__main__":
    with program():
        settings = load_settings()
        model = engine_for("train").train(read_archive(Preparation, workspace.PREPARATION), settings)
        model.save(workspace.MODEL)
