"""Exporting a model in one of the formats: write it, check it on its engine, and only then put it in place."""

import json
import re
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import starmap
from pathlib import Path

import numpy as np

from catleaf.core.atomic import atomic_write, write_text
from catleaf.core.console import tell
from catleaf.core.errors import CatleafError, quote, suggest, warn
from catleaf.core.graph import Program
from catleaf.inference.export import engines, xgboost_json
from catleaf.inference.export.check import TOLERANCE, check_rows, differences, own_answers
from catleaf.inference.export.contract import contract
from catleaf.inference.export.duckdb_script import DuckDB
from catleaf.inference.export.lowering import ENGINES, lowered
from catleaf.inference.export.names import with_usable_names
from catleaf.inference.export.postgres_script import Postgres
from catleaf.inference.export.postgres_server import PostgresError, Server, private_server, programs
from catleaf.inference.export.sql_types import Input
from catleaf.inference.graph.columns import ColumnNodes
from catleaf.model.fitted import Model

FILES = {
    "xgboost": ("model.json", "features.json"),
    "onnx": ("model.onnx", "model.onnx.json"),
    "sql": ("model.sql", "model.sql.json"),
}
DIALECTS = ("duckdb", "postgres")
PROBES = 400


@dataclass
class Request:
    # None for the first of the formats that can hold the model.
    format: str | None = None
    dialect: str | None = None
    # What the names of the SQL function and its tables begin with.
    name: str | None = None
    interval: float | None = None

    def __post_init__(self) -> None:
        for role, value, known in (("format", self.format, FILES), ("dialect", self.dialect, DIALECTS)):
            if value is not None and value not in known:
                raise CatleafError(f"There is no {role} {quote(value)}. {suggest(str(value), known)}")
        if self.format not in (None, "sql") and (self.dialect or self.name):
            raise CatleafError(
                "A dialect (--dialect) and a name (--name) are for SQL. Give --format sql, or leave them out."
            )
        if self.format == "xgboost" and self.interval is not None:
            raise CatleafError("An XGBoost model has no prediction interval. Use --format onnx or --format sql.")
        if self.name is not None and not re.fullmatch("[a-z][a-z0-9_]{0,31}", self.name):
            raise CatleafError(
                f"The name {quote(self.name)} should be a small letter, "
                "and then up to 31 small letters, digits or underscores."
            )

    def settled(self, model: Model) -> "Request":
        """The request with a format. SQL comes last, since it holds whatever the others do."""
        if self.format:
            return self
        if not (self.dialect or self.name):
            if self.interval is None and not xgboost_json.obstacle(model):
                return replace(self, format="xgboost")
            with suppress(CatleafError):
                if find_spec("onnx") and find_spec("onnxruntime"):
                    lowered(model, ColumnNodes(model.preparation, "onnx"), self.interval)
                    return replace(self, format="onnx")
        return replace(self, format="sql")

    @property
    def engine(self) -> str:
        return self.dialect or "duckdb" if self.format == "sql" else str(self.format)

    @property
    def prefix(self) -> str:
        return self.name or "catleaf"

    def paths(self, folder: Path) -> list[Path]:
        return [folder / name for name in FILES[str(self.format)]]


@dataclass
class Exported:
    request: Request
    columns: ColumnNodes
    program: Program
    content: bytes

    @classmethod
    def of(cls, model: Model, request: Request) -> "Exported":
        if (engine := request.engine) == "onnx" and not find_spec("onnx"):
            raise CatleafError("Exporting to ONNX needs the onnx package. Run: pip install onnx onnxruntime")
        columns = ColumnNodes(model.preparation, engine)
        program = with_usable_names(lowered(model, columns, request.interval), engine, request.prefix)
        if engine == "onnx":
            from catleaf.inference.export.onnx_model import as_onnx

            return cls(request, columns, program, as_onnx(program))
        inputs = {name: Input.of(columns, name) for name in program.inputs}
        script = (DuckDB if engine == "duckdb" else Postgres)(program, request.prefix, inputs)
        return cls(request, columns, program, script.written().encode())

    def scorer(self, server: Server | None) -> engines.Scorer:
        if self.request.engine == "onnx":
            return engines.in_onnxruntime(self.content)
        if self.request.engine == "duckdb":
            return engines.in_duckdb(self.content, self.request.prefix)
        assert server is not None
        return engines.in_postgres(server, self.content, self.request.prefix)


def export(model: Model, folder: Path, request: Request) -> list[Path]:
    """Writes and checks an export. Returns the model's file, and the one that describes it."""
    if model.preparation.related:
        raise CatleafError(
            "A model with related tables (--related) cannot be exported, since its features need the database. "
            "Use `catleaf predict` or `catleaf serve`, or fit it without --related."
        )
    request = request.settled(model)
    paths = model_path, about_path = request.paths(folder)
    if request.format == "xgboost":
        xgboost_json.export(model, model_path, about_path)
        return list(paths)
    exported = Exported.of(model, request)
    about = contract(model, exported.program, request.engine, request.prefix, request.interval)
    about["check"] = _checked(model, exported)
    with atomic_write(model_path) as file:
        file.write(exported.content)
        write_text(about_path, json.dumps(about, indent=2, ensure_ascii=False) + "\n")
    if model.task.name == "regression" and request.interval is None:
        tell("it gives no prediction interval; --interval 0.9 would add one")
    return list(paths)


def _checked(model: Model, exported: Exported) -> str:
    """Checks the export if its engine is installed, and says in words what was checked."""
    engine, server = exported.request.engine, None
    with ExitStack() as stack:
        if engine == "postgres":
            if not (folder := programs()):
                return _unchecked("PostgreSQL's server is not installed. For a check, put its initdb on the PATH.")
            try:
                server = stack.enter_context(private_server(folder))
            except PostgresError as error:
                return _unchecked(f"a temporary PostgreSQL server could not be started: {error}")
        elif not find_spec(package := "onnxruntime" if engine == "onnx" else engine):
            return _unchecked(f"{package} is not installed. For a check: pip install {package}")
        worst = largest_difference(model, exported, server)
    if not worst <= TOLERANCE:
        raise CatleafError(
            f"In {ENGINES[engine]} the export differs from catleaf by {worst:.2g}, more than {TOLERANCE:g}, "
            "so nothing was written. Use another format, or score with catleaf."
        )
    said = (
        f"checked in {ENGINES[engine]} on made-up rows with known, unseen, missing and oddly written values "
        f"and the edges of splits: it differs from catleaf by at most {worst:.1g}"
    ) + " of the number" * (model.task.name == "regression")
    tell("%s", said)
    return said


def largest_difference(model: Model, exported: Exported, server: Server | None, count: int = PROBES) -> float:
    tables = list(check_rows(model, exported.columns, exported.program.inputs, count))
    expected = [own_answers(model, rows, exported.request.interval) for rows, _ in tables]
    try:
        theirs = list(starmap(exported.scorer(server), tables))
    except Exception as error:  # each engine has its own kinds
        raise CatleafError(
            f"{ENGINES[exported.request.engine]} could not run the export, so nothing was written: "
            f"{quote(error, 300)}. Upgrade it, or use another format."
        ) from error
    return float(np.concatenate([differences(model, *pair) for pair in zip(expected, theirs, strict=True)]).max())


def _unchecked(reason: str) -> str:
    warn(said := f"The export was not checked against catleaf, because {reason}")
    return said
