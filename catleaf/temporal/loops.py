"""The loops behind a timeline. Each fills its last argument, and runs as Python or under numba."""

import numpy as np


def gather(entity: np.ndarray, by_time: np.ndarray, free: np.ndarray, order: np.ndarray) -> None:
    """Sort by entity and keep the order of time, by counting. `free` has each entity's next position."""
    for event in by_time:
        if entity[event] >= 0:
            order[free[entity[event]]] = event
            free[entity[event]] += 1


def search(time: np.ndarray, starts: np.ndarray, entity: np.ndarray, limit: np.ndarray, stop: np.ndarray) -> None:
    """Find the position of each entity's first event that is not before a limit. Nothing is before NaN."""
    for i in range(len(stop)):
        low, high, step = starts[entity[i]], starts[entity[i] + 1], 1
        if i and entity[i] == entity[i - 1] and limit[i] >= limit[i - 1]:
            # Questions in order have answers that lie close together, so gallop on from the last.
            low = stop[i - 1]
            while low + step < high and time[low + step] < limit[i]:
                low, step = low + step, 2 * step
            high = min(high, low + step)
        while low < high:
            middle = (low + high) // 2
            if time[middle] < limit[i]:
                low = middle + 1
            else:
                high = middle
        stop[i] = low


def accumulate(values: np.ndarray, starts: np.ndarray, running: np.ndarray) -> None:
    """Give each entity its running sums from 0, with what rounding has lost beside them.

    Without that second part, one huge value would spoil every later window.
    """
    for entity in range(len(starts) - 1):
        total = lost = 0.0
        running[starts[entity] + entity, 0] = running[starts[entity] + entity, 1] = 0.0
        for i in range(starts[entity], starts[entity + 1]):
            if not np.isnan(values[i]):
                grown = total + values[i]
                added = grown - total
                lost += (total - (grown - added)) + (values[i] - added)  # Knuth's two-sum
                total = grown
            running[i + entity + 1, 0], running[i + entity + 1, 1] = total, lost


def subtract(running: np.ndarray, entity: np.ndarray, start: np.ndarray, stop: np.ndarray, sums: np.ndarray) -> None:
    for i in range(len(sums)):
        low, high = start[i] + entity[i], stop[i] + entity[i]
        sums[i] = (running[high, 0] - running[low, 0]) + (running[high, 1] - running[low, 1])


def highest(values: np.ndarray, start: np.ndarray, stop: np.ndarray, found: np.ndarray) -> None:
    """Slide a window forward, with a queue of the events that no later one in it has reached."""
    queue = np.empty(len(values), np.int64)
    head = tail = entered = 0
    for i in range(len(found)):
        entered = max(entered, start[i])
        while entered < stop[i]:
            if not np.isnan(values[entered]):
                while tail > head and values[queue[tail - 1]] <= values[entered]:
                    tail -= 1
                queue[tail] = entered
                tail += 1
            entered += 1
        while head < tail and queue[head] < start[i]:
            head += 1
        found[i] = values[queue[head]] if head < tail else np.nan


def distinct(codes: np.ndarray, start: np.ndarray, stop: np.ndarray, counts: np.ndarray, found: np.ndarray) -> None:
    """Slide a window forward, with a count of each code in it."""
    entered = left = different = 0
    for i in range(len(found)):
        while entered < stop[i]:
            if codes[entered] >= 0:
                counts[codes[entered]] += 1
                different += counts[codes[entered]] == 1
            entered += 1
        while left < start[i]:
            if codes[left] >= 0:
                counts[codes[left]] -= 1
                different -= counts[codes[left]] == 0
            left += 1
        found[i] = different


def moments(
    values: np.ndarray, carried: np.ndarray, entity: np.ndarray, start: np.ndarray, stop: np.ndarray, found: np.ndarray
) -> None:
    """Take in each entity's values by Welford's update, which keeps a small spread around a large mean."""
    entered, count, mean, squares = 0, 0.0, 0.0, 0.0
    for i in range(len(entity)):
        if i == 0 or entity[i] != entity[i - 1]:
            entered, count, mean, squares = (
                start[i],
                carried[entity[i], 0],
                carried[entity[i], 1],
                carried[entity[i], 2],
            )
        while entered < stop[i]:
            if not np.isnan(values[entered]):
                count += 1
                deviation = values[entered] - mean
                mean += deviation / count
                squares += deviation * (values[entered] - mean)
            entered += 1
        found[0, i], found[1, i], found[2, i] = count, mean, squares
