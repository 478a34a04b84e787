"""What a fitted model predicts and how it was made, in words, for the terminal, `inspect` and the report."""

from catleaf.core.errors import plural, quote
from catleaf.model.fitted import Model
from catleaf.model.preparation import Preparation
from catleaf.tasks.regression import Regression


def prediction_in_words(preparation: Preparation) -> str:
    labels, task = preparation.labels, preparation.task
    if task.name == "binary":
        return f"whether {quote(labels.target)} is {quote(labels.positive)}"
    return f"{quote(labels.target)}, {'a number' if task.name == 'regression' else f'one of {task.width} classes'}"


def rows_left_out(model: Model) -> list[str]:
    """Say which labelled rows the model went without, beside the duplicates that are a finding of the audit."""
    preparation, most, lines = model.preparation, model.settings.prepare.max_rows, []
    if most and preparation.learnt and preparation.learnt[0].rows >= most:
        limit = "--minutes" if model.budget else "--max-rows (prepare.max_rows)"
        lines.append(f"{limit} limited training to a sample of {plural(preparation.learnt[0].rows, 'row')}")
    if unripe := preparation.validation.unripe:
        lines.append(f"training left out the last {plural(unripe, 'row')}, whose outcomes could not be known yet")
    return lines


def feature_choices(model: Model) -> list[str]:
    """List what the encoder chose, and what it and the preparation then found."""
    encoder, lines = model.encoder, list(model.encoder.decisions)
    if level := encoder.level:
        seasons = [season.name(level.timeline.dated) for season in level.seasons]
        lines.append(f"seasons: {', '.join(seasons) or 'none found'}")
    if groups := model.preparation.preparer.groups:
        lines.append(groups.summary)
    if keys := encoder.statistics.keys:
        lines.append(f"target statistics on {plural(len(keys), 'key')}")
    if isinstance(task := model.task, Regression) and task.deviance != "squared":
        lines.append(f"the target is fitted by the {task.deviance} objective")
    return lines + model.preparation.preparer.ignored_in_words()
