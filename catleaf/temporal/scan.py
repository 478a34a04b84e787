"""One pass over events in time order, which gives each its entity's past, whatever the task.

Several pointers trail the current event: one takes in what has happened, one what has become known, and one for each
window lets go of what has left it. Each moves forward only, so the pass is linear in the events.
"""

import numpy as np

# The columns of an entity's totals, which models save. Those from KNOWN to LAST_NEGATIVE serve two outcomes alone.
EVENTS, FIRST, LAST, KNOWN, POSITIVES, STREAK, LAST_POSITIVE, LAST_NEGATIVE, NUMBERS = range(9)
# Each number then has three: how many values, their mean, and their summed squared deviations. The other tasks add
# these after them, and then two for each mean: its sum, and the last time that anything was added to that.
MEANS_KNOWN, LATEST, LATEST_TIME, LATEST_ROWS, SUMS = range(5)

# The statistics that the pass gives: of activity, of each number, and of the known outcomes.
ROWS, SINCE_LAST, SINCE_FIRST, WINDOW_ROWS = range(4)
RATIO, DISTANCE = range(4, 6)
MEAN, SINCE_OUTCOME, WINDOW_MEAN, WINDOW_COUNT, LAST_OUTCOME, RUN, SINCE_NEGATIVE, STATISTICS = range(6, 14)
# The weight, in rows, of the mean over all entities.
SMOOTHING = 3.0


def no_totals(levels: int, numbers: int, classes: int) -> np.ndarray:
    """The totals of entities that have no past. `classes` is as for `scan`."""
    totals = [0, np.nan, np.nan, 0, 0, 0, np.nan, np.nan] + [0, 0, 0] * numbers
    if classes != 1:
        totals += [0, np.nan, np.nan, 0] + [0, np.nan] * max(classes, 1)
    return np.tile(totals, (levels, 1))


def scan(
    level: np.ndarray,
    time: np.ndarray,
    outcome: np.ndarray,
    adds_to: np.ndarray,
    prior: np.ndarray,
    numbers: np.ndarray,
    place: np.ndarray,
    classes: int,
    delay: float,
    horizons: np.ndarray,
    outcome_horizons: np.ndarray,
    unit: float,
    wanted: np.ndarray,
    totals: np.ndarray,
    values: np.ndarray,
) -> None:
    """Write event i's statistics to `values[place[i]]`, unless that place is -1, and add every event to `totals`.

    `classes` is how many have a rate: 1 for two outcomes, and 0 for a number, which has one mean. `adds_to` is the mean
    that each outcome adds to, or -1. Shapes: `prior` (events, means), `numbers` (numbers, events), and `wanted`
    (features, 3), which gives a statistic, its number or mean, and its window. It runs as Python, or under numba.
    """
    count, windows, outcome_windows, means = len(time), len(horizons), len(outcome_horizons), max(classes, 1)
    extra = NUMBERS + 3 * len(numbers)
    known_at, sums_at, lasts_at = extra + MEANS_KNOWN, extra + SUMS, extra + SUMS + 1
    if classes == 1:
        known_at, sums_at, lasts_at = KNOWN, POSITIVES, LAST_POSITIVE
    # Each level's events in each window. Then, in each window of outcomes, those known and those that add to each mean.
    within = np.zeros((len(totals), windows + outcome_windows * (1 + means)), np.int32)
    sums = np.zeros((len(totals), 0 if classes else outcome_windows))
    found = np.zeros((STATISTICS, max(means, len(numbers)), max(windows, 1)))
    flat, picks = found.reshape(-1), (wanted[:, 0] * found.shape[1] + wanted[:, 1]) * found.shape[2] + wanted[:, 2]
    # A window of one price says much, and one of one class little.
    smoothing = SMOOTHING if classes else 0.0
    left, left_outcomes = np.zeros(windows, np.int64), np.zeros(outcome_windows, np.int64)
    happened = known = 0
    for i in range(count + 1):
        now = time[i] if i < count else np.inf
        while happened < i and time[happened] < now:
            past = totals[level[happened]]
            if past[EVENTS] == 0:
                past[FIRST] = time[happened]
            past[EVENTS] += 1
            past[LAST] = time[happened]
            for k in range(len(numbers)):
                value, at = numbers[k, happened], NUMBERS + 3 * k
                if not np.isnan(value):  # Welford's update
                    past[at] += 1
                    deviation = value - past[at + 1]
                    past[at + 1] += deviation / past[at]
                    past[at + 2] += deviation * (value - past[at + 1])
            for w in range(windows):
                within[level[happened], w] += 1
            happened += 1

        while known < happened and time[known] <= now - delay:
            who, then, y, k = level[known], time[known], float(outcome[known]), int(adds_to[known])
            known += 1
            if np.isnan(y):
                continue
            past = totals[who]
            past[known_at] += 1
            if k >= 0:
                past[sums_at + 2 * k] += 1.0 if classes else y
                past[lasts_at + 2 * k] = then
            for w in range(outcome_windows):
                at = windows + w * (1 + means)
                within[who, at] += 1
                if k >= 0:
                    within[who, at + 1 + k] += 1
                if not classes:
                    sums[who, w] += y
            # Rows of one moment give the same in any order: a negative ends the streak, and the latest is pooled.
            if classes != 1:
                if past[extra + LATEST_TIME] != then:
                    past[extra + LATEST], past[extra + LATEST_TIME], past[extra + LATEST_ROWS] = y, then, 0
                past[extra + LATEST_ROWS] += 1
                latest, tied = past[extra + LATEST], past[extra + LATEST_ROWS]
                past[extra + LATEST] = max(latest, y) if classes else latest + (y - latest) / tied
            elif y:
                past[STREAK] += past[LAST_NEGATIVE] != then
            else:
                past[STREAK], past[LAST_NEGATIVE] = 0, then

        if i == count or place[i] < 0:
            continue
        for w in range(windows):
            while time[left[w]] < now - horizons[w]:
                within[level[left[w]], w] -= 1
                left[w] += 1
        for w in range(outcome_windows):
            while time[left_outcomes[w]] < now - delay - outcome_horizons[w]:
                gone, at = left_outcomes[w], windows + w * (1 + means)
                who, k = level[gone], int(adds_to[gone])
                left_outcomes[w] += 1
                if not np.isnan(outcome[gone]):
                    within[who, at] -= 1
                if k >= 0:
                    within[who, at + 1 + k] -= 1
                    if not classes:
                        # Rounding must not leave a trace of what has gone.
                        sums[who, w] = sums[who, w] - outcome[gone] if within[who, at + 1] else 0.0

        who = level[i]
        past = totals[who]
        found[ROWS, 0, 0] = past[EVENTS]
        found[SINCE_LAST, 0, 0] = (now - past[LAST]) / unit
        found[SINCE_FIRST, 0, 0] = (now - past[FIRST]) / unit
        for w in range(windows):
            found[WINDOW_ROWS, 0, w] = within[who, w]
        for k in range(len(numbers)):
            at = NUMBERS + 3 * k
            value, seen, mean, squares = numbers[k, i], past[at], past[at + 1], past[at + 2]
            ratio = value / mean if mean != 0 else np.nan
            distance = (value - mean) / np.sqrt(squares / (seen - 1)) if squares > 0 else np.nan
            found[RATIO, k, 0] = ratio if abs(ratio) < 1e30 else np.nan
            found[DISTANCE, k, 0] = distance if abs(distance) < 1e30 else np.nan
        for k in range(means):
            overall = prior[i, k]
            found[MEAN, k, 0] = (past[sums_at + 2 * k] + SMOOTHING * overall) / (past[known_at] + SMOOTHING)
            found[SINCE_OUTCOME, k, 0] = (now - past[lasts_at + 2 * k]) / unit
            for w in range(outcome_windows):
                at = windows + w * (1 + means)
                total = float(within[who, at + 1 + k]) if classes else sums[who, w]
                weight = float(within[who, at]) + smoothing
                found[WINDOW_COUNT, k, w] = total
                found[WINDOW_MEAN, k, w] = (total + smoothing * overall) / weight if weight else np.nan
        if classes == 1:
            found[RUN, 0, 0], found[SINCE_NEGATIVE, 0, 0] = past[STREAK], (now - past[LAST_NEGATIVE]) / unit
        else:
            found[LAST_OUTCOME, 0, 0] = past[extra + LATEST]
        row = values[place[i]]
        for column in range(len(row)):
            row[column] = flat[picks[column]]
