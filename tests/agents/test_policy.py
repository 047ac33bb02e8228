from types import SimpleNamespace

import numpy as np
import pytest

from rlagents import policy as policies
from rlcallbacks import EpsilonAnnealer

Q = np.log([1.0, 3.0])


@pytest.mark.parametrize(
    ("policy", "share_of_best"),
    [
        (policies.GreedyQPolicy(), 1),
        (policies.EpsGreedyQPolicy(0.4, seed=0), 0.8),
        (policies.BoltzmannQPolicy(seed=0), 0.75),
        (policies.BoltzmannQPolicy(tau=0.5, seed=0), 0.9),
        (policies.MaxBoltzmannQPolicy(eps=0.5, seed=0), 0.875),
    ],
)
def test_frequencies(policy, share_of_best):
    assert np.mean([policy.select_action(q_values=Q) for _ in range(4000)]) == pytest.approx(share_of_best, abs=0.02)


def test_gumbel_noise_shrinks():
    policy = policies.BoltzmannGumbelQPolicy(seed=0)
    actions = [policy.select_action(q_values=Q) for _ in range(2000)]
    assert 0 in actions and np.mean(actions[1000:]) > 0.98


def test_a_self_annealing_policy_follows_its_agent_and_is_refused_by_the_annealer():
    policy = policies.LinearAnnealedPolicy(policies.EpsGreedyQPolicy(), "eps", 1.0, 0.1, 0.05, 1000)
    for agent, eps in [(SimpleNamespace(training=True, step=500), 0.55), (SimpleNamespace(training=False), 0.05)]:
        policy._set_agent(agent)
        policy.select_action(q_values=Q)
        assert policy.metrics == [pytest.approx(eps)]
    with pytest.raises(ValueError, match="LinearAnnealedPolicy"):
        EpsilonAnnealer(policy)
