import pickle

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from rlagents.exploration import (
    EpsilonGreedy,
    GaussianStrategy,
    PolicyWrappedWithExplorationStrategy,
    SimpleGaussianStrategy,
    UniformStrategy,
)
from rlagents.policy import EpsGreedyQPolicy
from rollout_fakes import LinearPolicy

WIDE, UNIT = Box(-100, 100, (4000,)), Box(-1, 1, (4000,))
ZERO = np.zeros(4000)


def test_epsilon_greedy_draws_as_the_keras_rl_policy_does():
    strategy, policy = EpsilonGreedy(Discrete(4, start=10), 0.4, seed=1), EpsGreedyQPolicy(0.4, seed=1)
    actions = np.array([strategy.get_action_from_raw_action(12) for _ in range(2000)])
    assert actions.tolist() == [10 + policy.select_action(np.eye(4)[2]) for _ in range(2000)]
    assert np.bincount(actions - 10) / 2000 == pytest.approx([0.1, 0.1, 0.7, 0.1], abs=0.03)


@pytest.mark.parametrize(("t", "sigma"), [(0, 2.0), (50, 1.25), (100, 0.5), (10**9, 0.5)])
def test_sigma_falls_linearly(t, sigma):
    strategy = GaussianStrategy(WIDE, 2.0, 0.5, decay_period=100, seed=0)
    assert strategy.get_action_from_raw_action(ZERO, t).std() == pytest.approx(sigma, rel=0.05)


def test_constant_noise():
    for strategy in (SimpleGaussianStrategy(WIDE, 3.0, seed=0), GaussianStrategy(WIDE, 3.0, seed=0)):
        assert strategy.get_action_from_raw_action(ZERO, t=10**9).std() == pytest.approx(3.0, rel=0.05)
    actions = UniformStrategy(WIDE, 1, 2, seed=0).get_action_from_raw_action(ZERO + 5)
    assert (actions.min(), actions.max()) == pytest.approx((6, 7), abs=0.01)


@pytest.mark.parametrize("kind", [GaussianStrategy, SimpleGaussianStrategy, UniformStrategy])
def test_actions_are_clipped_into_the_space(kind):
    action = kind(UNIT, seed=0).get_action_from_raw_action(ZERO + 0.5)
    assert action in UNIT and action.max() == 1


@pytest.mark.parametrize("strategy", [EpsilonGreedy(Discrete(1000), 1.0), GaussianStrategy(Box(-9, 9, (1,)), 1, 0, 10)])
def test_a_wrapped_policy_travels_with_its_step_and_its_generator(strategy):
    noisy = PolicyWrappedWithExplorationStrategy(strategy, LinearPolicy(0.5))
    noisy.set_num_steps_total(5)
    noisy.get_action(None)
    twin = pickle.loads(pickle.dumps(noisy))
    assert twin.t == 5
    assert twin.get_action(None) == noisy.get_action(None)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: EpsilonGreedy(UNIT), "Discrete"),
        (lambda: EpsilonGreedy(Discrete(2), 1.5), "prob_random_action"),
        (lambda: GaussianStrategy(Discrete(2)), "Box"),
        (lambda: GaussianStrategy(UNIT, 0.1, 0.5), "min_sigma"),
        (lambda: SimpleGaussianStrategy(UNIT, -1), "sigma"),
        (lambda: UniformStrategy(UNIT, 2, 1), "at most high"),
        (lambda: UniformStrategy(Box(-np.inf, np.inf, (1,))), "finite"),
        (lambda: PolicyWrappedWithExplorationStrategy(LinearPolicy(), GaussianStrategy(UNIT)), "exploration_strategy"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(ValueError, match=message):
        make()
