import numpy as np
import pytest

from rlcallbacks.stream.curve import MAX_POINTS, ScoreCurve


def test_a_long_run_is_summarised_in_bounded_space_across_a_resume():
    scores = np.random.default_rng(0).normal(size=5000)
    curve = ScoreCurve()
    for game, score in enumerate(scores, 1):
        curve.add(10 * game, score)
        if game == 777:
            state, curve = curve.get_state(), ScoreCurve()
            curve.set_state(state)
    assert MAX_POINTS / 2 <= len(curve.points) <= MAX_POINTS
    groups = np.split(scores, range(32, 5000, 32))
    ends = np.cumsum([10 * len(group) for group in groups])
    for point, group, end in zip(curve.points, groups, ends, strict=True):
        assert point == pytest.approx((end, group.mean(), group.min(), group.max(), len(group)))
