import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fakes import ScriptedAgent, ScriptedEnv
from rlcallbacks.metrics import (
    AverageEpisodeLengthMetric,
    AverageReturnMetric,
    CounterMetric,
    EnvironmentSteps,
    NumberOfEpisodes,
)

KINDS = [AverageReturnMetric, AverageEpisodeLengthMetric, EnvironmentSteps, NumberOfEpisodes, CounterMetric]


@given(st.lists(st.tuples(*[st.tuples(st.integers(-5, 5), st.booleans())] * 3), max_size=30))
def test_averages_match_a_naive_count(steps):
    returns, lengths = AverageReturnMetric(buffer_size=4), AverageEpisodeLengthMetric(buffer_size=4)
    running, finished = [[], [], []], []
    for step in steps:
        returns(*zip(*step, strict=True))
        lengths(*zip(*step, strict=True))
        for lane, (reward, done) in enumerate(step):
            running[lane].append(reward)
            if done:
                finished.append(running[lane])
                running[lane] = []
    assert returns.result() == pytest.approx(np.mean([sum(each) for each in finished[-4:]] or 0))
    assert lengths.result() == pytest.approx(np.mean([len(each) for each in finished[-4:]] or 0))


@pytest.mark.parametrize(("kind", "expected"), list(zip(KINDS, [5, 2, 4, 1, 2], strict=True)))
def test_state_survives_before_and_between_calls(kind, expected):
    metric, twin = kind(), kind()
    metric.set_state(kind().get_state())
    metric([2, 1], [False, False])
    twin.set_state(metric.get_state())
    twin([3, 1], [True, False])
    assert twin.result() == expected
    twin.reset()
    assert twin.result() == 0


def test_metrics_work_as_callbacks():
    metrics = [kind() for kind in KINDS[:4]]
    ScriptedAgent().fit(ScriptedEnv(4, reward=2.0), 10, callbacks=metrics)
    assert [metric.result() for metric in metrics] == [8, 4, 10, 2]


def test_a_wrong_batch_is_refused():
    with pytest.raises(ValueError, match=r"shape \(2,\)"):
        AverageReturnMetric(batch_size=2)([1.0], [False])
