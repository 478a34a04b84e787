"""Settle types, link groups, split and factorize."""

from catleaf.core import workspace
from catleaf.core.archive import write_archive
from catleaf.core.console import log, program
from catleaf.core.imports import import_lightly
from catleaf.core.params import load_settings
from catleaf.prepare.roles import hints_of
from catleaf.prepare.step import prepare
from catleaf.prepare.store import write_examples
from catleaf.tables.read import load_table

with program():
    import_lightly(xgboost=False)
    settings = load_settings()
    data = settings.data
    paths = {role: workspace.raw_file(role) for role in ("train", "test", "score")}
    if not data.groups:
        del paths["score"]  # only linking looks at the rows to score
    tables = {role: load_table(path, data.read, hints_of(data), path.name) for role, path in paths.items() if path}
    preparation, training, held = prepare(
        tables["train"], settings, test=tables.get("test"), unlabelled=tables.get("score"), split=True
    )
    assert held is not None
    write_archive(preparation, workspace.PREPARATION)
    write_examples(training, workspace.TRAINING_ROWS)
    write_examples(held, workspace.TEST_ROWS)
    how = "the test file" if "test" in tables else f"split by {settings.split.by}, seed {settings.split.seed}"
    log.info(
        "%s training rows and %s held out (%s); factorize %s",
        f"{len(training):,}",
        f"{len(held):,}",
        how,
        settings.prepare.factorize,
    )
