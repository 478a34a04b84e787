import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from catleaf.temporal import timeline as module
from catleaf.temporal.timeline import Timeline, counts, first, last

TIMES = st.integers(0, 12).map(float) | st.just(np.nan)
VALUES = st.sampled_from([np.nan, -2.5, 0.0, 0.1, 7.0, 1e18])
EVENTS = st.lists(st.tuples(st.integers(-1, 3), TIMES, VALUES, st.integers(-1, 4)), max_size=40)
QUESTIONS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 13)), min_size=1, max_size=12)


@pytest.mark.parametrize("compiled_from", [0, 10**9])
@given(EVENTS, QUESTIONS, st.integers(0, 14))
def test_spans_come_to_what_their_events_do(compiled_from, events, questions, length):
    entity, time, value, code = np.array(events, float).reshape(-1, 4).T
    asked, when = np.array(sorted(questions)).T
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "_COMPILED_FROM", compiled_from)
        line = Timeline.of(entity.astype(int), time, 4)
        spans, values = line.since(line.before(asked, when), when - length), value[line.order]
        found = [
            counts(~np.isnan(values), [spans])[0],
            line.sums(values, [spans])[0],
            line.highest(values, spans),
            line.distinct(code[line.order].astype(int), spans),
            first(line.time, spans),
            last(line.time, spans),
        ]
    for at, (who, now) in enumerate(zip(asked, when, strict=True)):
        inside = (entity == who) & (time < now) & (time >= now - length)
        known = value[inside & ~np.isnan(value)]
        ends = min(time[inside], default=np.nan), max(time[inside], default=np.nan)
        wanted = [len(known), known.sum(), max(known, default=np.nan), len(set(code[inside]) - {-1}), *ends]
        np.testing.assert_allclose([column[at] for column in found], wanted, rtol=1e-12, atol=1e-12)


def test_some_entities_keep_their_events_under_new_numbers():
    line = Timeline.of(np.array([2, 0, 2, 1]), np.array([5.0, 1, 3, 4]), 3).of_entities(np.array([2, -1, 0]))
    assert (line.order.tolist(), line.time.tolist(), line.starts.tolist()) == ([2, 0, 1], [3, 5, 1], [0, 2, 2, 3])
