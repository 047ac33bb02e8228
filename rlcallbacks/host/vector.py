"""gymnasium vector environments as lanes."""

import copy
import signal
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from ..resources import STOP_SIGNALS
from . import game
from .environments import Environments, Outcome


def as_lanes(env: Any) -> Environments:
    """Accepts one environment, a list of them, or a vector environment."""
    if hasattr(type(env), "as_lanes"):
        return env.as_lanes()
    if type(env) is SyncVectorEnv:
        # Stepping its members directly is faster, and keeps each one's last frame and state within reach.
        return Environments(env.envs)
    if isinstance(env, VectorEnv):
        return VectorEnvironments(env)
    members = env if isinstance(env, list | tuple) else [env]
    if not members or not all(hasattr(member, "step") and hasattr(member, "reset") for member in members):
        raise ValueError(f"env must have `reset` and `step` methods, got {env!r}")
    return Environments(members)


class _SignalHandler:
    """Sets a handler in whichever process unpickles it, which is the only way into gymnasium's workers."""

    def __init__(self, number: int, handler: Any) -> None:
        self._arguments = (number, handler)

    def __reduce__(self) -> tuple[Any, ...]:
        return signal.signal, self._arguments


class VectorEnvironments(Environments):
    """A vector environment that steps all lanes at once, and resets them in the same step or the next."""

    independent = False

    def __init__(self, env: VectorEnv) -> None:
        super().__init__([env])
        self.count = env.num_envs
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._started = False
        self._fresh: dict[int, tuple[Any, dict[str, Any]]] = {}
        self._resetting: set[int] = set()
        self._idle_action = next(iter(iterate(env.action_space, create_empty_array(env.single_action_space, 1))))

    def open(self, seed: int | None) -> None:
        innermost = self.first.unwrapped
        if seed is not None and hasattr(innermost, "get_attr") and not any(innermost.get_attr("_np_random")):
            self._seeds[0] = seed
        self._set_worker_handlers(signal.SIG_IGN, signal.SIG_IGN)

    def close(self) -> None:
        self._set_worker_handlers(signal.default_int_handler, signal.SIG_DFL)

    def _set_worker_handlers(self, *handlers: Any) -> None:
        innermost = self.first.unwrapped
        if (
            isinstance(innermost, AsyncVectorEnv)
            and all(innermost.parent_pipes)
            and innermost._state.value == "default"
        ):
            carriers = [_SignalHandler(*pair) for pair in zip(STOP_SIGNALS, handlers, strict=True)]
            innermost.call("set_wrapper_attr", "_earlier_signal_handlers", carriers)

    def can_reset(self, index: int) -> bool:
        return index not in self._resetting

    def reset(self, index: int) -> tuple[Any, dict[str, Any]]:
        if not self._started:
            self._started = True
            self._fresh = dict(enumerate(self._split(*self.first.reset(seed=self._seeds.pop(0, None)))))
        if index not in self._fresh:
            if not hasattr(self.first.unwrapped, "env_fns"):
                raise ValueError(f"{type(self.first).__name__} cannot reset one environment to end its episode early")
            mask = np.arange(self.count) == index
            self._fresh[index] = self._split(*self.first.reset(options={"reset_mask": mask}))[index]
        return self._fresh.pop(index)

    def step(self, actions: dict[int, Any]) -> list[Outcome]:
        space = self.first.single_action_space
        row = [actions.get(index, self._idle_action) for index in range(self.count)]
        batch: Any = create_empty_array(space, self.count)
        observations, rewards, terminated, truncated, infos = self.first.step(concatenate(space, row, batch))
        lanes = self._split(observations, infos)
        self._fresh = {index: lanes[index] for index in self._resetting}
        self._resetting.clear()
        outcomes = []
        for index in actions:
            observation, info = lanes[index]
            if terminated[index] or truncated[index]:
                if self._mode is AutoresetMode.NEXT_STEP:
                    self._resetting.add(index)
                elif self._mode is AutoresetMode.SAME_STEP:
                    self._fresh[index] = (observation, info)
                    observation, info = np.copy(info.pop("final_obs"))[()], info.pop("final_info", info)
            reward = float(rewards[index])
            ends = bool(terminated[index]), bool(truncated[index])
            outcomes.append(Outcome(observation, reward, *ends, info, float(info.get("game_reward", reward))))
        return outcomes

    def _split(self, observations: Any, infos: dict[str, Any]) -> list[tuple[Any, dict[str, Any]]]:
        rows = list(iterate(self.first.observation_space, copy.deepcopy(observations)))
        self._watched_observation = rows[0]
        return [(row, _info_of(infos, index)) for index, row in enumerate(rows)]

    def picture(self) -> Any:
        pictures = self.first.render() if self.first.render_mode == "rgb_array" else None
        return self._watched_observation if pictures is None else pictures[0]

    def game_name(self) -> str:
        innermost = self.first.unwrapped
        return game.game_name(innermost.envs[0] if hasattr(innermost, "envs") else innermost)

    def get_state(self) -> list[Any]:
        return [None] * self.count

    def restore(self, index: int, state: Any) -> bool:
        return False


def _info_of(infos: dict[str, Any], index: int) -> dict[str, Any]:
    """One environment's share of a vector info, in which `_key` tells who has `key`."""
    return {
        key: _info_of(values, index) if isinstance(values, dict) else values[index]
        for key, values in infos.items()
        if not (key.startswith("_") and key[1:] in infos) and (f"_{key}" not in infos or infos[f"_{key}"][index])
    }
