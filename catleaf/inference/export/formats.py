"""Exporting a model in one of the formats: write it, check it on its engine, and only then put it in place."""

import json
import re
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from catleaf.core.atomic import atomic_write, write_text
from catleaf.core.console import log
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
from catleaf.inference.export.sql_types import respelling_types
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
    format: str = "xgboost"
    dialect: str | None = None
    # What the names of the SQL function and its tables begin with.
    name: str | None = None
    interval: float | None = None

    def __post_init__(self) -> None:
        for role, value, known in (("format", self.format, FILES), ("dialect", self.dialect or "duckdb", DIALECTS)):
            if value not in known:
                raise CatleafError(f"There is no {role} {quote(value)}. {suggest(str(value), known)}")
        if self.format != "sql" and (self.dialect or self.name):
            raise CatleafError(
                "A dialect (--dialect) and a name (--name) are for SQL. Add --format sql, or leave them out."
            )
        if self.format == "xgboost" and self.interval is not None:
            raise CatleafError("An XGBoost model has no prediction interval. Use --format onnx or --format sql.")
        if self.name is not None and not re.fullmatch("[a-z][a-z0-9_]{0,31}", self.name):
            raise CatleafError(
                f"The name {quote(self.name)} should be a small letter, "
                "and then up to 31 small letters, digits or underscores."
            )

    @property
    def engine(self) -> str:
        return self.dialect or "duckdb" if self.format == "sql" else self.format

    @property
    def prefix(self) -> str:
        return self.name or "catleaf"

    def paths(self, folder: Path) -> list[Path]:
        return [folder / name for name in FILES[self.format]]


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
        wrong = {name: respelling_types(columns, name) for name, kind in program.inputs.items() if kind == "category"}
        script = (DuckDB if engine == "duckdb" else Postgres)(program, request.prefix, wrong)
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
        log.info("it gives no prediction interval; --interval 0.9 would add one")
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
    log.info("%s", said)
    return said


def largest_difference(model: Model, exported: Exported, server: Server | None, count: int = PROBES) -> float:
    rows = check_rows(model, exported.columns, exported.program.inputs, count)
    expected = own_answers(model, rows, exported.request.interval)
    try:
        theirs = exported.scorer(server)(rows)
    except Exception as error:  # each engine has its own kinds
        raise CatleafError(
            f"{ENGINES[exported.request.engine]} could not run the export, so nothing was written: "
            f"{quote(error, 300)}. Upgrade it, or use another format."
        ) from error
    return float(differences(model, expected, theirs).max())


def _unchecked(reason: str) -> str:
    warn(said := f"The export was not checked against catleaf, because {reason}")
    return said
