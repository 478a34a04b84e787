"""A Delta table's folder keeps the files of its earlier versions. Its log says which ones count."""

import json
from pathlib import Path
from urllib.parse import unquote

from catleaf.core.errors import CatleafError

_REMEDY = "Export its current rows as plain Parquet, and name that."


def current_files(folder: Path) -> set[Path]:
    commits = sorted((folder / "_delta_log").glob("[0-9]" * 20 + ".json"))
    if not commits or [int(commit.stem) for commit in commits] != list(range(len(commits))):
        raise CatleafError(f"{folder} is a Delta table whose log no longer goes back to its start. {_REMEDY}")
    files: dict[str, bool] = {}
    for commit in commits:
        try:
            actions = [json.loads(line) for line in commit.read_bytes().splitlines() if line.strip()]
            # One commit may remove a file and add it again.
            for action in sorted(actions, key=lambda action: "add" in action):
                if "remove" in action:
                    files.pop(unquote(action["remove"]["path"]), None)
                elif "add" in action:
                    files[unquote(action["add"]["path"])] = bool(action["add"].get("deletionVector"))
                elif (
                    action.get("metaData", {}).get("configuration", {}).get("delta.columnMapping.mode", "none")
                    != "none"
                ):
                    raise CatleafError(f"{folder} is a Delta table whose files use other column names. {_REMEDY}")
        except CatleafError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise CatleafError(f"{commit} is damaged, so the Delta table cannot be read. Copy it again.") from error
    if any(files.values()):
        raise CatleafError(f"{folder} is a Delta table whose files hold rows marked as deleted. {_REMEDY}")
    return {folder / name for name in files}
