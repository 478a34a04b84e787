"""One pass over events in time order, which gives each its entity's past.

Several pointers trail the current event: one takes in what has happened, one what has become known, and one for each
window lets go of what has left it. Each moves forward only, so the pass is linear in the events.
"""

import numpy as np

# An entity's totals. Each number then has three: how many values, their mean, and their summed squared deviations.
EVENTS, FIRST, LAST, KNOWN, POSITIVES, STREAK, LAST_POSITIVE, LAST_NEGATIVE, NUMBERS = range(9)
# The weight, in rows, of the rate over all entities.
SMOOTHING = 3.0


def no_totals(levels: int, numbers: int) -> np.ndarray:
    totals = np.zeros((levels, NUMBERS + 3 * numbers))
    totals[:, [FIRST, LAST, LAST_POSITIVE, LAST_NEGATIVE]] = np.nan
    return totals


def scan_width(windows: int, outcome_windows: int, numbers: int) -> int:
    """How many features `scan` gives an entity. It gives a pair the first three."""
    return 7 + windows + 2 * outcome_windows + 2 * numbers


def activity(windows: int, outcome_windows: int, numbers: int) -> list[int]:
    """The places of an entity's features that need no outcome."""
    width = scan_width(windows, outcome_windows, numbers)
    return [0, 1, 3, *range(7, 7 + windows), *range(width - 2 * numbers, width)]


def scan(
    level: np.ndarray,
    time: np.ndarray,
    outcome: np.ndarray,
    prior: np.ndarray,
    numbers: np.ndarray,
    place: np.ndarray,
    delay: float,
    horizons: np.ndarray,
    outcome_horizons: np.ndarray,
    unit: float,
    totals: np.ndarray,
    values: np.ndarray,
) -> None:
    """Event i's features go to `values[place[i]]`, unless that place is -1. `totals` end with every event in them.

    Track.features names them in the same order. This is plain Python that numba can also compile.
    """
    count, windows, outcome_windows = len(time), len(horizons), len(outcome_horizons)
    # For each level: its events in each window, then its known outcomes and positives in each outcome window.
    within = np.zeros((len(totals), windows + 2 * outcome_windows), np.int32)
    left = np.zeros(windows + outcome_windows, np.int64)
    happened = known = 0
    for i in range(count + 1):
        now = time[i] if i < count else np.inf
        while happened < i and time[happened] < now:
            own = totals[level[happened]]
            if own[EVENTS] == 0:
                own[FIRST] = time[happened]
            own[EVENTS] += 1
            own[LAST] = time[happened]
            for k in range(len(numbers)):
                value, at = numbers[k, happened], NUMBERS + 3 * k
                if not np.isnan(value):  # Welford's update
                    own[at] += 1
                    deviation = value - own[at + 1]
                    own[at + 1] += deviation / own[at]
                    own[at + 2] += deviation * (value - own[at + 1])
            for w in range(windows):
                within[level[happened], w] += 1
            happened += 1
        while known < happened and time[known] <= now - delay:
            own = totals[level[known]]
            if outcome[known] == 0:
                own[STREAK], own[LAST_NEGATIVE] = 0, time[known]
            elif outcome[known] == 1:
                # A negative at the same moment ends the streak, whichever the file has first.
                own[STREAK] += own[LAST_NEGATIVE] != time[known]
                own[POSITIVES] += 1
                own[LAST_POSITIVE] = time[known]
            if not np.isnan(outcome[known]):
                own[KNOWN] += 1
                for w in range(outcome_windows):
                    within[level[known], windows + 2 * w] += 1
                    within[level[known], windows + 2 * w + 1] += int(outcome[known])
            known += 1
        if i == count or place[i] < 0:
            continue
        for w in range(windows):
            while time[left[w]] < now - horizons[w]:
                within[level[left[w]], w] -= 1
                left[w] += 1
        for w in range(outcome_windows):
            while time[left[windows + w]] < now - delay - outcome_horizons[w]:
                gone = left[windows + w]
                if not np.isnan(outcome[gone]):
                    within[level[gone], windows + 2 * w] -= 1
                    within[level[gone], windows + 2 * w + 1] -= int(outcome[gone])
                left[windows + w] += 1

        own, counts, row = totals[level[i]], within[level[i]], values[place[i]]
        row[0] = own[EVENTS]
        row[1] = (now - own[LAST]) / unit
        row[2] = (own[POSITIVES] + SMOOTHING * prior[i]) / (own[KNOWN] + SMOOTHING)
        if len(row) == 3:
            continue
        row[3] = (now - own[FIRST]) / unit
        row[4] = own[STREAK]
        row[5] = (now - own[LAST_POSITIVE]) / unit
        row[6] = (now - own[LAST_NEGATIVE]) / unit
        for w in range(windows):
            row[7 + w] = counts[w]
        for w in range(outcome_windows):
            at = windows + 2 * w
            row[7 + at] = counts[at + 1]
            row[8 + at] = (counts[at + 1] + SMOOTHING * prior[i]) / (counts[at] + SMOOTHING)
        for k in range(len(numbers)):
            at, column = NUMBERS + 3 * k, 7 + len(counts) + 2 * k
            value, seen, mean, squares = numbers[k, i], own[at], own[at + 1], own[at + 2]
            ratio = value / mean if mean != 0 else np.nan
            distance = (value - mean) / np.sqrt(squares / (seen - 1)) if squares > 0 else np.nan
            row[column] = ratio if abs(ratio) < 1e30 else np.nan
            row[column + 1] = distance if abs(distance) < 1e30 else np.nan
