"""A run folder's second day, through the command. The runs are tiny, and most never reach an update."""

import hashlib
import json
import shutil
from functools import partialmethod

import numpy as np
import pytest
from click.testing import CliRunner

from rlagents import make_atari
from rlagents.cli import main
from rlagents.envs.atari import AtariEnv
from rlagents.memory import PrioritizedMemory
from rlagents.presets import build
from rlcallbacks import CheckpointError, CheckpointSaver
from rlcallbacks.formats.weights import read_notes
from rlcallbacks.runs.checkpoints import CheckpointFolder
from runs.script import contents, saved_steps

TINY = """
envs = 1
seed = 0
without = ["TensorboardLogger", "VideoRecorder", "FrameStreamer", "ProgressBar"]
set = {limit = 200, nb_steps_warmup = 100}
callbacks.CheckpointSaver = {interval = 2, keep = 100}
callbacks.Evaluator = {interval = 10, nb_episodes = 1, clip_frames = 0}
"""


def rlagents(*arguments, status=0):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(AtariEnv, "__init__", partialmethod(AtariEnv.__init__, max_frames=40))
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def train(game, folder, steps, *options, status=0):
    return rlagents("train", game, f"--out={folder}", f"--steps={steps}", *options, status=status)


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    (file := tmp_path_factory.mktemp("config") / "tiny.toml").write_text(TINY)
    return f"--config={file}"


@pytest.fixture(scope="module")
def first_day(config, tmp_path_factory):
    train("Boxing", folder := tmp_path_factory.mktemp("first_day"), 10, config, "--callback=ActionHistory")
    return folder


@pytest.fixture
def run(first_day, tmp_path):
    return shutil.copytree(first_day, tmp_path / "run")


def test_a_run_keeps_all_that_it_was_given_even_if_its_settings_file_loses_its_keys(run):
    (run / "settings.json").write_text("{}")
    assert "settings.json is damaged" in train("Boxing", run, 12)
    train("Boxing", run, 14)
    assert saved_steps(run) == [2, 4, 6, 8, 10, 12, 14]
    assert not (run / "videos").exists() and not (run / "tensorboard").exists()
    assert "ActionHistory" in json.loads((run / "settings.json").read_text())["all_callbacks"]


@pytest.mark.parametrize("text", ['{"editor.tabSize": 4}', "[]", "// my own\n{}"])
def test_a_settings_file_of_the_users_own_is_refused_and_untouched(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "settings.json").write_text(text)
    assert "settings.json is not a run's" in train("Pong", ".", 2, status=1)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("settings.json", text)]


def test_the_first_lines_name_the_device_and_a_card_that_goes_unused(run, tmp_path, monkeypatch):
    monkeypatch.setattr("tensorflow.config.get_visible_devices", lambda kind: [])
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "seed 0, on the CPU\n" in train("Boxing", run, 11, "--without=Evaluator")
    (tmp_path / "nvidia-smi").touch(mode=0o755)
    assert "extra [gpu]" in train("Boxing", run, 12)


def test_a_trained_folder_is_refused_without_its_saver(run):
    before = contents(run)
    assert "cannot go on without CheckpointSaver" in train("Boxing", run, 20, "--without=CheckpointSaver", status=1)
    assert contents(run) == before


def test_another_games_files_are_kept_and_its_weights_never_played(run, config):
    shutil.rmtree(run / "checkpoints")
    boxing = {name: digest for name, digest in contents(run).items() if (run / name).name[0] != "."}
    # Tennis has as many actions, so Boxing's weights would load.
    train("Tennis", run, 2, config, "--without=Evaluator")
    played = rlagents("play", run, "--episodes=1", "--json", "--best")
    assert "best.h5 is not this run's" in played and '"step": 2, "weights": "latest"' in played
    kept = {*contents(run).values(), hashlib.sha256(b"").hexdigest()}
    assert "best.h5" in boxing and [name for name, digest in boxing.items() if digest not in kept] == []


def test_an_empty_best_file_is_named_and_stops_neither_playing_nor_training(run):
    (run / "best.h5").write_bytes(b"")
    played = rlagents("play", run, "--episodes=1", "--json")
    assert "best.h5 is damaged" in played and '"step": 10, "weights": "latest"' in played
    assert "best.h5 is damaged" in train("Boxing", run, 12)
    assert read_notes(run / "best.h5")["step"] == 12


def test_an_accepted_change_stands_though_no_step_follows_it(run):
    refusal = train("Boxing", run, 10, "--set=clip_rewards=true", status=1)
    assert "clip_rewards was False and is now True" in refusal and "add --accept-changes" in refusal
    train("Boxing", run, 10, "--set=clip_rewards=true", "--accept-changes")
    assert "resuming at step 10\n" in train("Boxing", run, 12)
    assert json.loads((run / "settings.json").read_text())["settings"]["clip_rewards"] is True


def test_dropping_the_rates_schedule_keeps_the_optimizers_state(tmp_path, config):
    def optimizer():
        state = CheckpointFolder(tmp_path / "checkpoints").read(("agent",))["agent"]["own"]
        return dict(zip(map(tuple, state["optimizer_roles"]), state["optimizer"][1], strict=True))

    settings = ("nb_steps_warmup=8", "batch_size=2", "train_interval=2", "learning_rate_halving=100")
    train("Pong", tmp_path, 12, config, "--without=Evaluator", *(f"--set={each}" for each in settings))
    before = optimizer()
    train("Pong", tmp_path, 12, "--set=learning_rate_halving=0", "--accept-changes")
    after = optimizer()
    assert saved_steps(tmp_path)[-2:] == [12, 12] and sum(np.any(value) for value in before.values()) > 3
    assert all(np.array_equal(value, after[role]) for role, value in before.items())


def test_a_script_is_refused_for_what_no_preset_sets(tmp_path):
    def fit(steps, beta_steps, clip_rewards):
        agent.memory = PrioritizedMemory(200, window_length=4, beta_steps=beta_steps)
        env = make_atari("Pong", clip_rewards=clip_rewards)
        agent.fit(env, steps, callbacks=[CheckpointSaver(agent, tmp_path, 100)], verbose=0)

    agent = build("Pong", "nature", 1, limit=200).agent
    agent.blueprint = None
    fit(2, 100, True)
    with pytest.raises(CheckpointError) as refusal:
        fit(4, 200, False)
    assert refusal.value.changes == {"memory.beta_steps": (100, 200), "env.clip_rewards": (True, False)}
