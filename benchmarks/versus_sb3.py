"""Steps per second of `rlagents train`, with its default callbacks, and of Stable-Baselines3 on the same recipe.

Stable-Baselines3 gets an environment of its own, with CPU PyTorch, and no callbacks but a timer. Each round starts
one process for each contender, in alternating order, and times steps once warm-up and first updates are over.
The ratio is the median over rounds of our speed over the peer's best.

dqn: the 2015 network, batch 32, one update per 4 steps, epsilon 0.05; the peer with 1 and with 8 environments.
ppo: the same network, 8 environments x 128 steps, 4 epochs, batch 256.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import venv
from pathlib import Path
from statistics import median

from timing import Window, alternating, last_line, train_with

PEER = Path(__file__).with_name("sb3_peer.py")
WARMUP = 1000
# The steps at which timing starts and ends. PPO's are whole rollouts.
WINDOWS = {"dqn": (1200, 3200), "ppo": (2048, 8192)}
PEER_ENVS = {"dqn": (1, 8), "ppo": (8,)}
OUR_OPTIONS = {
    "dqn": ["--preset=nature", f"--set=nb_steps_warmup={WARMUP}", "--set=eps_start=0.05", "--set=eps_end=0.05"],
    "ppo": ["--preset=ppo", "--set=network=nature"],
}


def peer_python(folder):
    python = folder / "bin" / "python"
    if not (folder / "installed").exists():
        print(f"Installing Stable-Baselines3 into {folder}", flush=True)
        venv.create(folder, with_pip=True)
        packages = ["torch==2.13.0", "stable-baselines3", "ale-py", "opencv-python-headless"]
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        (folder / "installed").touch()
    return python


def our_speed(recipe, game):
    window = Window(*WINDOWS[recipe])
    with tempfile.TemporaryDirectory() as folder:
        train_with(window, game, "--seed=0", "--port=0", f"--out={folder}", *OUR_OPTIONS[recipe])
    return window.steps_per_second


def compare(recipe, game, python, rounds):
    commands = {"rlagents": [sys.executable, __file__, "--ours", recipe, "--game", game]}
    for envs in PEER_ENVS[recipe]:
        commands[f"SB3 with {envs}"] = [python, PEER, game, recipe, envs, WARMUP, *WINDOWS[recipe]]
    ratios = []
    for names in alternating(list(commands), rounds):
        speeds = {name: json.loads(last_line(commands[name])) for name in names}
        ratios.append(speeds["rlagents"] / max(speed for name, speed in speeds.items() if name != "rlagents"))
        print(f"{recipe}, steps/s:", ", ".join(f"{name}: {speeds[name]:.0f}" for name in commands), flush=True)
    print(f"{recipe}: {median(ratios):.2f}x Stable-Baselines3 (rounds: {min(ratios):.2f} to {max(ratios):.2f})")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--recipes", nargs="+", choices=WINDOWS, default=list(WINDOWS))
    parser.add_argument("--game", default="Pong")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peer", type=Path, default=Path(".venv-sb3"), help="the peer's virtual environment")
    parser.add_argument("--ours", choices=WINDOWS, help="time rlagents once, in this process")
    options = parser.parse_args()
    if options.ours:
        print(our_speed(options.ours, options.game))
        return
    python = peer_python(options.peer)
    for recipe in options.recipes:
        compare(recipe, options.game, python, options.rounds)


if __name__ == "__main__":
    main()
