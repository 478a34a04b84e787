"""catleaf export"""

from argparse import Namespace
from pathlib import Path

from catleaf.cli.flags import check_outputs
from catleaf.export.xgboost_json import export
from catleaf.model.fitted import Model
from catleaf.runtime.console import log


def run(options: Namespace) -> None:
    paths = [Path(options.output, name) for name in ("model.json", "features.json")]
    check_outputs(list(map(str, paths)), [options.model])
    export(Model.load(options.model), *paths)
    log.info("wrote %s and %s", *paths)
