"""The worker behind `RemoteGames`: an agent that never learns, and its games."""

import random
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from rlcallbacks.callbacks.evaluator import GameWatcher
from rlcallbacks.envs.environments import Environments
from rlcallbacks.hosts.keras_style.looking import innermost_policy
from rlcallbacks.loop.loop import Loop, Pace
from rlcallbacks.loop.run import Run
from rlcallbacks.loop.taping import Taping

from ..policy import EpsGreedyQPolicy, PersistentEpsGreedyQPolicy, Policy
from .replay import Recorder, pack

if TYPE_CHECKING:
    from ..agents.dqn.agent import DQNAgent


class Player:
    def __init__(
        self,
        make_agent: Callable[[], DQNAgent],
        make_env: Callable[[int], object],
        nb_games: int,
        chunk_steps: int,
        index: int,
        seed: int,
    ) -> None:
        self._agent = agent = make_agent()
        # After `make_agent`, which may set the same seed in every worker.
        random.seed(seed)
        np.random.seed(seed)
        self._seeds = np.random.default_rng(seed)
        self._make_env = make_env
        self._evaluation_envs: list[object] = []
        persists = isinstance(innermost_policy(agent.policy), PersistentEpsGreedyQPolicy)
        exploring = PersistentEpsGreedyQPolicy if persists else EpsGreedyQPolicy
        self._exploring, self._testing = exploring(seed=self._next_seed()), agent.test_policy
        if isinstance(innermost := innermost_policy(self._testing), Policy):
            innermost.reseed(self._seeds.spawn(1)[0])

        # The learner sends averaged weights where those are wanted, so this agent must not swap in its own average.
        agent.training, agent.average_steps = False, 0
        self._recorder = Recorder(chunk_steps)
        envs = Environments([make_env(self._next_seed()) for _ in range(nb_games)])
        driver = agent.make_driver()
        self._recorder.run = run = Run(driver, driver, envs, [self._recorder], {}, driver.stopwatch)
        envs.open(self._next_seed())
        self._recorder.taping = Taping(run)
        driver.action_space = envs.action_space()
        driver.begin(run.lanes)
        self._loop = Loop(run, driver, Pace())

    def play(self, weights: list[np.ndarray] | None, epsilon: float) -> list[bytes]:
        """Carry on for one chunk in each game, with the earlier weights if there are no new ones."""
        if weights is not None:
            self._agent.model.set_weights(weights)
        self._exploring.eps = epsilon
        self._agent.test_policy, self._agent.stop_training = self._exploring, False
        self._loop.play()
        return self._recorder.take()

    def evaluate(self, weights: list[np.ndarray], nb_games: int, max_steps: int, nb_frames: int) -> bytes:
        """The scores, first frames and tapes of whole games with the test policy."""
        agent, watcher = self._agent, GameWatcher(nb_frames)
        agent.model.set_weights(weights)
        agent.test_policy, agent.env_seed = self._testing, self._next_seed()
        while len(self._evaluation_envs) < nb_games:
            self._evaluation_envs.append(self._make_env(self._next_seed()))
        envs = self._evaluation_envs[:nb_games]
        agent.test(envs, nb_games, callbacks=[watcher], visualize=False, verbose=0, nb_max_episode_steps=max_steps)
        return pack((watcher.scores, watcher.frames, watcher.played))

    def _next_seed(self) -> int:
        return int(self._seeds.integers(2**31))
