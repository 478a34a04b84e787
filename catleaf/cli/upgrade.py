"""catleaf upgrade"""

import difflib
from argparse import Namespace

from catleaf.core.atomic import write_text
from catleaf.core.version import VERSION
from catleaf.pipeline.project.shell import activation
from catleaf.pipeline.project.upgrade import text_of, upgraded_files


def run(options: Namespace) -> None:
    if not (files := upgraded_files()):
        print(f"This project already runs with catleaf {VERSION}.")
        return
    shown: list[str] = []
    for path, text in files.items():
        old, new = text_of(path).splitlines(), text.splitlines()
        shown += difflib.unified_diff(old, new, str(path), str(path), lineterm="") if old else [f"added {path}"]
    # dvc.yaml comes last, so that an upgrade that was cut short can be run again.
    for path, text in reversed(files.items()):
        write_text(path, text)
    steps = [*activation(), "dvc repro", "git add --all && git commit -m 'Upgrade catleaf'"]
    print(*shown, sep="\n")
    print(f"\nThis project now runs with catleaf {VERSION}. Next:", *steps, sep="\n  ")
