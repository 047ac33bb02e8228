"""`rlagents play`."""

import contextlib
import json
import sys
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from rlcallbacks import Callback, CheckpointSaver, FrameStreamer, VideoRecorder
from rlcallbacks.console import say
from rlcallbacks.storage.weights import read_notes

from .. import presets
from ..atari import AtariEnv
from .run_folder import RunFolder
from .startup import start_tensorflow

# Above every seed of training and evaluation.
_PLAY_SEED_OFFSET = 2**33


class _Scores(Callback):
    def on_episode_end(self, episode: int, logs: Any = None) -> None:
        say(f"Game {episode + 1}: {logs['score']:g} points in {logs['nb_steps']:,} steps")


def play(
    folder: str,
    episodes: int,
    record: str | None,
    seconds: int | None,
    as_json: bool,
    latest: bool,
    seed: int,
    port: int | None,
) -> None:
    run = RunFolder(Path(folder).expanduser())
    saved = run.read_settings()
    if seconds and not record:
        raise ValueError("--seconds needs --record FILE")
    frames = seconds and seconds * AtariEnv.metadata["render_fps"]
    callbacks: list[Any] = [VideoRecorder(record, max_frames=frames)] if record else []
    if not run.has_checkpoint() and (latest or not run.best_weights.exists()):
        raise ValueError(f"{run.path} holds no checkpoint yet")
    start_tensorflow()
    # With --json, standard output carries the result alone.
    with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
        agent, env, _, _ = presets.build(saved["game"], saved["preset"], 1, seed, **saved["settings"])
        env.np_random = np.random.default_rng(seed + _PLAY_SEED_OFFSET)
        described = _load(agent, run, latest)
        if not as_json:
            say(f"Playing {saved['game']} with {described}")
            callbacks += [_Scores(), FrameStreamer(port=port, real_time=True)]
        scores = agent.test(env, episodes, callbacks=callbacks, visualize=False, verbose=0).history.get("score", [])
    if as_json:
        say(json.dumps({"scores": scores, "mean": fmean(scores) if scores else None}))
    elif scores:
        say(f"Mean: {fmean(scores):.1f}")


def _load(agent: Any, run: RunFolder, latest: bool) -> str:
    if not latest and run.best_weights.exists():
        agent.load_weights(run.best_weights)
        notes = read_notes(run.best_weights)
        return f"the best evaluated weights, of step {notes['step']:,} (--latest takes the newest)"
    step, _ = CheckpointSaver(agent, run.checkpoints, interval=1).load(memory=False)
    return f"the weights of step {step:,}"
