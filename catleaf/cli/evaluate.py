"""catleaf evaluate"""

from argparse import Namespace

from catleaf.cli.flags import read_options
from catleaf.evaluate.assessment import figures, score_file
from catleaf.model.fitted import Model
from catleaf.report.text_table import plain_table
from catleaf.runtime.atomic import to_json


def run(options: Namespace) -> None:
    model = Model.load(options.model)
    scored, _ = score_file(model, options.model, options.file, read_options(options))
    results = figures(model, scored)
    if options.json:
        print(to_json(results), end="")
    else:
        del results["baselines"]
        print(
            plain_table([[name, f"{value:,}" if name == "rows" else f"{value:.4f}"] for name, value in results.items()])
        )
