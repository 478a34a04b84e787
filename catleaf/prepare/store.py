"""Prepared rows as Parquet, between stages."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from catleaf.prepare.rows import MARKS, Examples, Rows
from catleaf.runtime.atomic import atomic_write
from catleaf.saved.records import pack, unpack


def write_examples(examples: Examples, path: Path) -> None:
    rows = examples.rows
    columns = {"y": examples.y, "weight": examples.weight, "records": examples.records, **rows.marks}
    # Prefixes keep the user's column names apart from ours.
    columns |= {
        f"{at}:{feature.name}": values
        for at, (feature, values) in enumerate(zip(rows.features, rows.columns, strict=True))
    }
    columns |= {f"id:{name}": ranks for name, ranks in rows.id_ranks.items()}
    about = {
        "features": pack(rows.features, "[feature]", {}),
        "group_sources": rows.group_sources,
        "split_by": examples.split_by,
        "task": pack(examples.task, "task", {}),
    }
    with atomic_write(path) as file:
        pq.write_table(pa.table(columns, metadata={"catleaf": json.dumps(about)}), file)


def read_examples(path: Path) -> Examples:
    table = pq.ParquetFile(path).read()
    about = json.loads(table.schema.metadata[b"catleaf"])
    arrays = {name: table[name].to_numpy() for name in table.column_names}
    # Format 1 named neither the task nor the kind of these records.
    features = unpack([{"type": "feature"} | one for one in about["features"]], "[feature]", {})
    task = unpack(about.get("task", {"type": "binary"}), "task", {})
    rows = Rows(
        features,
        [arrays[f"{at}:{feature.name}"] for at, feature in enumerate(features)],
        group_sources=about["group_sources"],
        id_ranks={name.removeprefix("id:"): ranks for name, ranks in arrays.items() if name.startswith("id:")},
        **{name: arrays.get(name) for name in MARKS},
    )
    return Examples(rows, arrays["y"], arrays["weight"], arrays["records"], about["split_by"], task)
