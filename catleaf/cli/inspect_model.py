"""catleaf inspect MODEL: what a saved model is, what it needs, and how good it was."""

from pathlib import Path

from catleaf.core.errors import listing, plural, quote
from catleaf.core.settings import workspace
from catleaf.core.settings.effects import dotted, idle_under
from catleaf.core.settings.sections import ReadOptions, Settings, Split
from catleaf.evaluate.assessment import assessment_of
from catleaf.evaluate.report.related import labels_in_words
from catleaf.evaluate.report.text_table import plain_table, printable
from catleaf.evaluate.verdict import account
from catleaf.inference.records import input_types
from catleaf.inference.score import informed_model
from catleaf.model.fitted import Model
from catleaf.model.overview import feature_choices, rows_left_out


def describe_model(path: Path, places: list[str], options: ReadOptions) -> str:
    """Any related tables that are given must be such as the model can read."""
    model = informed_model(path, None, options, places)
    sections = {"What it is": _made_of(model), "What it needs": _needs(model), "How good it was": _quality(model, path)}
    return "\n\n".join("\n  ".join([title, *(printable(line) for line in lines)]) for title, lines in sections.items())


def _made_of(model: Model) -> list[str]:
    labels, task, updates = model.preparation.labels, model.task, model.preparation.learnt[1:]
    if task.name == "binary":
        goal = "" if isinstance(wanted := model.settings.train.threshold, float) else f", which was chosen for {wanted}"
        answer = f"{quote(labels.positive)} when its probability is above {model.threshold:.4g}{goal}"
    else:
        answer = "a number" if task.name == "regression" else f"one of {listing(labels.names)}"
    usual, chosen = dotted(Settings(split=Split(by="auto"))), dotted(model.settings)
    in_force = chosen | {"data.label_delay": model.preparation.data.label_delay}
    changed = [
        f"{name}={chosen[name]}" for name in chosen if chosen[name] != usual[name] and not idle_under(name, in_force)
    ]
    return [
        f"predicts {quote(labels.target)}: {answer}",
        *(f"rows are weighted by {quote(name)}" for name in filter(None, [model.preparation.data.weight])),
        *(f"labels: {said}" for said in filter(None, [labels_in_words(model)])),
        f"features: {plural(len(model.encoder.tree_features), 'feature')} by the method {model.encoder.method}",
        *(f"  {line}" for line in feature_choices(model)),
        f"model: {model.blend.summary}",
        f"settings: {', '.join(changed) or 'the defaults'}",
        *filter(None, [model.budget]),
        *(f"made from a table of {plural(learnt.rows, 'labelled row')}" for learnt in model.preparation.learnt[:1]),
        *rows_left_out(model),
        *(f"updated with {plural(update.rows, 'row')} of {update.source}" for update in updates),
    ]


def _needs(model: Model) -> list[str]:
    preparation, related = model.preparation, model.preparation.related
    types = [[column.name, column.kind] for column in input_types(model) if column.name not in model.unused]
    lines = plain_table([["column", "type"], *types]).splitlines()
    if unused := model.unused | (preparation.preparer.ignored.keys() - {name for name, _ in types}):
        lines.append(f"it does not use {listing(sorted(unused), 20)}" + ", which may be left out" * (not related))
    if preparation.data.id:
        lines.append(f"{quote(preparation.data.id)} names the rows in the output")
    if preparation.history:
        lines.append("it has history features, so give the events since its last with --history")
    if related and related.layouts:
        if related.rows.time:
            lines.append(f"rows with no {quote(related.rows.time)} are taken as of the related tables' end")
        lines.append(
            "these related tables, with --related:"
            if related.database is None
            else "these related tables, which were read:"
        )
        lines += [f"  {one.name}: {listing(one.schema.names, len(one.schema.names))}" for one in related.layouts]
    return lines


def _quality(model: Model, path: Path) -> list[str]:
    quality, leaks = model.quality, model.leaks
    # The pipeline measures its model after saving it, and may copy it into the folder of predictions.
    folder = path.absolute().parents[path.absolute().parent.name == workspace.PREDICTIONS.name]
    if not quality and (assessment := assessment_of(model, folder / workspace.ASSESSMENT.name)):
        quality = account(model, assessment.figures, "held out")
        leaks = [finding.message for finding in assessment.findings]
    if not quality:
        quality = "it has no record of that; `catleaf evaluate MODEL FILE` measures it on labelled rows"
    elif len(model.preparation.learnt) > 1:
        quality += "\nthat was before it was updated"
    validation = model.preparation.validation
    how = [*filter(None, [validation.reason]), *validation.caveats]
    return [*quality.splitlines(), *how, *(f"the audit: {leak}" for leak in leaks)]
