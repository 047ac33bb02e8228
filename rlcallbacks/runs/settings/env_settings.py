"""The settings of an environment and its wrappers. These functions run in the process that holds the environment."""

from collections.abc import Collection
from typing import Any

from gymnasium.vector import VectorEnv

from ...envs.game import layers_of
from ...state import attribute_state, is_plain, numbered
from .attributes import attribute_settings
from .setting import Compared, Kept, Setting, fixed, is_incidental
from .starts import add_signs_of_use, counts_of, mark_as_trained

# These only watch, so a script may add and drop them freely.
_WATCHERS = (
    *("OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics", "RecordVideo", "RenderCollection"),
    *("HumanRendering", "Monitor", "FromGymnasium"),
    *("VecEnvView", "VecTransposeImage", "VecMonitor", "VecVideoRecorder", "VecCheckNan"),
)
# Every one of Stable-Baselines3's vector wrappers has these.
_PLUMBING = (".num_envs", ".reset_infos", ".options")
_aside: dict[int, Kept] = {}


def described(trained: bool, env: Any) -> dict[str, tuple[Compared, Any]]:
    found = _settings(env)
    if trained:
        mark_as_trained(found)
    return {name: (setting.compared, setting.value()) for name, setting in found.items()}


def keep_aside(names: Collection[str], env: Any) -> None:
    """Copy the present values that a restore could overwrite, for `put_back`."""
    found = _settings(env)
    mark_as_trained(found)
    _aside[id(env)] = Kept(setting for name, setting in found.items() if name in names)


def put_back(env: Any) -> None:
    _aside.pop(id(env)).put_back()


def _settings(env: Any) -> dict[str, Setting]:
    *layers, game = layers_of(env)
    level = "vector." if isinstance(env, VectorEnv) else ""
    wrappers = [layer for layer in layers if type(layer).__name__ not in _WATCHERS]
    names = [type(wrapper).__name__ for wrapper in wrappers]
    found = {f"{level}wrappers": fixed(names)}
    for name, wrapper in zip(numbered(names), wrappers, strict=True):
        found |= attribute_settings(wrapper, f"{level}{name}.")
    if level:
        found = {name: setting for name, setting in found.items() if not name.endswith(_PLUMBING)}
    # Arguments of `gymnasium.make` that the game may not keep as attributes.
    for name, value in (getattr(getattr(game, "spec", None), "kwargs", None) or {}).items():
        if is_plain(value) and not is_incidental(name, value):
            found[f"{level}env.{name}"] = fixed(value)
    # A vector environment's own attributes are its plumbing.
    if not level:
        found |= attribute_settings(game, "env.")
    add_signs_of_use(found, [sign for layer in (*layers, game) for sign in _signs_of_use(layer)])
    return found


def _signs_of_use(layer: Any) -> list[Any]:
    held = getattr(layer, "__dict__", {})
    # Random play draws from the action space.
    drawn = attribute_state(held.get("action_space"))["generators"]
    return [held.get("_has_reset"), held.get("_elapsed_steps"), drawn and str(drawn), *counts_of(layer)]
