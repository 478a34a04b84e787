"""Fitting within auto.minutes: whole fits of growing size, of which the last to finish is kept.

The clock decides only the effort and the number of rows, so those two settings repeat the model.
"""

import math
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from functools import partial
from time import monotonic
from typing import TypeVar

from catleaf.core.console import held_back, log
from catleaf.core.errors import CatleafError, plural
from catleaf.core.settings.effort import EFFORTS
from catleaf.core.settings.sections import Auto, Settings
from catleaf.core.threads import unwanted_when

T = TypeVar("T")
# Of the budget. The rest is for starting up, the figures and saving.
_FOR_FITS = 0.95
# Of the time that is left, what a fit is planned to take.
_PLANNED = 0.75
# Fewer rows are hardly quicker, as they take more folds.
_FIRST_ROWS, _FIRST_CELLS = 30_000, 600_000
_FEWEST_ROWS = 1000
_LEAST_GROWTH, _STEP = 1.3, 5


def now() -> float:
    return monotonic()


def _is_past(moment: float) -> bool:
    return now() > moment


@dataclass(frozen=True)
class Plan:
    rows: int
    # None under a method that has no use for it.
    effort: int | None

    def applied(self, settings: Settings, all_rows: int) -> Settings:
        auto = settings.auto.model_copy(update={"minutes": None, "effort": self.effort or settings.auto.effort})
        limit = {"max_rows": self.rows} if self.rows < all_rows else {}
        return settings.model_copy(update={"auto": auto, "prepare": settings.prepare.model_copy(update=limit)})

    def __str__(self) -> str:
        return plural(self.rows, "row") + f" at effort {self.effort}" * bool(self.effort)


def within_minutes(
    fit: Callable[[Settings], T], shape: tuple[int, int], settings: Settings, started: float | None
) -> tuple[T, str]:
    """Return the largest fit of a table of this shape that ended in time, and how to repeat it.

    Only that fit's messages are shown. If none ends in time, one on the fewest rows takes as long as it needs.
    """
    assert settings.auto.minutes
    started = now() if started is None else started
    end, most = started + _FOR_FITS * 60 * settings.auto.minutes, min(shape[0], settings.prepare.max_rows or shape[0])
    first = max(_FEWEST_ROWS, _rounded(min(_FIRST_ROWS, _FIRST_CELLS / shape[1]) * min(1, settings.auto.minutes)))
    plan: Plan | None = Plan(min(most, first), 1 if settings.encode.method == "auto" else None)
    best = None
    while plan:
        began = now()
        log.info("%.0f s of %.0f: fitting %s", began - started, 60 * settings.auto.minutes, plan)
        # Until there is a model, most of the time is kept for smaller tries.
        stop = end if best else began + (end - began) / 3 if plan.rows > _FEWEST_ROWS else math.inf
        try:
            with held_back() as say, unwanted_when(partial(_is_past, stop)):
                best = fit(plan.applied(settings, shape[0])), plan, say
        except CancelledError:
            log.info("%.0f s: stopped that fit for lack of time", now() - started)
            plan = None if best else replace(plan, rows=max(_FEWEST_ROWS, plan.rows // _STEP))
        except CatleafError:
            # So few rows may lack what the table has, such as outcomes that are older than their delay.
            if best or plan.rows == most or now() > end:
                say()
                raise
            plan = replace(plan, rows=min(most, plan.rows * _STEP))
        else:
            plan = _larger(plan, most, _PLANNED * (end - now()) / max(now() - began, 1e-3))
    assert best
    result, chosen, say = best
    say()
    flags = [f"--effort {chosen.effort}"] * bool(chosen.effort) + [f"--max-rows {chosen.rows}"] * (chosen.rows < most)
    repeat = f"give {' '.join(flags)} in place of --minutes" if flags else "leave --minutes out"
    return result, f"--minutes {settings.auto.minutes:g} chose {chosen}; to repeat this model, {repeat}"


def _larger(done: Plan, most: int, room: float) -> Plan | None:
    """The plan that may take `room` times as long as one that is done. More rows come before more effort."""
    if done.rows < most:
        rows = most if done.rows * room >= most else _rounded(done.rows * max(room, 1))
        return replace(done, rows=rows) if rows >= min(most, _LEAST_GROWTH * done.rows) else None
    if not done.effort:
        return None
    # The usual effort is never passed over, so that it is there to fall back on.
    highest = usual if done.effort < (usual := Auto().effort) else max(EFFORTS)
    affordable = room * EFFORTS[done.effort].cost
    fitting = [effort for effort in range(done.effort + 1, highest + 1) if EFFORTS[effort].cost <= affordable]
    return replace(done, effort=max(fitting)) if fitting else None


def _rounded(rows: float) -> int:
    """Round down to two digits."""
    unit = 10 ** max(0, len(str(int(rows))) - 2)
    return int(rows // unit * unit)
