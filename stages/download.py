"""Copy the data set's files into data/raw."""

from pathlib import Path

from catleaf.runtime.console import log, program
from catleaf.runtime.errors import CatleafError
from catleaf.settings import workspace
from catleaf.settings.params import load_settings
from catleaf.sources.fetch import fetch

with program():
    settings = load_settings()
    for parameter, what in (("train", "the file to learn from"), ("target", "the column to predict")):
        if getattr(settings.data, parameter) is None:
            raise CatleafError(f"params.yaml: datasets.{settings.dataset}.{parameter} is not set. Name {what}.")
    for role in ("train", "test", "score"):
        if source := getattr(settings.data, role):
            copy, place = fetch(source, Path(settings.input_dir), workspace.RAW / role)
            size = sum(path.stat().st_size for path in (copy, *copy.rglob("*")) if path.is_file())
            checked = ", checksum verified" if source.sha256 else ""
            log.info("%s %s: %s bytes from %s%s", settings.dataset, role, f"{size:,}", place, checked)
