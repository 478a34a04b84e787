"""Score the data set's `score` file, if it has one."""

from catleaf.core import workspace
from catleaf.core.console import log, program

with program():
    workspace.PREDICTIONS.mkdir(parents=True, exist_ok=True)
    if path := workspace.raw_file("score"):
        from catleaf.chain.model import Model
        from catleaf.chain.score import predictions
        from catleaf.tables.write import table_writer

        model, submission, rows = Model.load(workspace.MODEL), workspace.PREDICTIONS / "submission.csv", 0
        with (
            table_writer(workspace.PREDICTIONS / "predictions.csv") as write,
            table_writer(submission) as submit,
        ):
            for batch in predictions(model, path, model.preparation.data.read, path.name):
                write(batch)
                submit(batch.select([0, 2]))
                rows += len(batch)
        log.info("scored %s rows of %s at threshold %g: %s", f"{rows:,}", path.name, model.threshold, submission)
    else:
        log.info("the data set has no score file, so there is nothing to predict")
