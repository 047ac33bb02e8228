"""What counts as an edit, and what as state, in objects that declare nothing."""

import enum
import os
import random
import time
import uuid
from collections import Counter, namedtuple
from dataclasses import dataclass
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorWrapper

from fakes import At, ScriptedAgent, ScriptedEnv
from rlcallbacks import Callback, CheckpointError, EpisodeRandomEpsilon, EpsilonAnnealer
from rlcallbacks.envs import game_state
from rlcallbacks.runs.settings.bytecode import assignments
from runs.script import Scale, Script, contents, scaled, train


class Bonus(gymnasium.RewardWrapper):
    """Its constants are no arguments: one is the class's, one is worked out, and one is in a part."""

    FLAT = 0.0

    @dataclass
    class Part:
        weight: float
        total: float = 0.0

        def add(self, reward):
            self.total += reward

    def __init__(self, env, size=1.0, weight=1.0):
        super().__init__(env)
        self._build(size)
        self.part = Bonus.Part(weight)

    def _build(self, size):
        self.doubled = 2 * size

    def reward(self, reward):
        self.part.add(reward)
        return reward * self.doubled * self.part.weight + self.FLAT


def with_gravity(gravity):
    env = gymnasium.make("MountainCar-v0", max_episode_steps=5)
    env.unwrapped.gravity = gravity
    return env


def with_flat(flat):
    return type("Bonus", (Bonus,), {"FLAT": flat})(ScriptedEnv())


EDITS = {
    "Scale.scale was 1 and is now 0.01": lambda edited: Scale(ScriptedEnv(), 0.01 if edited else 1),
    "TimeLimit.max_episode_steps was 8 and is now 4": lambda edited: wrappers.TimeLimit(ScriptedEnv(), 8 - 4 * edited),
    "Bonus.doubled was 2 and is now 4": lambda edited: Bonus(ScriptedEnv(), size=1 + edited),
    "Bonus.part.weight was 1 and is now 2": lambda edited: Bonus(ScriptedEnv(), weight=1 + edited),
    "Bonus.FLAT was 0 and is now 1": lambda edited: with_flat(int(edited)),
    "env.length was 10 and is now 5": lambda edited: ScriptedEnv(10 - 5 * edited),
    "env.gravity was 0.002 and is now 0.001": lambda edited: with_gravity(0.001 if edited else 0.002),
    r"wrappers was \[\] and is now \['Scale'\]": lambda edited: Scale(ScriptedEnv(), 2) if edited else ScriptedEnv(),
    "envs was 2 and is now 3": lambda edited: [ScriptedEnv() for _ in range(2 + edited)],
    r"Scale.scale was \[1, 2\] and is now \[1, 3\]": lambda edited: [Scale(ScriptedEnv(), n) for n in (1, 2 + edited)],
    r"ClipReward.func was .*1.* and is now .*0.5": lambda edited: wrappers.ClipReward(ScriptedEnv(), 0, 1 - edited / 2),
    r"TransformReward.func was '<lambda>\(2\)' and is now '<lambda>\(3\)'": lambda edited: wrappers.TransformReward(
        ScriptedEnv(), (lambda reward: 3 * reward) if edited else (lambda reward: 2 * reward)
    ),
    "vector.NormalizeReward.gamma was 0.5 and is now 0.25": lambda edited: wrappers.vector.NormalizeReward(
        SyncVectorEnv([ScriptedEnv] * 2), gamma=0.5 - edited / 4
    ),
}


@pytest.mark.parametrize("message", EDITS)
def test_an_edited_environment_is_refused_by_name_and_once_accepted_it_stands(message, tmp_path):
    make = EDITS[message]
    train(tmp_path, 12, make(False))
    train(tmp_path, 24, make(False))
    before = contents(tmp_path)
    with pytest.raises(CheckpointError, match=message):
        train(tmp_path, 60, make(True))
    assert contents(tmp_path) == before
    # No step is left to make, and so no regular save follows.
    train(tmp_path, 24, make(True), accept=True)
    resumed, fresh = train(tmp_path, 120, make(True)), train(tmp_path / "fresh", 120, make(True))
    if "Normalize" not in message:
        assert resumed["episode_reward"][-1] in fresh["episode_reward"]


def test_after_an_accepted_edit_the_objects_counters_carry_on(tmp_path):
    Script().run(tmp_path, 30)
    agent, env = Script(scale=0.5).run(tmp_path, 50, accept_changes=True)
    assert (env.scale, env.count, agent.earned) == (0.5, 50, 40)


def test_an_edit_inside_worker_processes_is_seen_and_holds(tmp_path):
    def run(scale, steps, **options):
        env = AsyncVectorEnv([partial(scaled, scale)] * 2)
        try:
            return train(tmp_path, steps, env, **options)["episode_reward"][-1], env.get_attr("count")
        finally:
            env.close()

    assert run(1, 20) == (10, (10, 10))
    with pytest.raises(CheckpointError, match="scale was 1 and is now 2"):
        run(2, 40)
    assert run(2, 40, accept=True) == (20, (20, 20))


@pytest.mark.parametrize(
    ("message", "edit"),
    [
        ("action_repetition was 1 and is now 2", {"action_repetition": 2}),
        ("nb_max_start_steps was 0 and is now 2", {"nb_max_start_steps": 2}),
        ("nb_max_episode_steps was None and is now 5", {"nb_max_episode_steps": 5}),
    ],
)
def test_fits_own_arguments_are_settings(message, edit, tmp_path):
    train(tmp_path, 10, ScriptedEnv())
    with pytest.raises(CheckpointError, match=message):
        train(tmp_path, 20, ScriptedEnv(), **edit)


def test_a_schedule_that_is_edited_or_swapped_is_refused(tmp_path):
    train(tmp_path, 10, ScriptedEnv(), EpsilonAnnealer(schedule=lambda step: 1 / (1 + step / 100)))
    train(tmp_path, 15, ScriptedEnv(), EpsilonAnnealer(schedule=lambda step: 1 / (1 + step / 100)))
    with pytest.raises(CheckpointError, match=r"schedule was .*100.* and is now .*500"):
        train(tmp_path, 20, ScriptedEnv(), EpsilonAnnealer(schedule=lambda step: 1 / (1 + step / 500)))
    with pytest.raises(CheckpointError, match=r"callbacks was \['EpsilonAnnealer'\]"):
        train(tmp_path, 20, ScriptedEnv(), EpisodeRandomEpsilon())


def test_chance_and_the_clock_are_followed_through_a_constructor():
    def constructor(self, scale, offset=None):
        self.scale, self.noise = scale, random.random()
        self.a, self.b, self.c, self.d = 1, time.time(), scale * 2, [random.random() for _ in range(scale)]
        drawn = self.noise + 1
        self.chained = self.twin = float(drawn)
        self.either, self.fallback = offset or random.random(), 1 if offset is None else offset
        self.side = 1 if random.random() < 0.5 else -1
        self.table = {key: value for key, value in enumerate(np.random.rand(3)) if key}
        self.squares = [index * index for index in range(scale) if index]
        for _ in range(scale):
            self.looped = scale
        self.plain = np.zeros(3) + scale
        self.noisy.append({"row": 1 + np.random.rand()})
        self.fixed.append(scale)
        self.grid[0][random.randrange(3)] = 1
        self.counts[scale] += 1
        self.row[1:scale] = np.random.rand(2)
        random.shuffle(self.deck)
        walls = []
        if random.random() < 0.5:
            walls.append(scale)
        self.walls = walls

    by_chance = {"noise", "b", "d", "chained", "twin", "either", "side", "table"}
    by_chance |= {"noisy", "grid", "row", "deck", "walls"}
    others = {"scale", "a", "c", "fallback", "squares", "looped", "plain", "fixed", "counts"}
    found = {each.attribute: each.by_chance for each in assignments(constructor)}
    assert found == {name: name in by_chance for name in by_chance | others}


class Restless(gymnasium.Wrapper):
    """Differs at every launch, though its script does not."""

    def __init__(self, env, log_path, verbose=0, port=0, total_steps=0):
        super().__init__(env)
        self.log_path, self.verbose, self.port, self.total_steps = log_path, verbose, port, total_steps
        self.t0, self.tag, self.process = time.perf_counter(), uuid.uuid4().hex, os.getpid()
        generator = np.random.default_rng()
        self.projection = generator.normal(size=3)
        self.norm = float(np.linalg.norm(self.projection))
        self.visits, self.history, self.walls = np.zeros(3), [], []
        self.walls.append(generator.random())

    def reset(self, **options):
        self.luck = random.random()
        return super().reset(**options)

    def step(self, action):
        self.visits[action] += 1
        self.history.append(action)
        return super().step(action)


def test_an_unedited_script_resumes_and_so_does_one_with_other_paths_ports_verbosity_or_total(tmp_path):
    first = Restless(gymnasium.make("Acrobot-v1"), "a.log")
    first.reset()
    train(tmp_path, 10, first)
    second = Restless(gymnasium.make("Acrobot-v1", render_mode="rgb_array"), "b.log", 2, 8000, 30)
    second.reset()
    train(tmp_path, 30, wrappers.RecordEpisodeStatistics(second), verbose=0, log_interval=5)
    assert (second.log_path, second.verbose, second.port, second.total_steps) == ("b.log", 2, 8000, 30)
    assert (second.projection == first.projection).all() and second.norm == first.norm and second.walls == first.walls
    assert second.visits.sum() == len(second.history) == 30


def test_the_same_objects_resume_in_a_notebook_after_the_agent_failed(tmp_path):
    agent, env, annealer = ScriptedAgent(), Restless(ScriptedEnv(), "a.log"), EpsilonAnnealer(nb_steps=100)
    train(tmp_path, 10, env, annealer, agent=agent)
    with pytest.raises(TypeError):
        train(tmp_path, 30, env, annealer, At(20, lambda run: setattr(agent, "forward", 0)), agent=agent)
    del agent.forward
    train(tmp_path, 30, env, annealer, agent=agent)
    assert len(env.history) == 30


def test_a_value_that_a_callback_moves_is_state(tmp_path):
    env = Bonus(ScriptedEnv())
    train(tmp_path, 10, env, At(5, lambda run: setattr(env, "doubled", 7)))
    train(tmp_path, 20, resumed := Bonus(ScriptedEnv()))
    assert resumed.doubled == 7


Range = namedtuple("Range", "low high")
Phase = enum.Enum("Phase", "EARLY LATE")


def test_state_returns_as_it_was(tmp_path):
    class Keeper(gymnasium.Wrapper):
        def __init__(self, env):
            super().__init__(env)
            self.kept = {"range": Range(0, 0), "phase": Phase.EARLY, "seen": set(), "counts": Counter()}
            self.dice = random.Random()

        def step(self, action):
            kept = self.kept
            kept["range"], kept["phase"] = kept["range"]._replace(high=kept["range"].high + 1), Phase.LATE
            kept["seen"].add(self.dice.randrange(10**9))
            kept["counts"][action] += 1
            return super().step(action)

    train(tmp_path, 10, first := Keeper(ScriptedEnv()))
    train(tmp_path, 10, second := Keeper(ScriptedEnv()))
    assert second.kept == first.kept and list(map(type, second.kept.values())) == [Range, Phase, set, Counter]
    assert second.dice.random() == first.dice.random()


class Opaque(gymnasium.Env):
    def __init__(self):
        game = ScriptedEnv()
        self.observation_space, self.action_space = game.observation_space, game.action_space
        self.reset, self.step = game.reset, game.step


@pytest.mark.parametrize(
    ("make", "statistics"),
    [
        (lambda: wrappers.NormalizeObservation(Opaque()), lambda env: env.obs_rms),
        (lambda: wrappers.vector.NormalizeObservation(SyncVectorEnv([Opaque] * 2)), lambda env: env.obs_rms),
        (
            lambda: VectorWrapper(SyncVectorEnv([lambda: wrappers.NormalizeObservation(Opaque())])),
            lambda env: env.unwrapped.envs[0].obs_rms,
        ),
    ],
)
def test_wrappers_keep_their_state_where_the_episode_is_cut(make, statistics, tmp_path):
    train(tmp_path, 204, first := make())
    train(tmp_path, 214, second := make())
    assert statistics(first).count > 200 and statistics(second).count > statistics(first).count + 9


def test_a_state_that_the_emulator_cannot_take_costs_only_the_games_in_progress(tmp_path, monkeypatch):
    def make():
        return Scale(gymnasium.make("ale_py:ALE/Pong-v5"), 1)

    class Lengths(Callback):
        def on_train_end(self, logs):
            self.last = self.run.step, self.run.lane.step

    whole = game_state.emulator_state
    # As another version would have written it: with one more field.
    monkeypatch.setattr(game_state, "emulator_state", lambda ale: _longer(whole(ale)))
    train(tmp_path, 20, make())
    train(tmp_path, 25, env := make(), lengths := Lengths())
    assert (env.count, lengths.last) == (25, (25, 5))


def _longer(state):
    if isinstance(state, dict):
        return {key: _longer(value) for key, value in state.items()}
    return np.append(np.ones(4, np.uint8), state) if isinstance(state, np.ndarray) and state.ndim == 1 else state
