import numpy as np
import pytest

from fakes import At, ScriptedAgent, ScriptedEnv
from rlcallbacks import Callback, CheckpointSaver, EpisodeRandomEpsilon, EpsilonAnnealer


class Epsilons(Callback):
    def __init__(self):
        self.seen = []

    def on_step_begin(self, step, logs):
        self.seen.append(self.model.policy.eps)


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("linear", [1, 0.625, 0.25, 0.25]),
        ("exponential", [1, 0.5, 0.25, 0.25]),
        ([(1, 0.8), (3, 0.2)], [0.8, 0.8, 0.5, 0.2]),
        (lambda step: 1 / (step + 1), [1, 1 / 2, 1 / 3, 1 / 4]),
    ],
)
def test_schedules(schedule, expected):
    epsilons = Epsilons()
    ScriptedAgent().fit(ScriptedEnv(), 4, callbacks=[epsilons, EpsilonAnnealer(None, 1.0, 0.25, 2, schedule)])
    assert epsilons.seen == pytest.approx(expected)


@pytest.mark.parametrize(
    "arguments",
    [{"start": 2}, {"nb_steps": 0}, {"schedule": "cosine"}, {"schedule": [(5, 1), (5, 0)]}, {"policy": object()}],
)
def test_bad_arguments_are_named(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        EpsilonAnnealer(**arguments)


def test_neither_callback_acts_under_test():
    agent = ScriptedAgent()
    agent.test(ScriptedEnv(), callbacks=[EpsilonAnnealer(), EpisodeRandomEpsilon()])
    assert agent.policy.eps == 0.1


def test_random_epsilon_is_drawn_once_an_episode_also_across_a_resume(tmp_path):
    def epsilons_of(folder, *stops):
        epsilons = Epsilons()
        for stop in stops:
            agent = ScriptedAgent()
            callbacks = [EpisodeRandomEpsilon(None, 0.2, 0.4, seed=1), CheckpointSaver(agent, tmp_path / folder, 999)]
            agent.fit(ScriptedEnv(5), 200, callbacks=[*callbacks, epsilons, At(stop, lambda run: run.stop())])
        return np.reshape(epsilons.seen, (40, 5))

    whole = epsilons_of("whole", 200)
    assert (whole == whole[:, :1]).all() and len(set(whole[:, 0])) == 40
    assert 0.2 <= whole.min() < 0.23 and 0.37 < whole.max() <= 0.4
    assert (epsilons_of("broken", 33, 50, 200) == whole).all()
