"""Which names an engine takes for the same, and what the outputs are then called."""

from collections import defaultdict
from dataclasses import replace

from catleaf.core.errors import WHOLE, CatleafError, listing, quote, warn
from catleaf.core.graph import Program
from catleaf.inference.export.lowering import ENGINES

_POSTGRES_BYTES = 63


def _cut(name: str, size: int) -> str:
    return name.encode()[:size].decode(errors="ignore")


def _as_known(name: str, engine: str) -> str:
    return _cut(name, _POSTGRES_BYTES) if engine == "postgres" else name.lower() if engine == "duckdb" else name


def with_usable_names(program: Program, engine: str, prefix: str) -> Program:
    """Refuses names that the engine cannot hold, and adds an underscore to an output whose name is taken."""
    labels = [node.data[0] for node in program.nodes if node.op == "constant" and node.kind == "text"]
    names = [*program.inputs, *dict(program.outputs), *(labels if engine == "postgres" else [])]
    if unusable := [name for name in names if "\0" in name] + [name for name in program.inputs if not name]:
        raise CatleafError(
            f"{ENGINES[engine]} cannot hold the name or label {quote(unusable[0])}. Change it, and fit again."
        )
    # SQL numbers the rows under this name, and $1 is the argument of PostgreSQL's function.
    reserved = [f"{prefix}_row"] * (engine != "onnx")
    same = defaultdict(list)
    for name in [*program.inputs, *reserved]:
        same[_as_known(name, engine)].append(name)
    if twins := next((names for names in same.values() if len(names) > 1), None):
        raise CatleafError(
            f"{ENGINES[engine]} takes the columns {listing(twins, 8, WHOLE)} for one. "
            "Rename one and fit again, or leave it out with --drop."
        )
    taken, outputs = {*same, *["$1"] * (engine == "postgres")}, []
    for name, node in reversed(program.outputs):
        usable, marks = _as_known(name, engine) if engine == "postgres" else name, 0
        while _as_known(usable, engine) in taken:
            marks += 1
            end = "_" * marks if marks < 4 else f"_{marks}"
            usable = (_cut(name, _POSTGRES_BYTES - len(end)) if engine == "postgres" else name) + end
        if usable != name:
            warn(f"The output {quote(name, WHOLE)} is named {quote(usable, WHOLE)} in {ENGINES[engine]}.")
        taken.add(_as_known(usable, engine))
        outputs.append((usable, node))
    return replace(program, outputs=outputs[::-1])
