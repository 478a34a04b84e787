"""Whether the data set of `--config` describes the file at hand, when `--target` names another column."""

from catleaf.core.console import tell
from catleaf.core.errors import CatleafError, listing, quote, warn
from catleaf.core.settings.sections import Dataset
from catleaf.prepare.roles import hints_of, resolve_roles
from catleaf.tables.read import load_table
from catleaf.tables.table import Table, match


def configured_table(file: str, configured: Dataset, flagged: Dataset) -> tuple[Table, bool]:
    """The table, and whether it is the one that `configured` describes. `flagged` has only what the flags say."""
    names, table = configured.read.names, None
    if configured == flagged:
        return load_table(file, flagged.read, hints_of(flagged)), True
    if not names or match(flagged.target or "", names, file):
        try:
            table = load_table(file, configured.read, hints_of(configured))
            resolve_roles(configured, table)
        except CatleafError:
            if file == "-" and (table is None or configured.read != flagged.read):  # it cannot be read again
                raise
        else:
            tell("--target names %s, and the rest of the configured data set still holds", quote(flagged.target))
            return table, True
    if table is None or configured.read != flagged.read:
        table = load_table(file, flagged.read, hints_of(flagged))
    lost = [name for name, value in configured if value != getattr(flagged, name)]
    warn(
        f"The data set in --config has another target and does not fit {table.origin.name}, so these settings of it "
        f"are not used: {listing(lost)}. Correct them there, or give those that you need as flags."
    )
    return table, False
