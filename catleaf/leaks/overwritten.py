"""Finding the columns of a database that were written after their rows' own times."""

from catleaf.database.linked import Database


def overwritten_columns(database: Database) -> dict[str, dict[str, str]]:
    """For each table, its overwritten columns, each with the evidence as a clause."""
    return {}
