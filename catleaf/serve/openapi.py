"""The OpenAPI document, made from the model's own columns.

FastAPI describes only the bodies that it parses itself, and its parser takes the last of a repeated field, lets NaN
through and refuses a plain `curl -d`. pydantic writes no routes, and needs more lines for a schema than the schema has.
"""

import re
from typing import Any

from catleaf.core.console import quiet
from catleaf.core.errors import plural
from catleaf.inference.explain import scale_of_scores
from catleaf.inference.score import distinct_names, meaning
from catleaf.serve.body import BODY_SECONDS
from catleaf.serve.examples import examples_of
from catleaf.serve.served import Served
from catleaf.tables.types.inference import ColumnType
from catleaf.tasks.classes import Classes

Json = dict[str, Any]
VERSION_HEADER = "Catleaf-Model"
_ANY_VALUE = ["string", "number", "boolean", "null"]
_FIELDS = {
    "number": (["number", "string", "null"], "A number. Text is read as in a file."),
    "date": (["string", "null"], "A date or a time, best written as in ISO 8601."),
}
_REFUSALS = {
    "400": "The body is not JSON in UTF-8.",
    "408": f"The body did not arrive within {BODY_SECONDS} seconds.",
    "415": "The body is compressed.",
    "422": "A record or the query cannot be used, and nothing is scored. The answer names the record and the field.",
}
_ERROR = {
    "error": {"type": "string", "description": "What is wrong, and the remedy."},
    "record": {"type": "integer", "description": "The place of the record at fault, from 0."},
    "field": {"type": ["string", "null"], "description": "The field at fault."},
}
_OTHER_ROUTES = {
    "/health": "Whether the server is up, the model's version, and why a new file was refused if one was.",
    "/drift": "What has changed in the latest records since training, in words.",
    "/metrics": "Requests, times, reloads and drift, for Prometheus.",
}


def document(served: Served, guarded: bool, limit: int) -> Json:
    model, examples = served.model, examples_of(served.model)
    about = f"A {model.task.name} model: {meaning(model)}. {model.quality or ''}"
    fields = {field.name: _field(field, examples.get(field.name)) for field in served.scorer.fields}
    for name, value in served.scorer.defaults.items():
        text = "The record sees only what happened before this time. By default it is the end of the related tables."
        fields[name] |= {"description": text, "examples": [value]}
    if id_column := model.preparation.data.id:
        fields.setdefault(
            id_column, {"type": _ANY_VALUE, "description": "The record's ID, given back with its prediction."}
        )
    example = {name: examples.get(name, [None])[0] for name in served.fields}
    schemas = {
        "Record": {"type": "object", "properties": fields, "required": served.fields},
        "Prediction": {"type": "object", "properties": _prediction(served)},
        "Error": {"type": "object", "properties": _ERROR, "required": ["error"]},
    }
    others = {
        path: {"get": {"description": text, "responses": {"200": {"description": "The present state."}}}}
        for path, text in _OTHER_ROUTES.items()
    }
    return {
        "openapi": "3.1.0",
        "info": {
            "title": f"{model.preparation.labels.target}: catleaf",
            "version": served.version,
            "description": _as_markdown(about.strip()),
        },
        "paths": {"/predict": {"post": _operation(served, guarded, limit, example)}, **others},
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "security": [{"token": []}] if guarded else [],
    }


def _operation(served: Served, guarded: bool, limit: int, example: Json) -> Json:
    refusals = _REFUSALS | {"413": f"The body is over {plural(limit, 'byte')}."}
    refusals |= {"401": "The token is absent or wrong."} if guarded else {"403": "Another site's page is asking."}
    warnings = {"type": "array", "items": {"type": "string"}, "description": "Present only if there are any."}
    answer = {"predictions": {"type": "array", "items": _named("Prediction")}, "warnings": warnings}
    scored = {
        "description": "The predictions, in the records' order, and any warnings about the records.",
        "headers": {VERSION_HEADER: {"description": "The version that answered.", "schema": {"type": "string"}}},
        "content": _json({"type": "object", "properties": answer, "required": ["predictions"]}),
    }
    sent = {"oneOf": [{"type": "array", "items": _named("Record")}, _named("Record")]}
    refused = {code: {"description": refusals[code], "content": _json(_named("Error"))} for code in sorted(refusals)}
    return {
        "operationId": "predict",
        "description": "Scores one record or a list of them. Give null for a missing value. Other fields are ignored.",
        "parameters": _parameters(served),
        "requestBody": {"required": True, "content": _json(sent, example=[example])},
        "responses": {"200": scored, **refused},
    }


def _parameters(served: Served) -> list[Json]:
    each: list[tuple[str, Json, str]] = [("reasons", {"type": "integer", "minimum": 0}, "How many for each record.")]
    if isinstance(labels := served.model.preparation.labels, Classes):
        each += [("class", {"type": "string", "enum": labels.names}, "The one to explain, if not the likeliest.")]
    if served.model.blend.intervals:
        share = {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}
        each += [("interval", share, "Adds a range that covers this share of the outcomes, such as 0.9.")]
    return [{"name": name, "in": "query", "schema": schema, "description": text} for name, schema, text in each]


def _field(field: ColumnType, examples: list[Any] | None) -> Json:
    types, text = _FIELDS.get(field.kind, (_ANY_VALUE, "A category or text. One that training lacked is allowed."))
    if field.kind == "number" and field.unit == "%":
        text = 'A share: give 12% as 0.12 or as "12%".'
    elif field.kind == "number" and field.unit:
        text = _as_markdown(f"A number, in {field.unit}. Text is read as in a file.")
    elif field.kind == "date" and field.zone:
        text += _as_markdown(f" One that states no zone is in {field.zone}.")
    return {"type": types, "description": text} | ({"examples": examples} if examples else {})


def _prediction(served: Served) -> dict[str, Json]:
    """The schema of each key of a prediction. They are read off a real one, so that the two cannot differ."""
    model, id_column, related = served.model, served.model.preparation.data.id, served.model.preparation.related
    blank = dict.fromkeys([*served.fields, *filter(None, [id_column])]) | served.scorer.defaults
    with quiet():
        [prediction] = served.scorer.score([blank])
    identifiers = list(prediction)[: len(served.scorer.identifiers(blank, 0))]
    *probabilities, answer = list(prediction)[len(identifiers) :]
    place = {"type": "integer", "description": "The record's place in the list, from 1, if it has no ID."}
    named = {"type": _ANY_VALUE, "description": "The record's ID." if id_column else "As the record was taken."}
    keys: dict[str, Json] = dict.fromkeys(identifiers, named if id_column or (related and related.entity) else place)
    keys |= {name: {"type": "number", "description": "From 0 to 1."} for name in probabilities}
    kinds: dict[type, str] = {str: "string", bool: "boolean"}
    keys[answer] = {"type": kinds.get(type(prediction[answer]), "number"), "description": "The answer."}
    keys.setdefault("row", place)
    for end in ("low", "high") if model.blend.intervals else ():
        keys[f"{answer}_{end}"] = {"type": "number", "description": f"With interval, the range's {end} end."}
    explained = (
        "With reasons: each one's column, value and contribution. With the baseline and other, "
        f"they add up to the score, which is {scale_of_scores(model)}."
    )
    keys[distinct_names(["explanation", *prediction])[0]] = {"type": "object", "description": _as_markdown(explained)}
    return keys


def _named(schema: str) -> Json:
    return {"$ref": f"#/components/schemas/{schema}"}


def _json(schema: Json, **more: Any) -> Json:
    return {"application/json": {"schema": schema, **more}}


def _as_markdown(text: str) -> str:
    """Escape Markdown, since other tools render descriptions, and these quote users' names and labels."""
    return re.sub(r"[\\`*_\[\]<>&~|]", r"\\\g<0>", text)
