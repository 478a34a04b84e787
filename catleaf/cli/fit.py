"""catleaf fit"""

from argparse import Namespace
from pathlib import Path

from catleaf.cli.config import configured_table
from catleaf.cli.ending import after_fit, conclude
from catleaf.cli.flags import flagged_settings, setting_flags
from catleaf.cli.outputs import MODEL, REPORT, check_outputs
from catleaf.cli.related import flagged_database
from catleaf.core.atomic import after_updates, write_text
from catleaf.core.console import log, quiet, recorded_warnings, step
from catleaf.core.errors import CatleafError, plural, warn
from catleaf.core.settings.effects import warn_of_idle
from catleaf.evaluate.report.text_table import printable
from catleaf.evaluate.summary import summary_of
from catleaf.evaluate.verdict import report_figures
from catleaf.model.overview import prediction_in_words
from catleaf.pipeline.local.budget import now
from catleaf.pipeline.local.fit import Fit, fit_table
from catleaf.pipeline.local.quality import record_quality, validated_figures, validated_report
from catleaf.temporal.labels import labels_from_events


def run(options: Namespace) -> None:
    started = now()
    if options.json and options.no_validate:
        raise CatleafError("--json prints the estimate that --no-validate skips. Leave one of them out.")
    check_outputs([(options.output, MODEL), (options.report, REPORT)], [options.file, options.config, *options.related])
    with quiet():
        datasets = [flagged_settings(options, None, same_table).data for same_table in (True, False)]
    first_saved = None

    def save(fit: Fit) -> None:
        nonlocal first_saved
        with after_updates(options.output):
            fit.model.save(options.output)
            first_saved = _state_of(options.output)
        rows = "all " * (not fit.model.settings.prepare.max_rows) + plural(len(fit.examples), "labelled row")
        log.info("saved %s, fitted on %s", options.output, rows)

    with recorded_warnings() as said, step("fitting"):
        with step("reading the data"):
            table, same_table = configured_table(options.file, *datasets) if options.file else (None, True)
            settings = flagged_settings(options, table, same_table)
            warn_of_idle(settings, setting_flags(options))
            database = flagged_database(options, settings)
        if table is None:
            assert database is not None
            with step("making the labels"):
                table = labels_from_events(database, settings)
        fit = fit_table(
            table, settings, validate=not options.no_validate, keep=save, started=started, database=database
        )
        if fit.scored is None and not options.no_validate:
            warn("There are too few rows to estimate the model's quality, or to report on it.")
    model, results, weak_spots = fit.model, None, list[str]()
    if fit.scored:
        with step("fitting the baselines"):
            results = validated_figures(fit, settings, every_baseline=bool(options.report))
        record_quality(model, results)
        with after_updates(options.output):
            # The model was saved before this slow estimate, and someone may have updated it since.
            if first_saved and _state_of(options.output) == first_saved:
                model.save(options.output)
        if options.report:
            with step("writing the report"):
                page, weak_spots = validated_report(fit, settings, results, said)
            write_text(options.report, page)
            log.info("wrote %s", options.report)
        report_figures(model, results, "validated")
    summary = summary_of(model, results, "folds", fit.findings, said)
    summary.attention += weak_spots
    summary.next_steps = after_fit(options, settings, model, reported=bool(results and options.report))
    rows, predicted = plural(len(fit.examples), "row"), prediction_in_words(model.preparation)
    saved = printable(f"Saved {options.output}, which predicts {predicted}. It learnt from {rows}.")
    conclude(f"{saved}\n{summary.text(warnings_are='above')}", results, options.json)


def _state_of(path: str) -> tuple[int, int] | None:
    """What changes when a file is replaced, or None for a device or a pipe."""
    return ((stat := Path(path).stat()).st_ino, stat.st_mtime_ns) if Path(path).is_file() else None
