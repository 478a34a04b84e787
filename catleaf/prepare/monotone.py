"""Monotone constraints: columns that the prediction may only rise with, or only fall with.

Such a column gives one feature, which carries its direction. Nothing else is made from it, since no learner could
keep a count, a rate or a ratio in step with the column. Each learner then holds that one feature to its direction.
"""

from dataclasses import replace

from catleaf.core.errors import CatleafError, quote
from catleaf.core.settings.sections import Dataset
from catleaf.prepare.calendar import DAYS
from catleaf.prepare.preparer import Preparer
from catleaf.prepare.rows import Feature
from catleaf.tasks import Task

_FLAGS = {1: "increasing (--increasing)", -1: "decreasing (--decreasing)"}


def with_monotone_constraints(preparer: Preparer, data: Dataset, task: Task) -> Preparer:
    """Leave each constrained column one feature, which carries its direction."""
    directions, makers = data.directions, []
    if directions and task.name == "multiclass":
        raise CatleafError(
            f"{_FLAGS[next(iter(directions.values()))]} needs two outcomes or a number, since several classes have no "
            "order. Leave it out, or predict one class against the rest (--positive)."
        )
    words = [column.word_column for column in preparer.schema.types if column.words and column.name in directions]
    for maker in (maker for maker in preparer.makers if maker.column not in words):
        if maker.column in directions and maker.feature.kind != "number":
            raise _refusal(maker.column, directions, "it is read as a category, which has no order. Give it as numbers")
        if maker.column in directions and maker.date_part in (None, DAYS) and not maker.since:
            makers.append(replace(maker, feature=replace(maker.feature, direction=directions[maker.column])))
        elif not directions.keys() & {maker.column, maker.since}:
            makers.append(maker)
    for name in directions:
        if name in data.derived:
            raise _refusal(name, directions, "it is derived from other columns. Put it in the table instead")
        if name not in {maker.column for maker in makers}:
            raise _refusal(name, directions, "the model does not learn from it. Take it out of that list")
        if data.label_delay and name in (data.time, *data.entity):
            raise _refusal(name, directions, "the history follows it. Take it out of that list, or set no label delay")
    return replace(preparer, makers=makers)


def is_free(feature: Feature, among: list[Feature]) -> bool:
    """Whether a feature stays still when a column with a monotone constraint moves."""
    return not any(other.direction and set(other.sources) & set(feature.sources) for other in among)


def require_constraints_hold(features: list[Feature], prepared: list[Feature]) -> None:
    """Refuse a feature that is made from a constrained column and does not carry its constraint."""
    for constrained in (feature for feature in prepared if feature.direction):
        if others := [
            feature.name for feature in features if not feature.direction and not is_free(feature, [constrained])
        ]:
            raise _refusal(
                constrained.sources[0],
                {constrained.sources[0]: constrained.direction},
                f"the feature {quote(others[0])} is made from it, and may go either way. Use the column in no group, "
                "key or derived column",
            )


def _refusal(name: str, directions: dict[str, int], why: str) -> CatleafError:
    return CatleafError(f"The column {quote(name)} is listed under {_FLAGS[directions[name]]}, but {why}.")
