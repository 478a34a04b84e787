"""split.by=auto over pieces. It needs the whole table in one place, so where it might choose, the user must."""

from catleaf.core.column_names import may_be_entity, may_be_time
from catleaf.core.console import quiet
from catleaf.core.errors import CatleafError, listing
from catleaf.core.settings.sections import Dataset, Settings
from catleaf.model.preparation import columns_in_use, read_labels
from catleaf.pipeline.dask.pieces import Piece
from catleaf.prepare.preparer import with_derived
from catleaf.prepare.rows import Examples
from catleaf.tables.types.schema import Schema
from catleaf.tasks import Target, Task
from catleaf.validation.choice import Validation, choose_validation, named_split
from catleaf.validation.entities import comparable
from catleaf.validation.overlap import overlap_of
from catleaf.validation.ripeness import describe_unripe, unripe_rows


def split_on_dask(
    first: list[Piece], schema: Schema, labels: Target, task: Task, data: Dataset, settings: Settings
) -> Validation:
    asked = settings.split.by
    if data.label_delay and not data.entity:
        raise CatleafError(
            "On Dask, label_delay needs the data set's entity. Name the customer, card or the like there."
        )
    if asked in ("time", "group") or data.label_delay:
        return Validation(named_split(asked, data))
    table = first[0].read()
    with quiet():
        y, labelled = read_labels(labels, table)
        table = table.take(labelled)
        columns = with_derived(schema.convert(table), columns_in_use(data, table.names)[2])
        validation, found, _ = choose_validation(settings, data, table, columns, y, task)
    if asked != "auto":
        return validation
    signs = [found.time, *found.entity]
    if len(first) > 1:
        signs += [data.id, *(column.name for column in schema.types if column.kind == "date")]
        signs += [name for name in table.names if may_be_time(name) or may_be_entity(name)]
    if names := [name for name in dict.fromkeys(signs) if name and name != data.target]:
        raise CatleafError(
            f"split.by=auto cannot run on Dask for this table, as its rows may depend on one another through "
            f"{listing(names)}. Set split.by to time with the data set's time, to group with its entity, or to random."
        )
    return Validation("random")


def require_known_outcomes(parts: list[Examples], data: Dataset) -> None:
    """Stop where the local engine would leave a gap or the last rows out. The parts hold times and entities alone."""
    log = Examples.joined(parts)
    time, entities, allow = log.rows.time, log.rows.entities, "If they are right, list delay under audit.allow."
    if data.label_delay and (unripe := int(unripe_rows(log).sum())):
        raise CatleafError(f"On Dask, remove the last rows: {describe_unripe(unripe, data)}. {allow}")
    if data.label_delay or time is None or entities is None:
        return
    if overlap := overlap_of(data.entity[0], entities, time, comparable(log.task, log.y)):
        raise CatleafError(f"On Dask this table needs a label_delay, as {overlap}. {allow}")
