"""Turn the training rows into leaves or target statistics. Held-out rows are not even read."""

from catleaf.core import workspace
from catleaf.core.archive import write_archive
from catleaf.core.console import program
from catleaf.core.imports import import_lightly
from catleaf.core.params import load_settings
from catleaf.encode.step import encode
from catleaf.prepare.store import read_examples

with program():
    import_lightly(xgboost=True)
    settings = load_settings()
    write_archive(encode(read_examples(workspace.TRAINING_ROWS), settings), workspace.ENCODING, compress=False)
