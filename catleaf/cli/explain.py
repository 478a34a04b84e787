"""catleaf explain"""

from argparse import Namespace

from catleaf.cli.flags import read_options
from catleaf.cli.outputs import REASONS, check_outputs
from catleaf.cli.related import require_no_file_among_related
from catleaf.core.console import tell
from catleaf.core.errors import CatleafError
from catleaf.inference.explain import reasons, scale_of_scores
from catleaf.inference.score import informed_model
from catleaf.tables.write import table_writer


def run(options: Namespace) -> None:
    if options.top < 1:
        raise CatleafError(f"--top is {options.top}, but it should be 1 or more.")
    check_outputs([(options.output, REASONS)], [options.file, options.model, options.history, *options.related])
    model = informed_model(options.model, options.history, read_options(options), options.related, options.at)
    require_no_file_among_related(options, model)
    with table_writer(options.output) as write:
        for batch in reasons(model, options.file, read_options(options), options.top, options.label):
            write(batch)
    tell("baseline + contributions + other = score, %s", scale_of_scores(model))
