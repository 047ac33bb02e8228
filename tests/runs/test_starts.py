"""Settings that hide in the state of a user's class: where it starts, and the constants that lie among it."""

import functools
import random
from collections import defaultdict, deque
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest

from fakes import ScriptedAgent, ScriptedEnv
from rlcallbacks import CheckpointError, CheckpointSaver, attach
from runs.script import contents, train

WRAPPER = """
class Mine(gymnasium.Wrapper):
    def __init__(self, env, given):
        super().__init__(env)
        self.count = 0
        {build}

    def reset(self, **options):
        {reset}
        return super().reset(**options)

    def step(self, action):
        observation, reward, *rest = super().step(action)
        self.count += 1
        {step}
        return observation, {worth}, *rest
"""


def wrapped(value, build="pass", reset="pass", step="pass", worth="reward"):
    """`value` is typed in place of VALUE. It is also the argument `given`, and among the script's variables."""
    script = {
        "__name__": "__main__",
        "gymnasium": gymnasium,
        "np": np,
        "deque": deque,
        "random": random,
        "GLOBAL": value,
    }
    script |= {"CONFIG": {"size": value, "total": random.random()}, "args": SimpleNamespace(size=value)}
    exec(WRAPPER.format(build=build, reset=reset, step=step, worth=worth).replace("VALUE", repr(value)), script)
    return script["Mine"](ScriptedEnv(), value)


CONSTANTS = [
    ("self.cfg = {'pen': VALUE, 'hits': 0}", "self.cfg['hits'] += 1", "self.cfg['pen']", "self.cfg['hits']"),
    ("self.cfg = {'pen': given, 'hits': 0}", "c = self.cfg; c['hits'] += 1", "self.cfg['pen']", "self.cfg['hits']"),
    ("self.cfg = dict(pen=given, hits=0)", "self.cfg['hits'] += 1", "self.cfg['pen']", "self.cfg['hits']"),
    ("self.cfg = {'pen': given}", "self.cfg[self.count] = 1", "self.cfg['pen']", "len(self.cfg) - 1"),
    ("self.cfg = [given, 0]", "self.cfg[1] += 1", "self.cfg[0]", "self.cfg[1]"),
    (
        "self.cfg = {'a': {'pen': GLOBAL, 'n': 0}}",
        "self.cfg['a']['n'] += 1",
        "self.cfg['a']['pen']",
        "self.cfg['a']['n']",
    ),
]


def refused_and_then_accepted(folder, message, **code):
    train(folder, 12, wrapped(1.0, **code))
    train(folder, 24, wrapped(1.0, **code))
    before = contents(folder)
    with pytest.raises(CheckpointError) as refusal:
        train(folder, 60, wrapped(3.0, **code))
    assert f"settings: {message} was 1.0 and is now 3.0. To start" in str(refusal.value)
    assert contents(folder) == before
    train(folder, 24, wrapped(3.0, **code), accept=True)
    train(folder, 36, wrapped(3.0, **code))
    history = train(folder, 60, env := wrapped(3.0, **code))
    assert env.count == 60
    return env, history["episode_reward"][-1]


@pytest.mark.parametrize(("build", "step", "worth", "hits"), CONSTANTS)
def test_a_constant_beside_a_counter_is_a_setting(build, step, worth, hits, tmp_path):
    name = worth.replace("self", "Mine")
    env, score = refused_and_then_accepted(tmp_path, name, build=build, step=step, worth=worth)
    assert (score, eval(hits, {"self": env})) == (30, 60)


@pytest.mark.parametrize("start", ["VALUE", "given", "float(given)", "GLOBAL", "CONFIG['size']", "args.size"])
@pytest.mark.parametrize("build", ["self.w = {}", "self.w, self.other = {}, 0"])
def test_the_start_of_what_training_moves_is_a_setting(build, start, tmp_path):
    code = {"build": build.format(start), "step": "self.w = max(self.w + 0.5, 0)"}
    env, _ = refused_and_then_accepted(tmp_path, "Mine.w (at the start)", **code)
    assert env.w == 3 + 0.5 * (60 - 24)


@pytest.mark.parametrize(
    ("when", "code"),
    [
        ("the first reset", {"build": "self.w = None", "reset": "if self.w is None: self.w = VALUE"}),
        ("the first reset", {"reset": "if not hasattr(self, 'w'): self.w = CONFIG['size']"}),
        (
            "the first reset",
            {"build": "self.set = False", "reset": "if not self.set: self.w = GLOBAL; self.set = True"},
        ),
        ("first use", {"build": "self.w = None", "step": "if self.w is None: self.w = VALUE"}),
    ],
)
def test_a_constant_that_is_assigned_on_first_use_is_a_setting(when, code, tmp_path):
    assert refused_and_then_accepted(tmp_path, f"Mine.w (on {when})", worth="self.w", **code)[1] == 30


def test_what_is_worked_out_on_first_use_follows_an_accepted_setting(tmp_path):
    code = {"build": "self.given, self.w = given, None", "reset": "if self.w is None: self.w = 2 * self.given"}
    train(tmp_path, 12, wrapped(1.0, **code))
    assert train(tmp_path, 40, wrapped(3.0, worth="self.w", **code), accept=True)["episode_reward"][-1] == 60


@pytest.mark.parametrize("start", ["VALUE", "given"])
def test_the_start_of_an_item_is_a_setting_of_its_own(start, tmp_path):
    code = {"build": f"self.cfg = {{'w': {start}, 'n': 0}}", "step": "self.cfg['w'] += 1; self.cfg['n'] += 1"}
    env, _ = refused_and_then_accepted(tmp_path, "Mine.cfg['w'] (at the start)", **code)
    assert env.cfg == {"w": 3 + 60 - 24, "n": 60}


def test_a_key_that_is_added_to_a_dict_of_state_stays(tmp_path):
    train(tmp_path, 12, wrapped(1, "self.cfg = {'hits': 0}", step="self.cfg['hits'] += 1"))
    edited = wrapped(1, "self.cfg = {'hits': 0, 'pen': 2}", step="self.cfg['hits'] += 1")
    train(tmp_path, 24, edited)
    assert edited.cfg == {"hits": 24, "pen": 2}


def test_a_number_that_shapes_rewards_is_a_setting_whatever_else_its_name_says(tmp_path):
    refused_and_then_accepted(tmp_path, "Mine.name_weight", build="self.name_weight = VALUE")


UNEDITED = [
    {"build": "self.w = given", "step": "self.w *= 0.9"},
    {"build": "self.w = 1.0", "step": "self.w *= 0.9"},
    {"build": "self.w = given", "reset": "self.w += random.random()"},
    {"build": "self.w = given", "reset": "self.w = 5", "step": "self.w -= 1"},
    {"build": "self.w = given", "step": "self.w += observation.sum()"},
    {"build": "self.w = None", "reset": "if self.w is None: self.w = random.random()"},
    {"build": "self.w = [0] * 20", "reset": "self.w[random.randrange(20)] = 1"},
    {"build": "self.w = []", "reset": "self.w.append(random.random())"},
    {"build": "self.w = {}", "reset": "self.w.setdefault('first', random.random())"},
    {"build": "self.w = {'pen': 1, 'goal': 0}", "reset": "self.w['goal'] = random.random()"},
    {"build": "self.w = np.zeros(10**6)", "step": "self.w[self.count] = 1"},
]


@pytest.mark.parametrize("code", UNEDITED, ids=str)
def test_an_unedited_script_resumes_however_long_it_played_before_training(code, tmp_path):
    def after_playing(steps):
        env = wrapped(1.0, **code)
        env.reset()
        for _ in range(steps):
            env.step(0)
        return env

    train(tmp_path, 12, first := after_playing(2))
    train(tmp_path, 12, second := after_playing(5))
    assert second.count == 14 and np.array_equal(second.w, first.w)


def test_another_port_for_what_is_opened_on_first_use_is_no_edit(tmp_path):
    code = {"build": "self.link = None", "reset": "if self.link is None: self.link = iter([VALUE])"}
    train(tmp_path, 12, wrapped(8000, **code))
    train(tmp_path, 24, env := wrapped(9000, **code))
    assert next(env.link) == 9000


def test_a_notebook_goes_on_with_objects_that_a_test_has_moved(tmp_path):
    agent, env = ScriptedAgent(), wrapped(1.0, "self.count = None; self.w = given", "self.count = 0", "self.w += 1")
    train(tmp_path, 12, env, agent=agent)
    agent.test(env, 1)
    train(tmp_path, 24, env, agent=agent)
    assert env.w == 25


@pytest.mark.parametrize("name", ["given", "w"])
def test_after_play_an_argument_is_compared_if_the_play_was_the_same_and_otherwise_in_doubt(name, tmp_path, capsys):
    def after_playing(steps, value=1.0):
        env = wrapped(value, f"self.{name} = given", step=f"self.{name} += 1")
        env.reset()
        for _ in range(steps):
            env.step(0)
        return env

    train(tmp_path, 12, after_playing(2))
    with pytest.raises(CheckpointError, match=r"was 3.0 and is now 7.0"):
        train(tmp_path, 24, after_playing(2, 5.0))
    train(tmp_path, 24, env := after_playing(3))
    assert getattr(env, name) == 3 + 24
    assert "may be why Mine." in capsys.readouterr().out
    train(tmp_path, 36, after_playing(3, 5.0), accept=True)
    train(tmp_path, 48, env := after_playing(3, 5.0))
    assert getattr(env, name) == 8 + 24


def test_the_start_of_what_follows_rewards_is_a_setting_in_an_unused_object(tmp_path):
    refused_and_then_accepted(tmp_path, "Mine.w (at the start)", build="self.w = given", step="self.w += reward")


@pytest.mark.parametrize(
    ("message", "build", "step", "size"),
    [
        ("w.maxlen was 4 and is now 9", "deque(maxlen=given)", "self.w.append(reward)", "self.w.maxlen"),
        (r"w .its shape. was \[4\] and is now \[9\]", "np.zeros(given)", "self.w[self.count % 4] = 1", "len(self.w)"),
        (r"w .its shape. was \[4\] and is now \[9\]", "[0] * given", "self.w[self.count % 4] = 1", "len(self.w)"),
    ],
)
def test_the_size_of_a_buffer_is_a_setting(message, build, step, size, tmp_path):
    train(tmp_path, 12, wrapped(4, f"self.w = {build}", step=step))
    with pytest.raises(CheckpointError, match=message):
        train(tmp_path, 24, wrapped(9, f"self.w = {build}", step=step))
    train(tmp_path, 24, wrapped(9, f"self.w = {build}", step=step), accept=True)
    train(tmp_path, 36, env := wrapped(9, f"self.w = {build}", step=step))
    assert eval(size, {"self": env}) == 9


def test_a_cached_property_follows_an_accepted_setting(tmp_path):
    class Horizon(gymnasium.RewardWrapper):
        def __init__(self, env, horizon):
            super().__init__(env)
            self.horizon = horizon

        @functools.cached_property
        def scale(self):
            return 1 / self.horizon

        def reward(self, reward):
            return reward * self.scale

    train(tmp_path, 10, Horizon(ScriptedEnv(), 2))
    assert train(tmp_path, 20, Horizon(ScriptedEnv(), 4), accept=True)["episode_reward"] == [2.5]


class Grid(gymnasium.Env):
    """It has no `get_state`, and grows with every game."""

    observation_space, action_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Discrete(3)

    def __init__(self):
        self.size, self.prices = 5, np.zeros(10**6)

    def reset(self, **options):
        self.size += 1
        return 0, {}

    def step(self, action):
        return 0, 0.0, True, False, {}


@pytest.mark.parametrize("make", [Grid, lambda: gymnasium.vector.SyncVectorEnv([Grid])])
def test_a_game_of_ones_own_keeps_its_curriculum_without_get_state(make, tmp_path):
    train(tmp_path, 20, make())
    train(tmp_path, 21, env := make())
    assert getattr(env, "envs", [env])[0].size > 25
    assert sum(file.stat().st_size for file in tmp_path.glob("*.zip")) < 10**5


class Table:
    def __init__(self):
        self.q = defaultdict(float)


def own_loop(folder, steps, rate, accept=False):
    saved = {"table": Table(), "numbers": {"rate": rate, "eps": 1.0, "n": 0, "goal": random.random()}}
    saver = CheckpointSaver(saved, folder, 1000, accept_changes=accept)
    with attach(gymnasium.make("CartPole-v1"), [saver], steps, settings={"accept_changes": accept}) as env:
        env.reset()
        while not env.run.stopping:
            saved["table"].q[env.run.step] += 1
            saved["numbers"]["n"] += 1
            saved["numbers"]["eps"] /= 2
            if any(env.step(0)[2:4]):
                env.reset()
    return saved


def test_a_loops_dict_keeps_its_counters_and_the_scripts_constants(tmp_path):
    first = own_loop(tmp_path, 5, 0.1)["numbers"]
    with pytest.raises(CheckpointError, match=r"settings: numbers\['rate'\] was 0.1 and is now 0.5\. "):
        own_loop(tmp_path, 10, 0.5)
    own_loop(tmp_path, 10, 0.5, accept=True)
    saved = own_loop(tmp_path, 15, 0.5)
    assert saved["numbers"] == {"rate": 0.5, "eps": 2**-15, "n": 15, "goal": first["goal"]}
    assert len(saved["table"].q) == 15
