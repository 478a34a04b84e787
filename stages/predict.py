"""Score the data set's `score` file, if it has one."""

from pathlib import Path

from catleaf.engines import engine_for
from catleaf.runtime.console import log, program
from catleaf.settings import workspace


def score(path: Path) -> None:
    # Most runs have nothing to score, and should not pay for these imports.
    from catleaf.model.fitted import Model
    from catleaf.model.score import meaning
    from catleaf.settings.params import load_settings

    settings, engine = load_settings(), engine_for("predict")
    model = Model.load(workspace.MODEL)
    rows = engine.predict(model, path, settings)
    submission = workspace.PREDICTIONS / "submission.csv"
    log.info("scored %s rows of %s into %s; %s", f"{rows:,}", path.name, submission, meaning(model))


if __name__ == "__main__":
    with program():
        if source := workspace.raw_file("score"):
            score(source)
        else:
            workspace.PREDICTIONS.mkdir(parents=True, exist_ok=True)
            log.info("the data set has no score file, so there is nothing to predict")
