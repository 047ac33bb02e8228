"""A user's script, small enough to be run thousands of times, with every part that an edit or a rerun can touch."""

import hashlib
import signal
from dataclasses import dataclass

import gymnasium
import pytest

from fakes import At, ScriptedAgent, ScriptedEnv
from rlcallbacks import (
    CheckpointError,
    CheckpointSaver,
    EpisodeLogger,
    EvaluationLogger,
    Evaluator,
    MetricsLogger,
    TensorboardLogger,
)

INTERVAL = 20
LOGGERS = ("episodes", "tensorboard", "best", "metrics", "evaluations")


class Scale(gymnasium.RewardWrapper):
    def __init__(self, env, scale):
        super().__init__(env)
        self.scale, self.count = scale, 0

    def reward(self, reward):
        self.count += 1
        return reward * self.scale


def scaled(scale):
    return Scale(ScriptedEnv(), scale)


class Learner(ScriptedAgent):
    """`earned` adds up its rewards, and so shows which scale it was trained with, and for how long."""

    def __init__(self, gamma):
        super().__init__(gamma=gamma)
        self.earned = 0.0

    def backward(self, reward, terminal):
        self.earned += reward * self.training
        return [0.0]


@dataclass(frozen=True)
class Script:
    scale: float = 1.0
    gamma: float = 0.99
    keep: int = 3
    loggers: frozenset = frozenset({"episodes", "tensorboard", "best"})

    def build(self, folder, **options):
        agent, env = Learner(self.gamma), Scale(ScriptedEnv(7), self.scale)
        return agent, env, CheckpointSaver(agent, folder / "checkpoints", INTERVAL, self.keep, **options)

    def callbacks(self, folder):
        made = {
            "episodes": EpisodeLogger(folder / "episodes.jsonl"),
            "tensorboard": TensorboardLogger(folder / "tensorboard", interval=5),
            "metrics": MetricsLogger(folder / "metrics.jsonl"),
            "evaluations": EvaluationLogger(folder / "evaluations.jsonl"),
            "best": Evaluator(ScriptedEnv(2), 15, 1, folder / "best.h5", clip_frames=0, verbose=False),
        }
        return [callback for name, callback in made.items() if name in self.loggers]

    def run(self, folder, steps, *more, **options):
        agent, env, saver = self.build(folder, **options)
        agent.fit(env, steps, callbacks=[*self.callbacks(folder), saver, *more])
        return agent, env

    def die_at(self, folder, step, **options):
        self.run(folder, step + 1, At(step, lambda run: signal.raise_signal(signal.SIGKILL)), **options)


def train(folder, steps, env, *callbacks, agent=None, accept=False, **pace):
    agent = agent or ScriptedAgent()
    saver = CheckpointSaver(agent, folder, 1000, accept_changes=accept)
    return agent.fit(env, steps, callbacks=[saver, *callbacks], **pace).history


def be_refused(folder):
    with pytest.raises(CheckpointError, match="in use by another run"):
        Script().run(folder, 10**6, accept_changes=True)


def contents(folder):
    """A digest of every file but the locks."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock" and path.name != ".lock")
    return {str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def saved_steps(folder):
    return [int(file.stem.rpartition("-")[2]) for file in sorted(folder.glob("checkpoints/checkpoint-*.zip"))]
