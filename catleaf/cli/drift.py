"""catleaf drift"""

from argparse import Namespace
from dataclasses import asdict

from catleaf.cli.flags import read_options
from catleaf.cli.outputs import DRIFT_PAGE, check_outputs
from catleaf.core.atomic import to_json, write_text
from catleaf.core.console import tell
from catleaf.evaluate.report.drift import as_page, as_text
from catleaf.inference.score import drift_of, informed_model, new_tables


def run(options: Namespace) -> None:
    check_outputs([(options.report, DRIFT_PAGE)], [options.file, options.model, options.history])
    model = informed_model(options.model, options.history, read_options(options), options.related)
    drift = drift_of(model, new_tables(model, options.file, read_options(options)))
    source = "standard input" if options.file == "-" else options.file
    if options.report:
        write_text(options.report, as_page(drift, source, options.model))
        tell("wrote %s", options.report)
    facts = {"drifted": drift.drifted, "broken": drift.broken, **asdict(drift)}
    del facts["for_a_page"]
    print(to_json(facts) if options.json else as_text(drift, source), end="")
