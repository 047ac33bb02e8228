import psutil
import pytest

from fakes import At, ScriptedAgent
from rlagents import make_atari
from rlcallbacks import Callback, CheckpointSaver


class Seen(Callback):
    def __init__(self):
        self.steps = []

    def on_step_end(self, step, logs):
        self.steps.append((logs["episode"], step, logs["observation"].tobytes()))


def helpers():
    return [child for child in psutil.Process().children() if "rlagents.spread" in child.cmdline()]


def fit(env, steps, *callbacks, folder=None):
    agent, seen = ScriptedAgent(), Seen()
    make_driver = agent.make_driver
    agent.make_driver = lambda: type("Seeding", (type(make_driver()),), {"env_seed": 5})(agent)
    saving = [CheckpointSaver(agent, folder, 1000)] if folder else []
    agent.fit(env, steps, callbacks=[seen, *saving, *callbacks], nb_max_episode_steps=25)
    return seen.steps


def games(processes):
    return make_atari("ALE/Pong-v5", 3, processes=processes, noop_max=30)


def test_processes_change_nothing_in_a_run_a_later_run_or_a_resume(tmp_path):
    together, spread, counts = games(1), games(3), []
    whole = fit(together, 180)
    assert fit(spread, 180, At(5, lambda run: counts.append(len(helpers())))) == whole
    assert fit(spread, 30) == fit(together, 30)
    parts = [fit(games(processes), stop, folder=tmp_path) for processes, stop in ((2, 51), (1, 99), (3, 180))]
    assert [step for part in parts for step in part] == whole
    assert counts == [2] and not helpers()


def test_a_killed_process_stops_the_run_with_the_cause():
    with pytest.raises(RuntimeError, match="emulator process ended with status -9"):
        fit(games(3), 100, At(5, lambda run: helpers()[0].kill()))
    assert not helpers()
