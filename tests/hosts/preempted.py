"""A cluster job: `preempted.py FOLDER STEP` gets SIGTERM at STEP."""

import os
import signal
import sys
from pathlib import Path

from fakes import At
from hosts import host
from rlcallbacks import CheckpointSaver, EpisodeLogger, EpsilonAnnealer, VideoRecorder


def train(folder, *more):
    agent = host.dqn(window=2, nb_steps_warmup=480, train_interval=4)
    callbacks = [
        EpsilonAnnealer(start=1.0, end=0.1, nb_steps=1000),
        VideoRecorder(folder / "episode_{episode}.avi", every=38),
        EpisodeLogger(folder / "episodes.jsonl"),
        CheckpointSaver(agent, folder / "checkpoints", 10_000),
    ]
    agent.fit(host.Walk(13), 540, callbacks=[*callbacks, *more], verbose=0)
    return agent


if __name__ == "__main__":
    train(Path(sys.argv[1]), At(int(sys.argv[2]), lambda run: os.kill(os.getpid(), signal.SIGTERM)))
