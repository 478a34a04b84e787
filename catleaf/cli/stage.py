"""catleaf stage, which only the dvc.yaml of catleaf 0.1 calls"""

from argparse import Namespace

from catleaf.core.errors import CatleafError


def run(options: Namespace) -> None:
    raise CatleafError(
        "This project was made by an earlier catleaf. Run `catleaf upgrade` in its folder, and then `dvc repro`. "
        "If DVC has just removed this stage's outputs, `dvc checkout` brings them back."
    )
