"""A `gym` module made from gymnasium, with the environment ids of 2020."""

import dataclasses
import importlib
import re
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import gymnasium
from gymnasium.envs import registration

from . import gym_core
from .aliases import Aliases

# The last release before gym's calls began to change.
_VERSION = "0.21.0"
_SUCCESSORS = {
    "Pendulum-v0": "Pendulum-v1",
    "FrozenLake-v0": "FrozenLake-v1",
    "FrozenLake8x8-v0": "FrozenLake8x8-v1",
    "Taxi-v2": "Taxi-v4",
    "Taxi-v3": "Taxi-v4",
    "Blackjack-v0": "Blackjack-v1",
    "CliffWalking-v0": "CliffWalking-v1",
    "LunarLander-v2": "LunarLander-v3",
    "LunarLanderContinuous-v2": "LunarLanderContinuous-v3",
    "BipedalWalker-v2": "BipedalWalker-v3",
    "CarRacing-v0": "CarRacing-v3",
}
_MISSING_WRAPPERS = {
    "Monitor": "Pass rlcallbacks.VideoRecorder to `fit` or `test` instead.",
    "AtariPreprocessing": "Use gymnasium's, around `gymnasium.make`; `fit` accepts the result.",
    "FrameStack": "Use the memory's `window_length` instead.",
}


def make(id: str, max_episode_steps: int | None = None, **options: Any) -> Any:
    """As `gymnasium.make`, but with the old calls and no checks of the declared spaces."""
    module, _, name = id.rpartition(":")
    if module:
        importlib.import_module(module)
    spec = gymnasium.spec(name)
    create: Any = spec.entry_point
    env = (create if callable(create) else registration.load_env_creator(create))(**spec.kwargs | options)
    getattr(env, "unwrapped", env).spec = spec
    if isinstance(env, gymnasium.Env) and not isinstance(env, gym_core.Env):
        env = gym_core.FromGymnasium(env)
    limit = max_episode_steps or spec.max_episode_steps
    return gym_core.TimeLimit(env, limit) if limit else env


def install() -> None:
    _register_dropped_ids()
    classes = {
        name: getattr(gym_core, name)
        for name in ("Env", "Wrapper", "ObservationWrapper", "RewardWrapper", "ActionWrapper")
    }
    registry = {"make": make, "register": gymnasium.register, "spec": gymnasium.spec, "registry": gymnasium.registry}
    shared = {"spaces": gymnasium.spaces, "Space": gymnasium.Space, "error": gymnasium.error}
    _module("gym", __version__=_VERSION, **classes, **registry, **shared)
    _module("gym.core", **classes)
    _module("gym.envs", **registry)
    _module("gym.envs.registration", EnvSpec=registration.EnvSpec, **registry)
    _module("gym.utils", EzPickle=gymnasium.utils.EzPickle, colorize=gymnasium.utils.colorize)
    _module("gym.utils.seeding", np_random=gym_core.np_random)
    _module("gym.wrappers", TimeLimit=gym_core.TimeLimit, __getattr__=_missing_wrapper)
    _module("gym.wrappers.time_limit", TimeLimit=gym_core.TimeLimit)
    levels = {"DEBUG": 10, "INFO": 20, "WARN": 30, "ERROR": 40, "DISABLED": 50}
    _module("gym.logger", **levels, warn=gymnasium.logger.warn, error=gymnasium.logger.error, set_level=_set_log_level)
    Aliases("gym", lambda rest: [f"gymnasium{rest}"]).install()


def _module(name: str, **contents: Any) -> None:
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(contents, __path__=[], __spec__=ModuleSpec(name, None, is_package=True))
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, module)


def _set_log_level(level: int) -> None:
    gymnasium.logger.min_level = level


def _missing_wrapper(name: str) -> Any:
    if name in _MISSING_WRAPPERS:
        raise ImportError(f"gym.wrappers.{name} is not provided. {_MISSING_WRAPPERS[name]}")
    raise AttributeError(f"gym.wrappers has only TimeLimit here, got {name!r}")


def _register_dropped_ids() -> None:
    import ale_py

    gymnasium.register_envs(ale_py)
    for dropped, successor in _SUCCESSORS.items():
        _register_like(gymnasium.spec(successor), dropped)
    for spec in list(gymnasium.registry.values()):
        if match := re.fullmatch(r"(\w+)NoFrameskip-(v[04])", spec.id):
            name, version = match.groups()
            # At a skip of 4 the lasers of Space Invaders blink out of sight.
            skips = {"": (2, 5), "Deterministic": 3 if name == "SpaceInvaders" else 4, "NoFrameskip": 1}
            for kind, skip in skips.items():
                _register_like(spec, f"{name}{kind}-{version}", frameskip=skip)
                _register_like(spec, f"{name}-ram{kind}-{version}", frameskip=skip, obs_type="ram")


def _register_like(spec: registration.EnvSpec, name: str, **options: Any) -> None:
    gymnasium.registry.setdefault(name, dataclasses.replace(spec, id=name, kwargs=spec.kwargs | options))
