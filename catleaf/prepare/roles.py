"""Checking a data set's column names against its table."""

from catleaf.core.errors import CatleafError, quote
from catleaf.core.settings.sections import Dataset, Derived
from catleaf.tables.table import Hints, Table, match, require


def hints_of(data: Dataset) -> Hints:
    """Gather the names that the data set mentions, which help to find its header below a title."""
    names = [data.target, data.id, data.weight, data.time, *data.entity, *data.drop, *data.categorical, *data.text]
    names += data.directions
    return Hints([name for name in dict.fromkeys(names) if name and name not in data.derived], data.target)


def resolve_roles(data: Dataset, table: Table) -> Dataset:
    """The same data set, with every column spelt as the table spells it."""
    where, known = table.origin.name, table.names
    target = data.target and table.find(data.target, "the target")
    weight = data.weight and table.find(data.weight, "the weight")
    if weight and weight == target:
        raise CatleafError(f"{where}: the target {quote(target)} cannot also be the weight. Remove it there.")

    def column(name: str, role: str) -> str:
        found = require(name, known, role, where)
        if found == target:
            raise CatleafError(f"{where}: the target {quote(found)} cannot also be {role}. Remove it there.")
        if found == weight:
            raise CatleafError(f"{where}: the weight {quote(found)} cannot also be {role}. Use a copy of the column.")
        return found

    def text(name: str) -> str:
        found = column(name, "text")
        if any(match(other, known, where) == found for other in filter(None, [data.id, *data.drop])):
            raise CatleafError(f"{where}: {quote(found)} is listed as text, and as the id or under drop. Remove one.")
        return found

    derived: dict[str, Derived] = {}
    for name, rule in data.derived.items():
        if name in known:
            raise CatleafError(f"{where} already has a column {quote(name)}. Give the derived column another name.")
        sources = [column(source, f"a source of the derived column {quote(name)}") for source in rule.sources]
        derived[name] = rule.model_copy(update={"join": sources} if rule.join else {"column": sources[0]})
        known = [*known, name]
    rising, falling = ([column(name, role) for name in getattr(data, role)] for role in ("increasing", "decreasing"))
    if both := [name for name in rising if name in falling]:
        raise CatleafError(f"{where}: {quote(both[0])} is listed as increasing and as decreasing. Remove one.")
    return data.model_copy(
        update={
            "target": target,
            "weight": weight,
            "id": data.id and column(table.find(data.id, "the id"), "the id"),
            "time": data.time and column(data.time, "the time"),
            "entity": [column(name, "an entity") for name in data.entity],
            "drop": [require(name, known, "a column to drop", where) for name in data.drop],
            "categorical": [require(name, known, "categorical", where) for name in data.categorical],
            "text": [text(name) for name in data.text],
            "increasing": rising,
            "decreasing": falling,
            "groups": [[column(name, "a group key") for name in key] for key in data.groups],
            "derived": derived,
        }
    )


def text_candidates(data: Dataset, names: list[str]) -> dict[str, bool]:
    """The columns that may be read by their words, each with whether the user insists."""
    told_apart = {*data.categorical, *data.derived}
    return {name: name in data.text for name in names if name in data.text or name not in told_apart}


def with_sources(names: list[str], derived: dict[str, Derived]) -> list[str]:
    """These columns and all that they are derived from."""
    needed = dict.fromkeys(names)
    for name in reversed(derived):
        if name in needed:
            needed.update(dict.fromkeys(derived[name].sources))
    return list(needed)


def original_columns(names: list[str], derived: dict[str, Derived]) -> list[str]:
    return [name for name in with_sources(names, derived) if name not in derived]
