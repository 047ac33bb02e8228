"""The scripts in examples/, unedited, with no display."""

import json
from pathlib import Path

import pytest

from hosts import child

EXAMPLES = Path(__file__).parents[2] / "examples"
COMMAND = ("-c", "from rlcallbacks.cli import main; main()", "run")


@pytest.mark.parametrize(
    ("script", "arguments", "steps", "written", "printed"),
    [
        ("cartpole_dqn.py", [60], 60, "cartpole_weights.h5f.index", "Random game 2"),
        ("atari_dqn.py", ["--steps", 41, "--warmup", 37, "--test-steps", 5], 41, "breakout_20.h5f.index", "steps: 5"),
        ("atari_dueling_colour.py", [15], 15, "saved/invaders.h5f.index", "There is no display"),
        ("greenhouse_dqn.py", [120], 120, "greenhouse_memory.pkl", "2 episodes - episode_reward"),
        ("pendulum_ddpg.py", [110], 110, "pendulum_critic.h5f.index", "steps: 200"),
    ],
)
def test_a_script_of_2020_runs_through_the_command(script, arguments, steps, written, printed, tmp_path):
    output = child.run("rl", *COMMAND, EXAMPLES / script, *arguments, cwd=tmp_path).stdout
    assert f"Trained for {steps} steps" in output
    assert printed in output
    assert (tmp_path / written).exists()


def test_the_ported_script_runs_on_rlagents(tmp_path):
    arguments = ("--steps", 400, "--warmup", 390, "--test-steps", 5)
    output = child.run("rlagents", EXAMPLES / "atari_dqn_ported.py", *arguments, cwd=tmp_path).stdout
    assert "Trained for 400 steps" in output and "steps: 5" in output
    assert (tmp_path / "breakout_200.h5f").exists()
    assert json.loads((tmp_path / "breakout_log.json").read_text())["episode"][0] == 0
