"""`rlagents play`."""

import contextlib
import json
import sys
from statistics import fmean
from typing import Any

from rlcallbacks import FrameStreamer, VideoRecorder
from rlcallbacks.callbacks.evaluator import DEFAULT_STEP_CAP, GameWatcher
from rlcallbacks.envs.game import steps_per_second
from rlcallbacks.support.console import say

from ..envs.atari import AtariEnv
from ..envs.protocols import PROTOCOLS
from ..loading import Loader
from .startup import start_tensorflow
from .weights import described, wanted_weights

_USUAL_GAMES = 10


class _Games(GameWatcher):
    def __init__(self, verbose: bool) -> None:
        super().__init__()
        self._verbose = verbose
        self.lengths: list[int] = []

    def on_game_end(self, score: float, logs: Any = None) -> None:
        super().on_game_end(score, logs)
        self.lengths.append(int(logs["length"]))
        if self._verbose:
            result = f"{score:g} points" if self.run.score_name == "score" else f"a {self.run.score_name} of {score:g}"
            say(f"Game {len(self.scores)}: {result} in {logs['length']:,} steps")


def play(
    folder: str,
    episodes: int | None,
    record: str | None,
    seconds: int | None,
    as_json: bool,
    step: str | None,
    latest: bool,
    best: bool,
    no_fire: bool,
    seed: int,
    port: int | None,
    trust: bool,
    **rules: Any,
) -> None:
    """`rules` are the protocol, mode and difficulty. None stands for the run's own."""
    changes = {name: value for name, value in rules.items() if value is not None}
    changes |= {"fire_on_reset": False} if no_fire else {}
    episodes = episodes or (PROTOCOLS[changes["protocol"]].games if "protocol" in changes else _USUAL_GAMES)
    # With --json, standard output carries the result alone.
    with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
        loader = Loader(folder, wanted_weights(step, best, latest), trust, **changes)
        if seconds and not record:
            raise ValueError("--seconds needs --record FILE")
        callbacks: list[Any] = [games := _Games(verbose=not as_json)]
        recorder = VideoRecorder(record) if record else None
        start_tensorflow()
        player = loader.build(seed)
        env = player.make_env()
        if recorder:
            recorder.max_frames = seconds and round(seconds * steps_per_second(env))
            callbacks.append(recorder)
        if not as_json:
            say(f"Playing {loader.game} with {described(player)}")
            at_terminal = all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stdout))
            callbacks.append(FrameStreamer(port=port, real_time=True, wait_for_viewer=at_terminal))
        # Atari games have a limit of their own. Others may never end.
        cap = None if isinstance(env.unwrapped, AtariEnv) else DEFAULT_STEP_CAP
        player.agent.test(env, episodes, callbacks=callbacks, visualize=False, verbose=0, nb_max_episode_steps=cap)
    mean = fmean(games.scores) if games.scores else None
    if as_json:
        weights = {"step": player.step, "weights": player.source.kind}
        how = {"fire_pressed": games.fire_pressed, "protocol": games.protocol, "score_name": games.score_name}
        say(json.dumps({"scores": games.scores, "mean": mean, "lengths": games.lengths, **weights, **how}))
    elif mean is not None:
        advice = " (--no-fire plays without)" if games.fire_pressed else ""
        say(f"Mean: {mean:.1f}" + (f", with {games.protocol}{advice}" if games.protocol else ""))
