"""Any environment, and the user's own network, wrapper and callback, from files in the working folder."""

import json
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from click.testing import CliRunner

from rlagents import presets
from rlagents.cli import main
from rlcallbacks.runs.checkpoints import CheckpointFolder
from rlcallbacks.runs.folder import RunFolder

MINE = """
import pathlib, gymnasium, numpy as np
from rlcallbacks import Callback

pathlib.Path("imported").touch()

class Dots(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 255, (50, 60, 3), np.uint8)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.full((50, 60, 3), (255, 0, 0), np.uint8), {}

    def step(self, action):
        return self.reset()[0], 1.0, False, False, {}

gymnasium.register("Dots-v0", Dots, max_episode_steps=9)

def Short(env):
    return gymnasium.wrappers.TimeLimit(env, 5)

def Narrow(states):
    import keras
    return keras.layers.Dense(7, "relu")(keras.layers.Flatten()(states))

def broken(env):
    return 1 / 0

class Cheer(Callback):
    def __init__(self, word="Bravo"):
        self.word = word

    def on_train_end(self, logs):
        print(self.word)
"""
QUIET = [f"--without={name}" for name in ("TensorboardLogger", "VideoRecorder", "FrameStreamer")]


@pytest.fixture
def train(tmp_path, monkeypatch):
    def run(*arguments, status=0):
        # As in a new process.
        sys.modules.pop("mine", None)
        gymnasium.registry.pop("Dots-v0", None)
        Path("imported").unlink(missing_ok=True)
        result = CliRunner().invoke(main, ["train", *arguments, *QUIET], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("mine.py").write_text(MINE)
    yield run
    sys.modules.pop("mine", None)
    gymnasium.registry.pop("Dots-v0", None)


def saved(folder):
    return CheckpointFolder(Path(folder, "checkpoints")).read(("agent", "callbacks"))


def final_scores(folder):
    return saved(folder)["callbacks"]["Evaluator"]["closing"][-1][1]


def test_cartpole_is_learned_with_no_option(train):
    assert "control preset" in train("cartpole", "--steps=20k", "--seed=0", "--final-games=3")
    # A random policy gets 22.
    assert final_scores("runs/CartPole-v1") > 150


def test_own_code_runs_only_when_it_is_named_again_or_trusted(train):
    own = ["--set=network=./mine.py:Narrow", "--wrapper=mine:Short", "--callback=mine:Cheer"]
    command = ["mine:Dots-v0", "--out=run", "--envs=2", "--final-games=2", "--set=limit=6000"]
    assert "Bravo" in train(*command, *own, "--steps=10")
    # The evaluation's games have the wrapper's limit of 5 steps, and not their own of 9.
    assert final_scores("run") == 5 and saved("run")["weight_shapes"][0] == [4 * 50 * 60 * 3, 7]
    for place, name in enumerate(("mine:Narrow", "mine:Short", "mine:Cheer")):
        refusal = train(*command, *own[:place], *own[place + 1 :], status=1)
        assert f"run: {name!r}." in refusal and not Path("imported").exists()
    stored = RunFolder(Path("run")).read_settings()
    with pytest.raises(ValueError, match=r"'mine:Dots-v0', 'mine:Narrow', 'mine:Short'.*trust=True"):
        presets.rebuild(stored)
    assert "mine:Narrow" in train("Pong", "--init-from=run", status=1) and not Path("imported").exists()
    assert presets.trusted_settings(stored, trust=True) == stored["settings"]

    Path("a.toml").write_text('wrappers = ["mine:Short"]\ncallbacks."mine:Cheer".word = "Hurrah"')
    assert "Hurrah" in train(*command, "--config=a.toml", "--trust", "--steps=12")
    assert "wrappers was ['mine:Short'] and is now ['mine:broken']" in train(
        *command, "--trust", "--wrapper=mine:broken", status=1
    )


def test_tensorflow_is_set_up_before_a_wrappers_module_can_import_it(train, monkeypatch):
    def start():
        raise ValueError(f"imported: {Path('imported').exists()}")

    monkeypatch.setattr("rlagents.cli.startup.start_tensorflow", start)
    assert "imported: False" in train("CartPole-v1", "--wrapper=mine:Short", status=1)


def test_a_folders_callback_cannot_pass_for_a_built_in_one(train):
    Path("run/checkpoints").mkdir(parents=True)
    Path("run/checkpoints/checkpoint-000001-step-5.zip").touch()
    stored = {"game": "Pong", "preset": "fast", "steps": 9, "seed": 0, "envs": 1, "settings": {}}
    RunFolder(Path("run")).write_settings(stored | {"callbacks": {"Episode:Logger": {}}})
    assert "'Episode:Logger'" in train("Pong", "--out=run", "--callback=EpisodeLogger", status=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["CartPol-v1"], "Did you mean 'CartPole-v1'?"),
        (["Pendulum-v1", "--preset=fast"], "The control preset fits it"),
        (["CartPole-v1", "--set=network=small"], "Those fit the control preset"),
        (["CartPole-v1", "--protocol=machado"], "protocol is a setting for Atari games"),
        (["CartPole-v1", "--wrapper=mine:Shrot"], "Did you mean 'Short'?"),
        (["CartPole-v1", "--wrapper=mine"], "must be MODULE:NAME"),
        (["CartPole-v1", "--wrapper=mine:broken"], "ZeroDivisionError: division by zero (mine.py, line 28)"),
        (["CartPole-v1", "--wrapper=json:Short"], "another module has its name"),
        (["Pong", "--protocol=Atari-100k", "--steps=1M"], "at most 100,000 under atari100k"),
        (["Pong", "--init-from=nowhere"], "is not a run folder"),
    ],
)
def test_what_cannot_work_is_named_and_leaves_no_run(train, arguments, message):
    Path("json.py").touch()
    assert message in train(*arguments, status=1)
    assert not Path("runs").exists()


def test_observations_are_made_to_fit_the_network(train):
    def first_observation(game):
        settings = presets.settings_for(preset := presets.preset_for(game), {}, game)
        return preset, settings["network"], presets.make_env(game, settings).reset(seed=0)[0]

    preset, network, red = first_observation("mine:Dots-v0")
    assert (preset, network) == ("broad", "placed") and np.array_equal(red, np.full((42, 42), 76))
    preset, network, cell = first_observation("frozen lake")
    assert (preset, network) == ("control", "mlp") and np.array_equal(cell, np.eye(16)[0])


def test_a_protocol_sets_the_game_and_no_help():
    def played(game, **changes):
        return presets.make_env(game, presets.settings_for("fast", changes)).protocol

    assert played("Pong") == "30 no-op starts, FIRE help"
    assert played("Pong", protocol="machado", mode=1) == "sticky actions, mode 1"
    assert played("ALE/Pong-v5", protocol="noops", fire_on_reset=True) == "30 no-op starts, FIRE help"


def test_minutes_are_a_total_across_starts(train):
    def spent():
        return saved("run")["callbacks"]["TimeBudget"]["seconds"]

    # It makes no update, so that no step is long.
    command = ["Pendulum-v1", "--out=run", "--envs=1", "--set=rollout_steps=100k", "--without=Evaluator"]
    train(*command, "--minutes=0.002")
    first, step = spent(), saved("run")["step"]
    assert first >= 0.12 and json.loads(Path("run/settings.json").read_text())["steps"] is None
    assert "has had its 0.002 minutes" in train(*command) and saved("run")["step"] == step
    train(*command, f"--steps={step + 2}")
    assert saved("run")["step"] == step + 2 and spent() > first


def test_fine_tuning_takes_the_head_only_from_the_same_game(train):
    def weights(game, out, *more):
        small = ["--steps=1", "--envs=1", "--set=rollout_steps=8", "--without=Evaluator"]
        return train(game, f"--out={out}", *small, *more), saved(out)["agent"]["weights"]

    _, source = weights("Pong", "source", "--preset=ppo", "--seed=1")
    said, same = weights("ALE/Pong-v5", "same", "--init-from=source", "--seed=2")
    assert "Starting with the weights" in said and all(map(np.array_equal, source, same, strict=True))
    # It has as many actions as Pong, but they do other things.
    said, other = weights("Qbert", "other", "--init-from=source", "--seed=2")
    assert "a new head" in said and all(map(np.array_equal, source[:-4], other[:-4], strict=True))
    assert not np.array_equal(source[-4], other[-4])
    assert "init_from=" in train("Qbert", "--out=other", "--init-from=same", status=1)
    assert "does not fit" in train("CartPole-v1", "--init-from=source", "--set=network=mlp", status=1)
