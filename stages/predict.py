"""Write what was asked for: out-of-fold predictions, a model of all labelled rows, and the `score` file's scores."""

from catleaf.core.console import log, program
from catleaf.core.settings import workspace
from catleaf.core.settings.params import load_settings
from catleaf.core.settings.sections import Settings
from catleaf.inference.score import meaning
from catleaf.model.fitted import Model
from catleaf.pipeline import engine_for


def final_model(settings: Settings) -> Model:
    """The Dask engine refuses both settings."""
    from catleaf.evaluate.assessment import assessment_of
    from catleaf.evaluate.verdict import account
    from catleaf.pipeline.local.final import refit, write_out_of_fold

    model, files = Model.load(workspace.MODEL), workspace.raw_files(linking=bool(settings.data.groups))
    assessment = assessment_of(model, workspace.ASSESSMENT)
    if assessment and assessment.cross_validated:
        write_out_of_fold(model, assessment, files["train"], settings, workspace.OUT_OF_FOLD)
    if not settings.predict.refit:
        return model
    final = refit(model, files, settings)
    if assessment:
        final.quality = account(model, assessment.figures, "held out, before the refit on all rows")
        final.leaks = [finding.message for finding in assessment.findings]
    final.save(workspace.FINAL_MODEL)
    log.info("saved %s; the metrics stay those of the held-out run", workspace.FINAL_MODEL)
    return final


if __name__ == "__main__":
    with program():
        settings, engine = load_settings(), engine_for("predict")
        final = final_model(settings) if settings.predict.refit or settings.cv.folds else None
        if source := workspace.raw_file("score"):
            model = final or Model.load(workspace.MODEL)
            rows, submission = engine.predict(model, source, settings), workspace.PREDICTIONS / "submission.csv"
            log.info("scored %s rows of %s into %s; %s", f"{rows:,}", source.name, submission, meaning(model))
        else:
            log.info("the data set has no score file, so there is nothing to predict")
        workspace.mark_done(workspace.PREDICTIONS)
