"""Settling the labels and the columns' types from what each piece shows."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from catleaf.core.errors import listing, quote, warn
from catleaf.core.settings.sections import Audit, Dataset
from catleaf.model.preparation import checks_labels
from catleaf.pipeline.dask.pieces import Piece, RawTable
from catleaf.pipeline.dask.session import Cluster
from catleaf.tables.frames import end_to_end
from catleaf.tables.table import Table
from catleaf.tables.text import is_text
from catleaf.tables.types.inference import ColumnType, infer_type, short_months_type
from catleaf.tables.types.keys import without_markers
from catleaf.tables.types.schema import Schema
from catleaf.tasks import Target
from catleaf.tasks.explained import telling_rows
from catleaf.tasks.inference import plainly_a_number, target_of
from catleaf.tasks.labels import is_labelled, label_counts, place_of_label
from catleaf.tasks.outliers import suspects
from catleaf.tasks.quantity import Quantity

# The decimal marks and date orders are read off these rows. Every cell is then held to them.
_SAMPLE_ROWS = 50_000


@dataclass
class _Look:
    types: list[ColumnType]
    # Columns of nothing but NA and its like, which a column of any type may hold.
    blank: set[str]
    sample: Table


def fit_labels(cluster: Cluster, table: RawTable, data: Dataset) -> Target:
    target = str(data.target)
    looks = cluster.each(_look_at_target, table.pieces, target, _sample_rows(table))
    counts, sample = [labels for labels, _ in looks], end_to_end([rows for _, rows in looks] or [table.head])

    def place(label: str) -> str:
        piece = next(piece for piece, labels in zip(table.pieces, counts, strict=True) if label in labels)
        return str(cluster.call(_place_of, piece, target, label))

    return plainly_a_number(sample, data) or target_of(sum(counts, Counter()), sample, data, place)


def _look_at_target(piece: Piece, target: str, sample_rows: int) -> tuple[Counter[str], Table]:
    """A piece's commonest labels, and a sample of whole rows, which may show the target's decimal mark."""
    table = piece.read()
    # A number, or a wrong target, may have a value in every row, and a few of them make the point.
    counts = Counter(dict(label_counts(table, target).most_common(1000)))
    return counts, _sample(table.take(np.flatnonzero(table.column(target).is_valid())), sample_rows)


def _sample_rows(table: RawTable) -> int:
    return _SAMPLE_ROWS // max(1, len(table.pieces)) + 20


def _sample(table: Table, rows: int) -> Table:
    return table.take(np.sort(np.random.RandomState(0).permutation(len(table))[:rows]))


def _place_of(piece: Piece, target: str, label: str) -> str:
    return place_of_label(piece.read(), target, label)


def screened(cluster: Cluster, table: RawTable, labels: Target, data: Dataset, audit: Audit) -> Target:
    """The target, once it has learnt which labels are wrong. A sample shows whether a column explains them."""
    if not (isinstance(labels, Quantity) and checks_labels(audit, labels.target)):
        return labels
    written = cluster.map(_as_written, table.pieces, labels)
    in_doubt = cluster.call(_in_doubt, written)
    samples = cluster.map(_telling_sample, table.pieces, labels, _sample_rows(table)) if in_doubt else []
    checked: Target = cluster.call(_screened, labels, written, samples or [table.head], data)
    return checked


def _as_written(piece: Piece, labels: Quantity) -> np.ndarray:
    return labels.as_written(piece.read())


def _in_doubt(written: list[np.ndarray]) -> bool:
    found = suspects(np.concatenate(written))
    return bool(found.far or found.outermost)


def _telling_sample(piece: Piece, labels: Quantity, sample_rows: int) -> Table:
    table = piece.read()
    return table.take(telling_rows(labels.as_written(table), sample_rows))


def _screened(labels: Quantity, written: list[np.ndarray], samples: list[Table], data: Dataset) -> Quantity:
    return labels.screened(np.concatenate(written), end_to_end(samples), data)


def fit_schema(cluster: Cluster, table: RawTable, names: list[str], data: Dataset, labels: Target) -> Schema:
    looks = cluster.map(_look, table.pieces, names, data, labels, _sample_rows(table))
    schema: Schema = cluster.call(_agreed, looks)
    return schema


def _look(piece: Piece, names: list[str], data: Dataset, labels: Target, sample_rows: int) -> _Look:
    table = piece.read()
    if not data.groups and not (labelled := is_labelled(labels.read(table))).all():
        table = table.take(np.flatnonzero(labelled))
    texts = {name: cells for name in names if is_text(cells := table.column(name))}
    return _Look(
        [infer_type(table, name, data.categorical) for name in names],
        {name for name, cells in texts.items() if without_markers(cells).null_count == len(cells)},
        _sample(table, sample_rows),
    )


def _agreed(looks: list[_Look]) -> Schema:
    sample, types = end_to_end([look.sample for look in looks]), []
    for found in zip(*(look.types for look in looks), strict=True):
        filled = [(seen, look) for seen, look in zip(found, looks, strict=True) if seen.kind != "empty"]
        telling = [seen for seen, look in filled if seen.name not in look.blank]
        # One part may have too few months to tell them from days.
        open_to_months = telling and all(seen.short_months or seen.reason == "text" for seen in telling)
        months = short_months_type(found[0].name, sample.column(found[0].name)) if open_to_months else None
        types.append(months or _common(telling or [seen for seen, _ in filled] or [found[0]], sample.origin.name))
    return Schema(types, sample.origin.delimiter).settled(sample)[0]


def _common(found: list[ColumnType], source: str) -> ColumnType:
    first, kinds = max(found, key=lambda column: bool(column.unit)), {column.kind for column in found}
    if len(units := sorted({column.unit for column in found if column.unit})) > 1:
        warn(
            f"{source}: the column {quote(first.name)} has different units in different parts ({listing(units)}), so "
            "it is read as categories. Convert them to one unit, or list it as categorical."
        )
        return ColumnType(first.name, "category", "text")
    if len(kinds) == 1 and len({column.digits for column in found}) == 1:
        return replace(
            first,
            words=sorted({word for column in found for word in column.words}),
            booleans=all(column.booleans for column in found),
            infinite=any(column.infinite for column in found),
            largest_share=max((column.largest_share for column in found if column.largest_share), default=None),
        )
    if all(column.digits or (column.kind == "number" and not column.words) for column in found):
        return next(column for column in found if column.digits)
    # A small part of a text column may hold only digits by chance.
    mostly_typed = 2 * sum(column.kind == "category" for column in found) <= len(found)
    if mostly_typed and not any(column.reason.startswith("mostly") for column in found):
        warn(
            f"{source}: the column {quote(first.name)} holds {' and '.join(sorted(kinds))} values in different "
            "parts, so it is read as categories. Correct them, or list it as categorical."
        )
    return ColumnType(first.name, "category", "text")
