"""The exports against catleaf on ten arena tables: python -m benchmarks.exports [TABLE ...]

It needs the extras onnx and duckdb, and PostgreSQL's server. Models in benchmarks/results/models/ are reused.
"""

import sys
import time
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
from threadpoolctl import threadpool_limits

from benchmarks.arena import saved_model
from benchmarks.arena_tables import ArenaTable, load
from catleaf.evaluate.report.text_table import markdown_table
from catleaf.inference.export.check import TOLERANCE, differences, own_answers
from catleaf.inference.export.formats import Exported, Request
from catleaf.inference.export.lowering import ENGINES
from catleaf.inference.export.postgres_server import Server, private_server, programs
from catleaf.inference.export.probes import around, split_edges
from catleaf.model.fitted import Model
from catleaf.tables.text import TEXT

TABLES = [
    *("hotel_bookings", "marketing_campaign", "mlc_churn", "talkingdata_clicks"),
    *("bird_strikes", "hpc_job_class", "splice", "ames", "bike_sharing", "movielens"),
]
REQUESTS = [Request("onnx"), Request("sql", "duckdb"), Request("sql", "postgres")]
# Of each of the four kinds.
ROWS = 500
CHANGED = 0.2


def model_of(table: ArenaTable) -> Model:
    """If the default model reads text, it is fitted again as the export's refusal says."""
    model = Model.load(saved_model(table))
    if texts := [name for text in model.preparation.preparer.texts for name in text.sources]:
        print(table.name, "with --categorical", *texts, file=sys.stderr)
        return Model.load(saved_model(table, label=".no_text", categorical=texts))
    return model


def rows_of(table: ArenaTable, model: Model, kinds: dict[str, str]) -> pa.Table:
    """Held-out rows four times: as they are, with cells blanked, with new categories, and with numbers on splits."""
    random, edges = np.random.default_rng(0), split_edges(model)
    plain = table.X.iloc[random.permutation(table.splits[0][1])[:ROWS]][list(kinds)]
    plain = plain.astype({name: float if kind == "number" else "string" for name, kind in kinds.items()})
    missing, unseen, on_edges = plain.mask(random.random(plain.shape) < CHANGED), plain.copy(), plain.copy()
    for name, kind in kinds.items():
        if kind == "category":
            unseen[name] = plain[name].mask(random.random(len(plain)) < CHANGED, plain[name] + "90210")
        elif kind == "number" and edges[name, None]:
            on_edges[name] = around(random.choice(edges[name, None], len(plain)), random)
    rows = pd.concat([plain, missing, unseen, on_edges])
    return pa.table({name: pa.array(rows[name], pa.float64() if kinds[name] == "number" else TEXT) for name in kinds})


def cpu_seconds(server: Server) -> float:
    """Of this process, and of the server's sessions that have ended."""
    time.sleep(0.3)
    times = psutil.Process(int((server.folder / "data/postmaster.pid").read_text().split()[0])).cpu_times()
    return time.process_time() + times.children_user + times.children_system


def timed(score: Callable[[pa.Table], pa.Table], rows: pa.Table, server: Server) -> tuple[pa.Table, float, float]:
    """The answers, and the milliseconds for one row and for each further row. PostgreSQL opens a session each time."""
    score(rows[:20])
    marks = [cpu_seconds(server)]
    for some in (rows[:1], rows):
        answers = score(some)
        marks.append(cpu_seconds(server))
    first, whole = 1000 * np.diff(marks)
    return answers, first, (whole - first) / (len(rows) - 1)


def measure(table: ArenaTable, server: Server) -> dict[str, dict[str, float]]:
    model, figures = model_of(table), {}
    exports = [Exported.of(model, request) for request in REQUESTS]
    rows = rows_of(table, model, exports[0].program.inputs)
    expected = own_answers(model, rows, None)
    for exported in exports:
        theirs, first, each = timed(exported.scorer(server), rows, server)
        figures[ENGINES[exported.request.engine]] = {
            "apart": differences(model, expected, theirs).max(),
            "first": first,
            "each": each,
            "size": len(exported.content) / 1e6,
        }
    print(table.name, model.blend.summary, pd.DataFrame(figures).T, sep="\n", file=sys.stderr, flush=True)
    return figures


def main() -> None:
    warnings.simplefilter("ignore")
    if not (folder := programs()):
        sys.exit("Install PostgreSQL's server.")
    with private_server(folder) as server, threadpool_limits(1):
        found = {name: measure(load(name), server) for name in sys.argv[1:] or TABLES}
    engines = list(ENGINES.values())
    rows = [["largest difference (ms a row)", *engines, "MB of ONNX"]]
    for name, by_engine in found.items():
        cells = [f"{by_engine[engine]['apart']:.0e} ({by_engine[engine]['each']:.2g})" for engine in engines]
        rows.append([name, *cells, f"{by_engine['ONNX']['size']:.1f}"])
    print(markdown_table(rows), end="\n\n")
    for dialect in engines:
        first = np.median([by_engine[dialect]["first"] for by_engine in found.values()])
        print(f"{dialect}, as a median: {first:.1f} ms for a single row")
    if not all(by_engine[engine]["apart"] <= TOLERANCE for by_engine in found.values() for engine in engines):
        sys.exit(f"An export differs from catleaf by more than {TOLERANCE:g}.")


if __name__ == "__main__":
    main()
