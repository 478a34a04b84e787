"""Prepared rows as Parquet, between stages."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from catleaf.core.atomic import atomic_write
from catleaf.core.saved.records import pack, unpack
from catleaf.prepare.rows import MARKS, Examples, Rows
from catleaf.prepare.texts import Texts
from catleaf.tasks import Task, inference  # noqa: F401  (it imports every task, so that any can be unpacked)


def write_examples(examples: Examples, path: Path) -> None:
    rows = examples.rows
    columns = {"y": examples.y, "weight": examples.weight, "records": examples.records, **rows.marks}
    columns |= {f"history:{at}": values for at, values in enumerate(columns.pop("history", np.zeros((0, 0))).T)}
    # Prefixes keep the user's column names apart from ours.
    columns |= {f"{at}:{feature.name}": values for at, (feature, values) in enumerate(rows.by_feature)}
    columns |= {f"id:{name}": ranks for name, ranks in rows.id_ranks.items()}
    columns |= {f"text:{name}": texts.cells for name, texts in rows.texts.items()}
    facts = {
        "features": pack(rows.features, "[feature]", {}),
        "group_sources": rows.group_sources,
        "entity_name": rows.entity_name,
        "history_features": pack(rows.history_features, "[feature]", {}),
        "delay": rows.delay,
        "time_name": rows.time_name,
        "horizon": rows.horizon,
        "texts": pack([texts.column for texts in rows.texts.values()], "[text_column]", {}),
        "split_by": examples.split_by,
        "task": pack(examples.task, "task", {}),
    }
    with atomic_write(path) as file:
        pq.write_table(pa.table(columns, metadata={"catleaf": json.dumps(facts)}), file)


def about(schema: pa.Schema) -> dict[str, Any]:
    return dict(json.loads(schema.metadata[b"catleaf"]))


def task_in(facts: dict[str, Any]) -> Task:
    task: Task = unpack(facts["task"], "task", {})
    return task


def read_examples(path: Path) -> Examples:
    table = pq.ParquetFile(path).read()
    facts = about(table.schema)
    arrays = {name: table[name].to_numpy() for name in table.column_names if not name.startswith("text:")}
    features = unpack(facts["features"], "[feature]", {})
    if history_features := unpack(facts["history_features"], "[feature]", {}):
        arrays["history"] = np.column_stack([arrays[f"history:{at}"] for at in range(len(history_features))])
    rows = Rows(
        features,
        [arrays[f"{at}:{feature.name}"] for at, feature in enumerate(features)],
        group_sources=facts["group_sources"],
        entity_name=facts.get("entity_name"),
        history_features=history_features,
        delay=facts["delay"],
        time_name=facts["time_name"],
        horizon=facts["horizon"],
        id_ranks={name.removeprefix("id:"): ranks for name, ranks in arrays.items() if name.startswith("id:")},
        texts={
            column.name: Texts.of(column, table[f"text:{column.name}"].combine_chunks())
            for column in unpack(facts["texts"], "[text_column]", {})
        },
        **{name: arrays.get(name) for name in MARKS},
    )
    return Examples(rows, arrays["y"], arrays["weight"], arrays["records"], facts["split_by"], task_in(facts))
