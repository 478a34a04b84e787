"""What a command may write: each output replaces only a file of its own kind, which is known by its content."""

import csv
import json
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from catleaf.core.atomic import destination
from catleaf.core.errors import CatleafError
from catleaf.core.saved.archive import is_archive
from catleaf.core.saved.format1 import kind_of
from catleaf.model.fitted import Model
from catleaf.tables.table import column_names
from catleaf.tables.write import first_rows
from catleaf.temporal.labels import CUTOFF, LABEL

_START_BYTES = 100_000
# What reading a file of another kind may raise.
_UNREADABLE = (OSError, EOFError, ValueError, KeyError, TypeError, csv.Error, zlib.error)


@dataclass(frozen=True)
class Kind:
    """A kind of output. Only one that `streams` can go to standard output."""

    flag: str
    name: str
    matches: Callable[[Path], bool]
    streams: bool = False


def check_outputs(outputs: list[tuple[str | Path | None, Kind]], inputs: list[str | None]) -> None:
    """Before any work, make sure that each output can be written and would destroy nothing else."""
    taken = [destination(path) for path in inputs if path and path != "-"]
    for output, kind in outputs:
        if output == "-" and not kind.streams:
            raise CatleafError(f"{kind.name.capitalize()} cannot go to standard output. Give {kind.flag} a file.")
        if not output or output == "-":
            continue
        path = Path(output)
        if path.is_dir():
            raise CatleafError(f"{output} is a folder. Give the name of a file to write.")
        if path.exists() and not path.is_file():  # a device or a pipe, which holds nothing to lose
            continue
        _check_place(path, taken)
        if path.exists() and path.stat().st_size and not _is_of_kind(path, kind):
            raise CatleafError(
                f"{kind.flag} would replace {output}, which does not look like {kind.name} from catleaf. "
                f"Give {kind.flag} another name, or move that file away."
            )
        taken.append(destination(path))


def _check_place(output: Path, taken: list[Path]) -> None:
    path = destination(output)
    if path in taken:
        raise CatleafError(f"Writing {output} would overwrite a file that this command uses. Choose another name.")
    if folder := next((used for used in taken if used in path.parents and used.is_dir()), None):
        raise CatleafError(f"{output} would lie inside the folder {folder} and be read as data. Put it elsewhere.")
    parent = next(folder for folder in path.parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise CatleafError(f"Cannot write {output}: {parent} is not a writable folder. Choose another place.")


def _is_of_kind(path: Path, kind: Kind) -> bool:
    try:
        return kind.matches(path)
    except _UNREADABLE:
        return False


def _starts_with(pattern: bytes) -> Callable[[Path], bool]:
    def matches(path: Path) -> bool:
        with path.open("rb") as file:
            return re.match(pattern, file.read(_START_BYTES)) is not None

    return matches


def _has_keys(*keys: str) -> Callable[[Path], bool]:
    return lambda path: set(keys) <= set(json.loads(path.read_bytes()))


def _is_model(path: Path) -> bool:
    if not is_archive(path):
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read("manifest.json"))
    except (zipfile.BadZipFile, zlib.error):  # the remedy for a damaged model is to fit it again
        return True
    return kind_of(manifest["state"]) == "model"


def _is_xgboost_export(path: Path) -> bool:
    """Tell our export by the description beside it, since XGBoost's file does not say who wrote it."""
    return _starts_with(rb'\{"learner":')(path) and EXPORTS["features.json"].matches(path.with_name("features.json"))


def _has_reasons(path: Path) -> bool:
    return {"score", "baseline", "reason_1", "contribution_1", "other"} <= first_rows(path).keys()


def predictions_of(model: Model, keep: list[str]) -> Kind:
    """The predictions of any model, except for bare numbers: only this model's can be told from other tables."""
    target = model.preparation.labels.target
    of_rows = related.rows.schema.names if (related := model.preparation.related) else []
    features = _folded(set(model.columns) - model.unused) - _folded([*of_rows, *column_names(keep, None)])

    def matches(path: Path) -> bool:
        columns = first_rows(path)
        if features and features <= _folded(columns):  # a table of the model's own data, whatever else it has
            return False
        first, *between, last = columns
        if between and between[-1].startswith("probability"):
            return last == target or _is_computed(columns[between[-1]])
        if between[-2:] == [name := last.removesuffix("_high"), f"{name}_low"]:
            return _is_computed(columns[last])
        return first in ("row", model.preparation.data.id, *of_rows) and last == target and _is_computed(columns[last])

    return Kind("-o", "predictions", matches, streams=True)


def _folded(names: Iterable[str]) -> set[str]:
    return {name.casefold() for name in names}


def _is_computed(cells: list[str]) -> bool:
    """Whether these are unrounded numbers, as predictions are and prices or measurements are not."""
    return not cells or any(float(f"{number:.10g}") != number for number in map(float, cells))


_PAGE = rb"\s*<!DOCTYPE html>\n(<.*\n){1,6}<title>[^<]*: catleaf %b</title>"
# To its end, since notes may have been added below it.
_MARKDOWN = rb"\| run \| .* \| verdict \|\n(\|.*\n)+\nRanked by .*\n(\n\*\*Not compared:.*\n)*\Z"
_SVG = rb'<svg xmlns="[^"]+" viewBox="[\d ]+" role="img" font-family="system-ui, sans-serif" '

MODEL = Kind("-o", "a model", _is_model)
REASONS = Kind("-o", "reasons", _has_reasons, streams=True)
LABELS = Kind("-o", "labels", lambda path: list(first_rows(path))[-2:] == [CUTOFF, LABEL], streams=True)
REPORT = Kind("--report", "a report", _starts_with(_PAGE % b"report"))
DRIFT_PAGE = Kind("--report", "a page on drift", _starts_with(_PAGE % b"drift"))
COMPARISON = Kind("--markdown", "a comparison", _starts_with(_MARKDOWN), streams=True)
PLOT = Kind("--plot", "a plot", _starts_with(_SVG))
EXPORTS = {
    name: Kind("-o", "an export", matches)
    for name, matches in {
        "model.json": _is_xgboost_export,
        "features.json": _has_keys("target", "features", "derived"),
        "model.onnx": _starts_with(rb"(?s)\x08.\x12\x07catleaf"),  # the format's version, and then the producer
        "model.onnx.json": _has_keys("needs", "call", "unlike_catleaf"),
        "model.sql": _starts_with(rb"-- Written by catleaf "),
        "model.sql.json": _has_keys("needs", "call", "unlike_catleaf"),
    }.items()
}
