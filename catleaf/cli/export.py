"""catleaf export"""

from argparse import Namespace
from pathlib import Path

from catleaf.cli.outputs import EXPORTS, check_outputs
from catleaf.core.console import tell
from catleaf.inference.export.formats import Request, export
from catleaf.model.fitted import Model


def run(options: Namespace) -> None:
    request, folder = Request(options.format, options.dialect, options.name, options.interval), Path(options.output)
    request = request.settled(model := Model.load(options.model))
    check_outputs([(path, EXPORTS[path.name]) for path in request.paths(folder)], [options.model])
    tell("wrote %s and %s", *export(model, folder, request))
