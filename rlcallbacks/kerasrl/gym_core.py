"""The classes of gym as it was in 2020: `reset` gives an observation, and `step` gives four values."""

from typing import Any

import gymnasium
import numpy as np

from ..host.environments import split_info
from . import display


def np_random(seed: int | None = None) -> tuple[np.random.RandomState, int]:
    seed = int(np.random.SeedSequence().generate_state(1)[0]) if seed is None else seed
    return np.random.RandomState(seed % 2**32), seed


class Env(gymnasium.Env[Any, Any]):
    """The base of users' own environments."""

    reward_range = (-np.inf, np.inf)
    action_space: Any = None
    observation_space: Any = None

    def seed(self, seed: int | None = None) -> Any:
        self.np_random, seed = np_random(seed)  # type: ignore[assignment]
        return [seed]

    def render(self, mode: str = "human") -> Any:
        raise NotImplementedError


def _forwarded(name: str) -> property:
    """An attribute of the wrapped environment, until the wrapper sets its own."""

    def read(self: Any) -> Any:
        return vars(self)[name] if name in vars(self) else getattr(self.env, name, None)

    def write(self: Any, value: Any) -> None:
        vars(self)[name] = value

    return property(read, write)


class Wrapper(Env):
    """Unlike gymnasium's, it reads unknown attributes from the environment inside."""

    action_space: Any = _forwarded("action_space")
    observation_space: Any = _forwarded("observation_space")
    reward_range: Any = _forwarded("reward_range")
    metadata: Any = _forwarded("metadata")
    render_mode: Any = _forwarded("render_mode")
    spec: Any = _forwarded("spec")
    np_random: Any = _forwarded("np_random")

    def __init__(self, env: Any) -> None:
        self.env = env

    def __getattr__(self, name: str) -> Any:
        if name == "env" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.env, name)

    @property
    def unwrapped(self) -> Any:
        return getattr(self.env, "unwrapped", self.env)

    def reset(self, **options: Any) -> Any:
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        return self.env.step(action)

    def render(self, mode: str = "human", **options: Any) -> Any:
        return display.render(self.env, mode, **options)

    def seed(self, seed: int | None = None) -> Any:
        return self.env.seed(seed)

    def close(self) -> None:
        self.env.close()


class ObservationWrapper(Wrapper):
    def reset(self, **options: Any) -> Any:
        return self.observation(self.env.reset(**options))

    def step(self, action: Any) -> Any:
        observation, *rest = self.env.step(action)
        return self.observation(observation), *rest


class RewardWrapper(Wrapper):
    def step(self, action: Any) -> Any:
        observation, reward, *rest = self.env.step(action)
        return observation, self.reward(reward), *rest


class ActionWrapper(Wrapper):
    def step(self, action: Any) -> Any:
        return self.env.step(self.action(action))


class TimeLimit(Wrapper):
    """Scripts read and set `_max_episode_steps`."""

    def __init__(self, env: Any, max_episode_steps: int | None = None) -> None:
        super().__init__(env)
        self._max_episode_steps = max_episode_steps or env.spec.max_episode_steps
        self._elapsed_steps = 0

    def reset(self, **options: Any) -> Any:
        self._elapsed_steps = 0
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        observation, reward, done, info = four_values(self.env.step(action))
        self._elapsed_steps += 1
        if self._elapsed_steps >= self._max_episode_steps:
            done, info = True, {"TimeLimit.truncated": not done, **info}
        return observation, reward, done, info


class FromGymnasium(Wrapper):
    """A gymnasium game with the old calls. It passes for the game itself: attributes set on it reach the game."""

    _next_seed: int | None
    # The game's own stream of numbers, with `randint` and the other old methods.
    np_random: Any = property(lambda self: np.random.RandomState(self.env.np_random.bit_generator))

    def __init__(self, env: Any) -> None:
        vars(self).update(env=env, _next_seed=None)

    def __setattr__(self, name: str, value: Any) -> None:
        # A script that replaces `step` or `reset` expects the old calls on both sides of its function.
        if name in vars(self) or callable(getattr(type(self), name, None)):
            vars(self)[name] = value
        else:
            setattr(self.env, name, value)

    @property
    def unwrapped(self) -> Any:
        return self

    def seed(self, seed: int | None = None) -> Any:
        self._next_seed = np_random(seed)[1]
        if self.action_space._np_random is None:
            self.action_space.seed(self._next_seed)
        return [self._next_seed]

    def reset(self, *, return_info: bool = False, **options: Any) -> Any:
        if self._next_seed is not None:
            options, self._next_seed = {"seed": int(self._next_seed)} | options, None
        result = self.env.reset(**options)
        return result if return_info else split_info(result)[0]

    def step(self, action: Any) -> Any:
        observation, reward, done, info = four_values(self.env.step(action))
        if "lives" in info:
            info["ale.lives"] = info["lives"]
        return observation, reward, done, info


def four_values(result: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(result) == 4:
        return result
    observation, reward, terminated, truncated, info = result
    if truncated:
        info = {**info, "TimeLimit.truncated": not terminated}
    return observation, reward, bool(terminated or truncated), info
