"""Time and peak memory of a job or a command, each in a process of its own (Linux)."""

import gc
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

# A child's peak memory starts from its parent's, so a small process in between does the measuring.
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
REPEATS, ENOUGH_SECONDS = 5, 12


@dataclass
class Cost:
    seconds: float
    # Of the whole process, and of what the job added to its inputs and imports.
    megabytes: float
    added: float
    # What the job returned, if that is a number.
    result: float | None
    # Of all the job's threads together.
    cpu: float = 0.0


def cost_of(setup: Callable[..., Callable[[], Any]], *arguments: Any) -> Cost:
    """`setup` returns the job. Its time is the best of five runs, or of as many as start within 12 seconds."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_measure, setup, arguments).result()


def _measure(setup: Callable[..., Callable[[], Any]], arguments: tuple) -> Cost:
    job, times, cpu = setup(*arguments), [], []
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = peak = megabytes("VmRSS")
    while len(times) < REPEATS and sum(times) < ENOUGH_SECONDS:
        started, used = time.perf_counter(), time.process_time()
        result = job()
        cpu.append(time.process_time() - used)
        times.append(time.perf_counter() - started)
        peak = megabytes("VmHWM") if len(times) == 1 else peak
        # A job may leave its checking for later, outside the time.
        result = result() if callable(result) else result if isinstance(result, float) else None
    return Cost(min(times), peak, peak - before, result, min(cpu))


def megabytes(field: str, process: int | str = "self") -> float:
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{process}/status").read_text())[1]) / 1024


def seconds_and_megabytes(command: list[str | os.PathLike[str]]) -> tuple[float, float]:
    started = time.perf_counter()
    peak = subprocess.run([sys.executable, "-c", PEAK, *command], check=True, stdout=subprocess.PIPE).stdout
    return time.perf_counter() - started, int(peak) / 1024
