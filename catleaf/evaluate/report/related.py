"""What a model took from related tables, and how its labels were made, in words."""

from dataclasses import dataclass

from catleaf.core.errors import listing
from catleaf.model.fitted import Model


@dataclass
class TableUse:
    name: str
    # Its columns that the rows take as their parent's, and the number of features from its events.
    columns: list[str]
    features: int
    # Its share of how far the scores move.
    importance: float
    # Whether the model reads it at all, if only on the way to another table.
    is_read: bool


def labels_in_words(model: Model) -> str | None:
    """Say how the labels were made from events, if they were."""
    related = model.preparation.related
    if related is None or (rule := related.labels) is None:
        return None
    dated = related.rows.grains[str(related.rows.time)] != "step"
    return (
        f"{rule.in_words(dated)} of a cut-off, for each {listing(rule.entity)} with "
        f"{rule.activity_in_words(dated)} before it"
    )


def table_uses(model: Model, importance: dict[str, float]) -> list[TableUse]:
    """Each table that training had, the most important first."""
    if (related := model.preparation.related) is None:
        return []
    uses, read = [], {layout.name for layout in related.layouts}
    for table in related.offered:
        columns = {
            name: own for one in related.parents if one.route.table == table for name, own in one.columns.items()
        }
        features = [feature.name for one in related.streams if one.route.table == table for feature in one.features]
        share = sum(importance.get(name, 0.0) for name in (*columns, *features))
        uses.append(TableUse(table, list(dict.fromkeys(columns.values())), len(features), share, table in read))
    return sorted(uses, key=lambda use: (-use.importance, not use.is_read))
