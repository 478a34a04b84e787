"""One function for each stage. It takes the content of params.yaml, and reads and writes the workspace.

Each imports what it needs when it runs, since starting up is most of a small stage's time.
"""

import json
import shutil
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from catleaf.core.atomic import atomic_write, to_json, write_text
from catleaf.core.console import VERBOSE, recorded_warnings, step, tell
from catleaf.core.errors import CatleafError, plural, warn
from catleaf.core.settings import workspace
from catleaf.core.settings.effects import warn_of_idle
from catleaf.core.settings.params import settings_of
from catleaf.core.settings.sections import Settings
from catleaf.pipeline.dask.limits import require_supported
from catleaf.pipeline.earlier_warnings import earlier_warnings, warnings_into
from catleaf.pipeline.project.labels_stage import require_labels_stage

Params = Mapping[str, Any]


def download(params: Params) -> dict[str, Path]:
    """Copy the data set's files and the related tables into data/raw.

    Return each copy by its role: train, test, score or related.
    """
    from catleaf.tables.sources.fetch import fetch_all

    settings = _checked(params)
    with step("copying the data"):
        copies = fetch_all(settings, workspace.RAW)
    if settings.related or settings.tables:
        from catleaf.tables.sources.snapshot import snapshot

        with step("copying the related tables"):
            copies["related"] = snapshot(settings, workspace.RELATED)
    else:  # DVC clears the folder, but a call from Python does not.
        shutil.rmtree(workspace.RELATED, ignore_errors=True)
    tell("copied the data (%s) into %s", ", ".join(copies), workspace.RAW)
    return copies


def labels(params: Params) -> Path:
    """Make the labels from the events in the related tables. Return their folder."""
    settings = _checked(params)
    if settings.labels.events:
        with step("making the labels"):
            _engine(settings, "labels").labels(settings)
    else:
        shutil.rmtree(workspace.LABELS, ignore_errors=True)
        workspace.LABELS.mkdir(parents=True)
        tell("labels.events is not set, so the labels are those of the training file")
    return workspace.LABELS


def prepare(params: Params) -> None:
    """Settle types, derive columns, link groups, split and factorize."""
    from catleaf.core.saved.archive import write_archive
    from catleaf.model.overview import prediction_in_words

    settings = _checked(params)
    files = workspace.raw_files(settings)
    with warnings_into(workspace.PREPARE_WARNINGS), step("preparing the rows"):
        preparation = _engine(settings, "prepare").prepare(files, settings)
        write_archive(preparation, workspace.PREPARATION)
    rows = plural(preparation.learnt[0].rows, "labelled row")
    tell("prepared %s, to predict %s", rows, prediction_in_words(preparation))


def encode(params: Params) -> None:
    """Turn the training rows into leaves or target statistics. The held-out rows are not read."""
    from catleaf.core.saved.archive import write_archive

    settings = _checked(params)
    with warnings_into(workspace.ENCODE_WARNINGS), step("making the features"):
        encoding = _engine(settings, "encode").encode(settings)
        write_archive(encoding, workspace.ENCODING, compress=False)
    encoder = encoding.encoder
    tell("made %s, for the method %s", plural(len(encoder.tree_features), "feature"), encoder.method)


def train(params: Params) -> Path:
    """Fit the learners, and save the whole model. Return its path."""
    from catleaf.core.saved.archive import read_archive
    from catleaf.model.preparation import Preparation

    settings = _checked(params)
    with recorded_warnings() as said, step("training"):
        warn_of_idle(settings)
        model = _engine(settings, "train").train(read_archive(Preparation, workspace.PREPARATION), settings)
    model.warnings = said
    model.save(workspace.MODEL)
    tell("saved %s", workspace.MODEL)
    return workspace.MODEL


def baselines(params: Params) -> dict[str, Any]:
    """Fit the baselines that no parameter of the model touches. Return their figures."""
    from catleaf.evaluate.baselines import baselines_in_words

    with step("fitting the baselines"):
        figures = _engine(_checked(params), "baselines").baselines()
    write_text(workspace.BASELINES, to_json(figures))
    tell("%s", baselines_in_words(figures))
    return figures


def evaluate(params: Params) -> dict[str, Any]:
    """Audit for leaks, score the held-out rows, and write the metrics and the plots. Return the metrics."""
    from catleaf.evaluate.summary import next_experiment, summary_of
    from catleaf.evaluate.verdict import report_figures
    from catleaf.model.fitted import Model

    settings = _checked(params)
    model, of_baselines = Model.load(workspace.MODEL), json.loads(workspace.BASELINES.read_text())
    with recorded_warnings() as said, step("evaluating"):
        figures, plots, findings, weak_spots = _engine(settings, "evaluate").evaluate(model, of_baselines, settings)
    for name, points in plots.items():
        write_text(workspace.PLOTS / f"{name}.json", to_json(points))
    write_text(workspace.METRICS, to_json(figures))
    report_figures(model, figures, "held out")
    said = [*earlier_warnings(), *model.warnings, *said]
    summary = summary_of(model, figures, "file" if settings.data.test else "split", findings, said)
    summary.attention += weak_spots
    summary.next_steps = [
        next_experiment(model, figures),
        f"For more, see {workspace.REPORT} once it is written. {VERBOSE}=1 makes the stages say more.",
    ]
    tell("%s", summary.text(warnings_are="in this run's stages and in the report"))
    return figures


def report(params: Params) -> Path:
    """Write the self-contained HTML report. Return its path."""
    from catleaf.model.fitted import Model

    settings = _checked(params)
    with step("writing the report"):
        write_text(workspace.REPORT, _engine(settings, "report").report(Model.load(workspace.MODEL), settings))
    tell("wrote %s", workspace.REPORT)
    return workspace.REPORT


def predict(params: Params) -> Path:
    """Write the final model, and the scores and out-of-fold predictions that were asked for. Return their folder.

    With labels from events and no file to score, it scores the entities that are active at the events' end.
    """
    settings, source = _checked(params), workspace.raw_file("score")
    has_rows_to_score = bool(source or settings.labels.events)
    workspace.PREDICTIONS.mkdir(parents=True, exist_ok=True)
    if settings.cv.folds:  # Dask refuses this.
        from catleaf.pipeline.local.out_of_fold import write_out_of_fold

        with step("predicting out of fold"):
            write_out_of_fold(settings)
    refitted = _refit(settings, has_rows_to_score)
    if has_rows_to_score:
        from catleaf.inference.score import meaning
        from catleaf.model.fitted import Model

        model = Model.load(workspace.FINAL_MODEL if refitted else workspace.MODEL)
        with step("scoring"):
            rows = _engine(settings, "predict").predict(model, source, settings)
        what = f"rows of {source.name}" if source else "active entities"
        tell("scored %s %s into %s; %s", f"{rows:,}", what, workspace.SUBMISSION, meaning(model))
    if not refitted:  # This comes last, since Dask replaces the folder.
        with atomic_write(workspace.FINAL_MODEL) as file:
            file.write(workspace.MODEL.read_bytes())
    return workspace.PREDICTIONS


def _refit(settings: Settings, has_rows_to_score: bool) -> bool:
    """Save a final model of all labelled rows, if one is wanted and can be fitted. Return whether it was."""
    instead = f"{workspace.FINAL_MODEL} is a copy of {workspace.MODEL}, which has not learnt the held-out rows"
    if not (has_rows_to_score if settings.predict.refit == "auto" else settings.predict.refit):
        tell("%s; predict.refit=true fits it on all", instead)
        return False
    if settings.engine.kind == "dask":
        warn(f"{instead}, since Dask cannot refit. Lower split.test_size to learn more, and set predict.refit=false.")
        return False
    from catleaf.pipeline.local.final import refit

    try:
        with step("refitting on all rows"):
            refit(settings)
    except CatleafError as error:
        warn(f"{instead}, since the refit failed. {error}")
        return False
    return True


def _checked(params: Params) -> Settings:
    """Check every parameter, so that a mistake stops the first stage that runs."""
    settings = settings_of(params, workspace.PARAMS)
    if settings.auto.minutes:
        raise CatleafError(
            f"{workspace.PARAMS}: auto.minutes is set, but a stage follows no clock, so that it can be repeated. "
            f"`catleaf fit FILE --config {workspace.PARAMS} -o MODEL` says which effort and rows fit in that time. "
            "Set auto.effort and prepare.max_rows to those, and auto.minutes to null."
        )
    if settings.engine.kind == "dask":
        require_supported(settings)
    if settings.labels.events:
        _require_events(settings)
    return settings


def _require_events(settings: Settings) -> None:
    if not (settings.related or settings.tables):
        raise CatleafError(f"{workspace.PARAMS}: labels.events names a table. Say where it is under related or tables.")
    if settings.data.train:
        raise CatleafError(
            f"{workspace.PARAMS}: the labels come from labels.events or from datasets.{settings.dataset}.train, "
            "and both are set. Set one to null."
        )
    require_labels_stage()


def _engine(settings: Settings, name: str) -> Any:
    """Import a step's module. It has one function of that name, with one signature in both engines."""
    kind = settings.engine.kind
    if name not in ("labels", "prepare") and workspace.TRAINING_ROWS.is_dir() != (kind == "dask"):
        raise CatleafError(f"{workspace.PREPARED} was not made by the {kind} engine. Run `dvc repro prepare`.")
    return import_module(f"catleaf.pipeline.{kind if name in ('labels', 'prepare', 'predict') else 'common'}.{name}")
