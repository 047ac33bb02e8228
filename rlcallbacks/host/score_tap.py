"""A game's true score, from behind its wrappers."""

from collections.abc import Callable
from typing import Any

import numpy as np


class ScoreTap:
    """Stands in for the innermost `step` during a run, to see rewards before any wrapper changes them."""

    def __init__(self, game: Any) -> None:
        self._game = game
        self._shadowed = vars(game).get("step")
        self._step: Callable[[Any], Any] = game.step
        self._reward: float | None = None
        self.ended = False
        game.step = self

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        result = self._step(*arguments, **keywords)
        self._reward = (self._reward or 0.0) + float(np.sum((result[-1] or {}).get("game_reward", result[1])))
        self.ended = any(result[2:-1])
        return result

    def take(self) -> float | None:
        """The reward since the last call; None if a wrapper has bypassed the game's `step`."""
        reward, self._reward = self._reward, None
        return reward

    def remove(self) -> None:
        if self._shadowed is None:
            del self._game.step
        else:
            self._game.step = self._shadowed
