"""The game behind an environment's wrappers: what it is called, how fast it runs, and whether it is seeded."""

import inspect
from typing import Any

import numpy as np

ATARI_FPS = 60


def layers_of(env: Any) -> list[Any]:
    """The wrappers from the outside in, and then the environment itself."""
    layers = [env]
    while hasattr(inner := getattr(layers[-1], "__dict__", {}).get("env"), "step"):
        layers.append(inner)
    return layers


def game_name(env: Any) -> str:
    game = layers_of(env)[-1]
    name = getattr(game, "game_name", None) or getattr(game, "_game", None)
    return str(name or getattr(getattr(game, "spec", None), "id", None) or type(game).__name__)


def action_names(env: Any) -> list[str] | None:
    game = layers_of(env)[-1]
    names = game.get_action_meanings() if hasattr(game, "get_action_meanings") else None
    # A wrapper may have changed what the actions are.
    count = getattr(getattr(env, "action_space", None), "n", None)
    return list(names) if names is not None and count in (None, len(names)) else None


def steps_per_second(env: Any) -> float:
    """How often `env.step` is called at the game's real speed."""
    layers = layers_of(env)
    game = layers[-1]
    if not hasattr(game, "ale"):
        metadata = getattr(game, "metadata", None) or {}
        return float(metadata.get("render_fps") or metadata.get("video.frames_per_second") or 30)
    skips = [vars(layer).get(name) for layer in layers for name in ("_frameskip", "frame_skip", "_skip")]
    # A range of frame skips excludes its upper end.
    return ATARI_FPS / float(np.prod([(sum(s) - 1) / 2 if isinstance(s, tuple) else s for s in skips if s]))


def is_unseeded(env: Any) -> bool:
    """Whether this is a gymnasium environment that has not made its generator yet, and takes a seed."""
    layers = layers_of(env)
    # ale-py seeds itself from the system when it is made, so there the sign is that it was never reset.
    fresh = getattr(layers[-1], "_np_random", True) is None or (
        hasattr(layers[-1], "seed_game") and any(vars(layer).get("_has_reset") is False for layer in layers)
    )
    return fresh and all({"seed", "kwargs"} & set(inspect.signature(layer.reset).parameters) for layer in layers)
