"""The last lines of `fit` and `evaluate`: the summary or the JSON, and the command to run next."""

import shlex
from argparse import Namespace
from pathlib import Path

from catleaf.core.atomic import to_json
from catleaf.core.console import tell
from catleaf.core.settings.params import input_dir
from catleaf.core.settings.passwords import without_password
from catleaf.core.settings.sections import Settings
from catleaf.model.fitted import Model
from catleaf.tasks import Figures


def conclude(summary: str, figures: Figures | None, as_json: bool) -> None:
    """Print the summary. If a program is to read the figures, the summary goes to stderr."""
    if not as_json:
        print(summary, flush=True)
        return
    if figures:
        print(to_json(figures), end="", flush=True)
    tell("%s", summary)


def after_fit(options: Namespace, settings: Settings, model: Model, reported: bool) -> list[str]:
    """The command that scores rows with the model, and where to learn more."""
    if not Path(options.output).is_file():
        return []
    saved, related, lines = _operand(options.output), [], []
    if model.preparation.related:
        folder = input_dir(settings, options.config)
        declared = [str(folder / place) if (folder / place).exists() else place for place in settings.related]
        related = _related(options.related or declared or [str(folder)])
    # Labels from events need no file: the active entities are scored.
    file = options.file and (_operand(options.file) if _can_be_read_again(options.file) else "new.csv")
    lines.append(shlex.join(["catleaf", "predict", saved, *filter(None, [file]), *related, "-o", "predictions.csv"]))
    if file:
        lines.append(f"Put the rows to score in place of {shlex.quote(file)}.")
    more = options.report if reported else f"`catleaf inspect {shlex.quote(saved)}`, or add --report report.html or -v"
    return [*lines, f"For more, see {more}."]


def after_evaluate(options: Namespace, model: Model) -> list[str]:
    """The command that shows how these rows differ from the training rows, if the model can."""
    more = "For every figure, add -v or --json."
    if not (model.profile and _can_be_read_again(options.file)):
        return [more]
    history = ["--history", _operand(options.history)] if options.history else []
    words = ["drift", _operand(options.model), _operand(options.file), *history, *_related(options.related)]
    return [shlex.join(["catleaf", *words]), f"That shows how these rows differ from the training rows. {more}"]


def _can_be_read_again(file: str) -> bool:
    return file != "-" and not file.startswith("/dev/") and (Path(file).is_file() or Path(file).is_dir())


def _operand(path: str) -> str:
    """Spell a path so that it is not taken for a flag."""
    return f"./{path}" if path.startswith("-") else path


def _related(places: list[str]) -> list[str]:
    return ["--related", *(_operand(without_password(place)) for place in places)] if places else []
