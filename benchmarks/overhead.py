"""What the callbacks cost, and how long a run takes to start.

idle: microseconds that the five default callbacks add to a step that records and sends nothing, in each host. An agent
  that does nothing plays an environment that does nothing, with and without them in turn; the figure is the median
  difference.
watched: the speed that `nature` loses to the five callbacks with one viewer connected. One agent makes many short runs
  with and without them in turn, each timed without its start and end. Each records its first episode.
launch: seconds from starting `rlagents train Pong` to its first step, less the time to import TensorFlow.
"""

import argparse
import importlib
import multiprocessing
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np

from rlcallbacks import CheckpointSaver, EpsilonAnnealer, FrameStreamer, TensorboardLogger, VideoRecorder
from rlcallbacks.stream.protocol import LIVE_PATH
from timing import Window, last_line
from turns import alternating
from viewers import viewer_process


def five_callbacks(agent, folder, streamer):
    return [
        EpsilonAnnealer(start=0.05, end=0.05),
        TensorboardLogger(folder / "logs"),
        VideoRecorder(folder / "{episode}.avi", max_frames=1800),
        streamer,
        CheckpointSaver(agent, folder / "saved", 50_000),
    ]


def seconds_per_step(agent, env, window, streamer=None):
    with tempfile.TemporaryDirectory() as folder:
        callbacks = five_callbacks(agent, Path(folder), streamer) if streamer else []
        agent.fit(env, 10**9, callbacks=[*callbacks, window], verbose=0)
    return 1 / window.steps_per_second


class Still:
    picture = np.zeros((8, 8), np.uint8)

    def reset(self):
        return self.picture

    def step(self, action):
        return self.picture, 0.0, False, {}


def idle(host, rounds):
    if host == "rl":
        importlib.import_module("rlcallbacks.kerasrl")

    class Idle(importlib.import_module(f"{host}.core").Agent):
        compiled, metrics_names = True, ("loss", "mean_q")
        policy = importlib.import_module(f"{host}.policy").EpsGreedyQPolicy()

        def forward(self, observation):
            return 0

        def backward(self, reward, terminal):
            return [1.0, 1.0]

    differences = []
    for order in alternating([False, True], rounds):
        times = {
            on: seconds_per_step(Idle(), Still(), Window(3000, 23_000), on and FrameStreamer(port=0)) for on in order
        }
        differences.append(times[True] - times[False])
    return f"idle, {host}: {median(differences) * 1e6:.1f} us a step"


def watched(rounds):
    from rlagents.presets import build

    agent, env, _, _ = build("Pong", "nature", seed=0, nb_steps_warmup=100, limit=5000)
    agent.policy.eps = 0.05
    context, streamer = multiprocessing.get_context("spawn"), FrameStreamer(port=0)
    ours, theirs = context.Pipe()
    context.Process(
        target=viewer_process, args=(theirs, f"ws://127.0.0.1:{streamer.port}{LIVE_PATH}"), daemon=True
    ).start()

    class Attended(Window):
        def on_train_begin(self, logs):
            ours.send(1)
            ours.recv()

        def on_train_end(self, logs):
            ours.send("leave")
            assert ours.recv(), "the viewer got no frame"

    costs = []
    for order in alternating([False, True], rounds):
        times = {
            on: seconds_per_step(agent, env, (Attended if on else Window)(152, 800), on and streamer) for on in order
        }
        costs.append(1 - times[False] / times[True])
    return f"watched: {median(costs):+.1%} of nature's speed (rounds: {min(costs):+.1%} to {max(costs):+.1%})"


def launch(rounds):
    def seconds(name):
        with tempfile.TemporaryDirectory() as folder:
            ours = f"from timing import *; train_with(ExitAtFirstStep(), 'Pong', '--port=0', '--out={folder}')"
            # Leaving at once, because TensorFlow also takes a while to unload.
            program = ours if name == "ours" else "import os, tensorflow; os._exit(0)"
            started = perf_counter()
            subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parent, capture_output=True, check=True)
            return perf_counter() - started

    times = [{name: seconds(name) for name in order} for order in alternating(["ours", "import"], rounds)]
    extra, importing = median(each["ours"] - each["import"] for each in times), median(each["import"] for each in times)
    return f"launch: {extra:.1f} s more than the {importing:.1f} s of importing TensorFlow"


PARTS = {
    "idle-rl": lambda: idle("rl", 5),
    "idle-rlagents": lambda: idle("rlagents", 5),
    "watched": lambda: watched(25),
    "launch": lambda: launch(3),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--part", choices=PARTS, help="measure only this, in this process")
    if part := parser.parse_args().part:
        print(PARTS[part]())
        return
    for part in PARTS:
        print(last_line([sys.executable, __file__, "--part", part]), flush=True)


if __name__ == "__main__":
    main()
