"""catleaf evaluate"""

from argparse import Namespace

from catleaf.cli.flags import read_options
from catleaf.evaluate.assessment import figures, score_file
from catleaf.model.score import model_with_history
from catleaf.report.text_table import plain_table
from catleaf.runtime.atomic import to_json


def run(options: Namespace) -> None:
    model = model_with_history(options.model, options.history, read_options(options))
    scored, _ = score_file(model, options.model, options.file, read_options(options))
    results = figures(model, scored)
    if options.json:
        print(to_json(results), end="")
    else:
        del results["baselines"]
        print(
            plain_table([[name, f"{value:,}" if name == "rows" else f"{value:.4f}"] for name, value in results.items()])
        )
