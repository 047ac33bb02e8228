import random
import shutil
import tarfile
from functools import partialmethod
from pathlib import Path

import keras
import numpy as np
import pytest

from fakes import At
from rlagents import load, presets
from rlagents.envs import atari
from rlcallbacks import Callback, default_callbacks
from rlcallbacks.runs.snapshots import snapshots_of


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def same(weights, others):
    return all(np.array_equal(*pair) for pair in zip(weights, others, strict=True))


class Noting(Callback):
    """Notes the weights that `test` would play with, and those that are being trained."""

    def __init__(self):
        self.tested, self.trained = {}, {}

    def on_boundary(self):
        self.trained[self.run.step] = self.model.model.get_weights()
        with self.run.driver.as_tested():
            self.tested[self.run.step] = self.model.model.get_weights()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A script's run of 96 steps, which is loaded once while it trains."""
    folder, noting, live = tmp_path_factory.mktemp("run"), Noting(), []
    small = {"nb_steps_warmup": 20, "train_interval": 2, "batch_size": 8, "limit": 500, "average_steps": 64}
    agent, env, schedule, _ = presets.build("Pong", "fast", 1, 0, **small)
    left_out = ["TensorboardLogger", "VideoRecorder", "FrameStreamer", "Evaluator", "ProgressBar"]
    callbacks = default_callbacks(folder, agent, without=left_out, SnapshotSaver={"first": 10})
    meanwhile = At(80, lambda run: live.append(load(folder, 30)))
    agent.fit(env, 96, callbacks=[*schedule, *callbacks, noting, meanwhile], verbose=0)
    return folder, noting, *live


def test_every_kind_of_file_gives_the_weights_that_test_played(run):
    folder, noting, player = run
    assert player.step == 30 and player.steps == [0, 10, 20, 30, 50, 70, 96]
    assert not same(noting.tested[96], noting.trained[96])
    for wanted, step, kind in [(70, 70, "snapshot"), (None, 96, "latest"), (96, 96, "snapshot"), (50, 50, "snapshot")]:
        player.switch_to(wanted)
        assert (player.step, player.source.kind) == (step, kind)
        assert same(player.model.get_weights(), noting.tested[step])
    with pytest.raises(ValueError, match=r"no weights of step 60\. It has those of steps 0, 10, 20, 30, 50, 70, 96"):
        load(folder, 60)


def test_loading_leaves_no_trace_and_loads_one_emulator(run, monkeypatch):
    def draws():
        return random.random(), np.random.random(), float(keras.random.uniform(()))

    roms, load_rom, before = [], atari._load_rom, contents(run[0])
    monkeypatch.setattr(atari, "_load_rom", lambda *arguments: roms.append(arguments) or load_rom(*arguments))
    keras.utils.set_random_seed(5)
    expected = draws()
    keras.utils.set_random_seed(5)
    player = load(run[0])
    player.act(player.make_env().reset()[0])
    assert draws() == expected and len(roms) == 1 and contents(run[0]) == before
    assert player.agent.memory.nb_entries == 0


def test_a_player_stacks_frames_and_plays_the_games_of_test(run, monkeypatch):
    monkeypatch.setattr(atari.AtariEnv, "__init__", partialmethod(atari.AtariEnv.__init__, max_frames=200))
    player, heard = load(run[0], seed=3), []

    class Listening(Callback):
        def on_action_begin(self, action, logs=None):
            heard.append((action, self.run.driver.action_values(self.run.lane)))

    player.agent.test(player.make_env(), 2, callbacks=[Listening()], visualize=False, verbose=0)
    env, played = player.make_env(), []
    for _ in range(2):
        frames, over = [np.zeros((42, 42), np.uint8)] * 3 + [env.reset()[0]], False
        player.reset()
        assert player.state is None
        while not over:
            action = player.act(frames[-1])
            assert np.array_equal(player.state, frames[-4:])
            played.append((action, player.values([frames[-4:]])[0]))
            observation, _, _, over, _ = env.step(action)
            frames.append(observation)
    assert len(played) > 60 and [action for action, _ in played] == [action for action, _ in heard]
    assert same([values for _, values in played], [values for _, values in heard])
    screens = []
    env.reset()
    before = env.get_state()
    for _ in range(4):
        env.ale.act(0)
        screens.append(env.ale.getScreenGrayscale())
    env.set_state(before | {"held": 0})
    assert np.array_equal(player.observe(np.array(screens[-2:])), env.step(0)[0])


def test_saliency_is_the_slope_of_the_best_value_and_leaves_the_game_alone(run):
    player = run[2]
    player.reset()
    player.act(np.zeros((42, 42), np.uint8))
    state = np.random.default_rng(0).integers(10, 240, (4, 42, 42), np.uint8)
    saliency = player.saliency(state)
    change = np.zeros(state.shape, int)
    change.flat[np.abs(saliency).argmax()] = 1
    higher, lower = player.values([state + change, state - change]).max(axis=1)
    assert (higher - lower) / 2 == pytest.approx((saliency * change).sum(), rel=0.1)
    assert not player.state.any()


def test_input_that_the_agent_would_misread_is_refused(run):
    player = run[2]
    with pytest.raises(ValueError, match=r"observation must have the shape \(42, 42\), got \(210, 160, 3\)"):
        player.act(np.zeros((210, 160, 3), np.uint8))
    with pytest.raises(ValueError, match=r"shape \(batch, 4, 42, 42\), got \(4, 42, 42\)"):
        player.values(np.zeros((4, 42, 42), np.uint8))
    with pytest.raises(ValueError, match="not scaled"):
        player.values(np.full((1, 4, 42, 42), 0.5))


def test_a_damaged_snapshot_is_named_and_the_player_keeps_its_weights(run, tmp_path):
    folder = shutil.copytree(run[0], tmp_path / "run")
    player, file = load(folder, 50), snapshots_of(folder)[70]
    file.write_bytes(file.read_bytes()[:5000])
    with pytest.raises(ValueError, match=f"{file.name} is damaged"):
        player.switch_to(70)
    assert player.step == 50 and same(player.model.get_weights(), run[1].tested[50])


def test_a_ppo_folder_of_format_1_gives_probabilities(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "stored" / "format_1" / "ppo.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    player = load(tmp_path / "run")
    states = np.random.default_rng(0).integers(256, size=(3, 4, 42, 42), dtype=np.uint8)
    assert (player.step, player.value_kind) == (600, "probabilities")
    np.testing.assert_allclose(player.values(states), keras.ops.softmax(player.model(states)[0]), atol=1e-6)
    assert player.act(states[0, 0]) in player.action_space
