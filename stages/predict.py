"""Score the data set's `score` file, if it has one."""

from pathlib import Path

from catleaf.runtime.console import log, program
from catleaf.settings import workspace


def score(path: Path) -> None:
    from catleaf.engines.dask.predict import predict
    from catleaf.engines.dask.session import connect
    from catleaf.model.fitted import Model
    from catleaf.model.score import predictions, write_predictions
    from catleaf.settings.params import load_settings

    model, settings = Model.load(workspace.MODEL), load_settings()
    if settings.engine.kind == "dask":
        with connect(settings) as cluster:
            rows = predict(cluster, model, path, settings)
    else:
        rows = write_predictions(
            predictions(model, path, model.preparation.data.read, path.name), workspace.PREDICTIONS
        )
    submission = workspace.PREDICTIONS / "submission.csv"
    log.info("scored %s rows of %s at threshold %g: %s", f"{rows:,}", path.name, model.threshold, submission)


# Dask's workers import this file again.
if __name__ == "__main__":
    with program():
        if source := workspace.raw_file("score"):
            score(source)
        else:
            workspace.PREDICTIONS.mkdir(parents=True, exist_ok=True)
            log.info("the data set has no score file, so there is nothing to predict")
