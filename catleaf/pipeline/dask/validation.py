"""split.by=auto over pieces. It needs the whole table in one place, so where it might choose, the user must."""

from catleaf.core.column_names import may_be_entity, may_be_time
from catleaf.core.console import quiet
from catleaf.core.errors import CatleafError, listing
from catleaf.core.settings.sections import Dataset, HeldOut, SplitBy
from catleaf.model.preparation import columns_in_use, read_labels
from catleaf.pipeline.dask.pieces import Piece
from catleaf.prepare.preparer import with_derived
from catleaf.tables.types.schema import Schema
from catleaf.tasks import Target, Task
from catleaf.validation.choice import choose_validation, named_split


def split_on_dask(
    first: list[Piece], schema: Schema, labels: Target, task: Task, data: Dataset, asked: SplitBy
) -> HeldOut:
    if data.label_delay and not data.entity:
        raise CatleafError(
            "On Dask, label_delay needs the data set's entity. Name the customer, card or the like there."
        )
    if asked != "auto" or data.label_delay:
        return named_split(asked, data)
    table = first[0].read()
    with quiet():
        y, labelled = read_labels(labels, table)
        table = table.take(labelled)
        columns = with_derived(schema.convert(table), columns_in_use(data, table.names)[2])
        _, found, _ = choose_validation(asked, data, table, columns, y, task)
    signs = [found.time, *found.entity]
    if len(first) > 1:
        signs += [data.id, *(column.name for column in schema.types if column.kind == "date")]
        signs += [name for name in table.names if may_be_time(name) or may_be_entity(name)]
    if names := [name for name in dict.fromkeys(signs) if name and name != data.target]:
        raise CatleafError(
            f"split.by=auto cannot run on Dask for this table, as its rows may depend on one another through "
            f"{listing(names)}. Set split.by to time with the data set's time, to group with its entity, or to random."
        )
    return "random"
