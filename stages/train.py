"""Fit the model, and save the whole chain as `catleaf fit` does."""

from catleaf.chain.fit import fit_model
from catleaf.core import workspace
from catleaf.core.archive import read_archive
from catleaf.core.console import program
from catleaf.core.imports import import_lightly
from catleaf.core.params import load_settings
from catleaf.encode.step import Encoding
from catleaf.prepare.step import Preparation
from catleaf.prepare.store import read_examples

with program():
    import_lightly(xgboost=True)
    settings = load_settings()
    preparation = read_archive(Preparation, workspace.PREPARATION)
    encoding = read_archive(Encoding, workspace.ENCODING)
    fit_model(preparation, read_examples(workspace.TRAINING_ROWS), encoding, settings).save(workspace.MODEL)
