"""Format 1 as format 2. It named records after Python classes, and knew no tasks, blocks or learners."""

import re
import unicodedata
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

Record = dict[str, Any]
_RENAMED = {"part": "key_column", "predictor": "blend"}
_WITH_TASK = ("preparation", "blend", "encoding", "scored")


def kind_of(record: Record) -> str:
    kind = re.sub(r"\B(?=[A-Z])", "_", record["type"]).lower()
    return _RENAMED.get(kind, kind)


def upgraded(old: Record) -> Record:
    """Upgrade one record. Those inside it follow as the reader reaches them, and new ones pass unchanged."""
    if old["type"].islower():
        return old
    kind = kind_of(old)
    new = old | {"type": kind} | ({"task": {"type": "binary"}} if kind in _WITH_TASK else {})
    if kind == "model":
        new["blend"] = new.pop("predictor")
    elif kind == "scored":
        new["prediction"] = new.pop("probability")
    elif kind == "encoder":
        _cut_into_blocks(new)
    elif kind == "blend":
        _cut_into_learners(new)
    return new


def composed(levels: pa.Array) -> pa.Array:
    """Compose accents. Format 1 left that to pyarrow, and before version 26 that took them apart."""
    if levels.type != pa.large_string() or pc.string_is_ascii(levels).false_count == 0:
        return levels
    return pa.array([unicodedata.normalize("NFC", level) for level in levels.to_pylist()], levels.type)


def _cut_into_blocks(encoder: Record) -> None:
    """Turn an encoder's one list of features into blocks.

    They ran: each key's count and rate, plain columns, flags, columns as levels, keys as levels.
    """
    layout, features, trees = encoder.pop("layout"), encoder.pop("features"), encoder.pop("trees")
    keys, levels = layout["keys"], layout["levels"]
    rest = iter(features[len(keys) * (1 + layout["counts"]) :])
    plain, flags, as_levels = ([next(rest) for _ in part] for part in (layout["plain"], layout["flags"], levels or []))
    statistics = {"keys": keys, "counts": layout["counts"], "levels": levels is not None}
    encoder["blocks"] = [
        {"type": "plain", "columns": levels or [], "features": as_levels},
        {"type": "statistics", "fitted": encoder.pop("statistics"), **statistics},
        {"type": "plain", "columns": layout["plain"], "features": plain},
        {"type": "flags", "flags": layout["flags"], "features": flags},
    ]
    encoder["leaves"] = trees and {"type": "leaves", "inputs": features, "trees": trees}
    encoder["choices"] = layout["decisions"]


def _cut_into_learners(blend: Record) -> None:
    trees = {key: blend.pop(key, None) for key in ("ensembles", "on_leaves", "squared_gradients")}
    linear, share = blend.pop("linear"), blend.pop("linear_share")
    members = [({"type": "trees", **trees}, 1 - share)] * bool(trees["ensembles"]) + [(linear, share)] * bool(linear)
    blend["learners"], blend["weights"] = [learner for learner, _ in members], [weight for _, weight in members]
