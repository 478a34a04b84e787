"""What an export takes and gives, for whoever gets the file without catleaf or its manual."""

from typing import Any

from catleaf.core.graph import Program
from catleaf.inference.score import meaning
from catleaf.model.fitted import Model
from catleaf.tables.types.inference import ColumnType
from catleaf.tables.types.keys import fixed_offset

_NEEDS = {
    "onnx": "onnxruntime 1.23 or later",
    "duckdb": "DuckDB 1.4 or later",
    "postgres": "PostgreSQL 14 or later, in UTF8",
}
_CALLS = {
    "onnx": "InferenceSession('model.onnx').run(None, inputs), where each input and output has the shape (rows, 1)",
    "duckdb": "Run model.sql once. Then: SELECT * FROM {}_predict('your_table')",
    "postgres": "Run model.sql once. Then: SELECT p.* FROM your_table AS t, {}_predict(t.*) AS p",
}
_ONNX = {
    "number": ("double", "NaN"),
    "number or word": ("string", "the empty string"),
    "category": ("string", "the empty string"),
    "date": ("string", "the empty string"),
}
_SQL = {
    "number": ("any type of number", "NULL or NaN"),
    "number or word": ("text, or any type of number", "NULL or the empty string"),
    "category": (
        "text or an enum; a whole number, a boolean, a uuid or a time only where training spelt them so",
        "NULL or the empty string",
    ),
    "date": ("date, timestamp or text; timestamptz only where training had a zone", "NULL or the empty string"),
}


def contract(model: Model, program: Program, engine: str, name: str, coverage: float | None) -> dict[str, Any]:
    types = {column.name: column for column in model.preparation.preparer.schema.types}
    inputs = []
    for column_name, kind in program.inputs.items():
        stored, missing = (_ONNX if engine == "onnx" else _SQL)[kind]
        inputs.append(
            {"name": column_name, "kind": kind, "type": stored, "missing": missing}
            | _written(types[column_name])
            | ({"words": words} if (words := types[column_name].words) else {})
        )
    about = {
        "needs": _NEEDS[engine],
        "call": _CALLS[engine].format(name),
        "inputs": inputs,
        "also_missing": model.preparation.data.read.missing,
        "outputs": [
            {"name": output, "type": "text" if node.kind == "text" else "double"} for output, node in program.outputs
        ],
        "meaning": meaning(model),
    }
    if model.task.name == "regression":
        about["interval"] = "absent; export with --interval for one" if coverage is None else f"covers {coverage:g}"
    left = [
        "Numbers come as numbers. Currency signs, units, percent signs and separators of thousands are not read.",
        "A number that is cut from a text must be plain, such as -12.5, or seen in training. Any other is an error.",
        "Columns match by their exact names.",
        "Nothing warns of unseen categories or of drift.",
    ]
    if engine == "onnx":
        left.append("Spaces are trimmed, but other white space at either end of a text is an error.")
        left.append("A category's accents may be all composed or all apart (Unicode's NFC or NFD), but not mixed.")
    return about | {"unlike_catleaf": left}


def _written(column: ColumnType) -> dict[str, str]:
    if column.kind == "date":
        other_order = {"dmy": ", or 31/12/2024", "mdy": ", or 12/31/2024"}.get(column.convention or "", "")
        zone = "An offset such as +01:00 is passed over."
        if column.zone:
            stated = (
                "must state no offset" if fixed_offset(column.zone) is None else "is moved there if it states an offset"
            )
            zone = f"A time is in the zone {column.zone}, and {stated}."
        return {
            "written": f"2024-12-31{other_order}, with or without a time such as 23:59:00. {zone} "
            "Anything else is an error."
        }
    if column.kind == "number" and column.unit:
        return {"written": "as a share: 12% is 0.12" if column.unit == "%" else f"in {column.unit}, without the unit"}
    return {"written": "as in training, with any leading zeros"} if column.digits else {}
