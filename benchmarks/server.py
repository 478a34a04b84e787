"""`catleaf serve` under load, with its model replaced midway: python -m benchmarks.server [TABLE] [SECONDS] (Linux)

It exits non-zero if a request fails, an answer is not exactly its model's, or the new model never answers.
"""

import asyncio
import json
import re
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from benchmarks.arena_tables import load
from benchmarks.measure import megabytes
from catleaf import CatLeafClassifier, save
from catleaf.evaluate.report.text_table import markdown_table

CLIENTS, PERIODS, MOST_REQUESTS = 32, 6, 100_000
# Prometheus commonly asks a third as often.
SCRAPE_SECONDS = 5
TIMEOUT_SECONDS = 10


@dataclass
class Run:
    port: int
    seconds: float
    # One record each.
    bodies: list[bytes]
    # The old model's probabilities for them, and the new one's.
    expected: list[np.ndarray]
    started: float = field(default_factory=time.perf_counter)
    # For each good answer: when it came, how long it took, and which model gave it.
    answers: list[tuple[float, float, int]] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    versions: dict[bytes, int] = field(default_factory=dict)

    @property
    def now(self) -> float:
        return time.perf_counter() - self.started


async def ask(connection: tuple, route: str, body: bytes = b"") -> tuple[bytes, bytes]:
    """Bare HTTP, since a client library would take more of the machine than the server does."""
    reader, writer = connection
    async with asyncio.timeout(TIMEOUT_SECONDS):
        writer.write(f"{route} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)
        head = await reader.readuntil(b"\r\n\r\n")
        answer = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
    if not head.startswith(b"HTTP/1.1 200"):
        raise ValueError(answer)
    return head, answer


async def client(run: Run, number: int) -> None:
    """Sends its next record as soon as it has an answer, and stops at a failure."""
    connection = await asyncio.open_connection("127.0.0.1", run.port)
    for turn in range(MOST_REQUESTS):
        if (sent := run.now) > run.seconds:
            break
        row = (turn * CLIENTS + number) % len(run.bodies)
        head, answer = await ask(connection, "POST /predict", run.bodies[row])
        model = run.versions.setdefault(re.search(rb"catleaf-model: (\w+)", head)[1], len(run.versions))
        if json.loads(answer)["predictions"][0]["probability"] != run.expected[model][row]:
            raise ValueError(f"{answer!r} is not {run.expected[model][row]}")
        run.answers.append((run.now, run.now - sent, model))


async def scraper(run: Run) -> None:
    connection = await asyncio.open_connection("127.0.0.1", run.port)
    for moment in np.arange(SCRAPE_SECONDS / 2, run.seconds, SCRAPE_SECONDS):
        await asyncio.sleep(moment - run.now)
        await ask(connection, "GET /metrics")


async def under_load(run: Run, server: int, served: Path, new: Path) -> list[float]:
    """Returns the server's memory at the end of each period."""
    jobs = asyncio.gather(scraper(run), *(client(run, number) for number in range(CLIENTS)), return_exceptions=True)
    memory = []
    for period in range(1, PERIODS + 1):
        await asyncio.sleep(run.seconds * period / PERIODS - run.now)
        memory.append(megabytes("VmRSS", server))
        if period == PERIODS // 2:
            new.replace(served)
    run.failures += [repr(error) for error in await jobs if error]
    return memory


def show(run: Run, memory: list[float], peak: float) -> None:
    came, took, model = np.array(run.answers).T

    def row(start: float, end: float, memory: str) -> list[str]:
        milliseconds = 1000 * took[(start <= came) & (came < end)]
        times = (
            [f"{percentile:.0f} ms" for percentile in np.percentile(milliseconds, [50, 99, 100])]
            if len(milliseconds)
            else [""] * 3
        )
        return [f"{start:g} to {end:g}", f"{len(milliseconds) / (end - start):,.0f}", *times, memory]

    edges = np.linspace(0, run.seconds, PERIODS + 1)
    rows = [["seconds", "requests a second", "median", "99th percentile", "slowest", "memory at the end"]]
    rows += [row(*edges[at : at + 2], f"{megabytes:.0f} MB") for at, megabytes in enumerate(memory)]
    print(markdown_table([*rows, row(0, run.seconds, f"{peak:.0f} MB at most")]), end="\n\n")
    print(f"{len(came):,} answers were exactly their model's, and {len(run.failures)} requests failed.")
    if model.any():
        print(f"The new model answered {came[model == 1].min() - run.seconds / 2:.1f} s after its file was in place.")
    if run.failures or not model.any():
        sys.exit("\n".join(run.failures) or "The new model never answered.")


def main(name: str = "bank_customer_churn", seconds: str = "60") -> None:
    if (table := load(name)).task != "binary":
        sys.exit(f"{name} does not have two outcomes. Name another table.")
    fit, held = table.splits[0]
    rows = table.X.iloc[held]
    bodies = [
        json.dumps([record]).encode() for record in rows.astype(object).where(rows.notna(), None).to_dict("records")
    ]
    with tempfile.TemporaryDirectory() as folder:
        paths, expected = [Path(folder, "served.catleaf"), Path(folder, "new.catleaf")], []
        for path, training in zip(paths, [fit[: len(fit) * 9 // 10], fit], strict=True):
            save(
                model := CatLeafClassifier(id=table.id, split="random").fit(table.X.iloc[training], table.y[training]),
                path,
            )
            expected.append(model.predict_proba(rows)[:, 1])
        command = [sys.executable, "-m", "catleaf", "serve", paths[0], "--port", "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                port = int(re.search(r":(\d+)/predict", server.stderr.readline())[1])
                run = Run(port, float(seconds), bodies, expected)
                memory, peak = asyncio.run(under_load(run, server.pid, *paths)), megabytes("VmHWM", server.pid)
            finally:
                server.terminate()
                print(server.stderr.read(), end="", file=sys.stderr)
    show(run, memory, peak)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*sys.argv[1:])
