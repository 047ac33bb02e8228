"""The game behind an environment's wrappers: its picture, its true score, its names and its state."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from ..state import attribute_state, restore, restore_attributes, state_of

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


def render(env: Any) -> Any:
    """The game's own picture, without opening a window; None if it draws none."""
    layers = layers_of(env)
    game = layers[-1]
    if hasattr(game, "ale"):
        return game.ale.getScreenRGB()
    if not hasattr(game, "render"):
        return None
    try:
        if "mode" in inspect.signature(game.render).parameters:
            return game.render(mode="rgb_array")
        if "rgb_array" not in (getattr(game, "metadata", None) or {}).get("render_modes", ()):
            return game.render() if getattr(game, "render_mode", "rgb_array") == "rgb_array" else None
        mode, game.render_mode = getattr(game, "render_mode", None), "rgb_array"
        try:
            return game.render()
        finally:
            game.render_mode = mode
    except NotImplementedError:
        return None


def is_picture(value: Any) -> bool:
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "buif" or not value.size:
        return False
    return value.ndim == 2 or (value.ndim == 3 and value.shape[2] in (1, 3, 4))


def as_rgb(picture: np.ndarray) -> np.ndarray:
    """A new (height, width, 3) uint8 array from a grey, RGB or RGBA one. Floats up to 1 are fractions."""
    if not is_picture(picture):
        raise ValueError(f"a frame must be a grey, RGB or RGBA array, got shape {np.shape(picture)}")
    picture = np.atleast_3d(picture)[..., :3]
    if picture.dtype != np.uint8:
        scale = 255.0 if picture.dtype.kind in "bf" and np.nanmax(picture) <= 1 else 1.0
        picture = np.nan_to_num(picture * scale).round().clip(0, 255).astype(np.uint8)
    return np.array(np.broadcast_to(picture, (*picture.shape[:2], 3)), order="C")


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


def env_state(env: Any) -> list[Any] | None:
    """The state of each layer, down to one that speaks for the rest. None if the game's own is unknown."""
    *wrappers, game = layers_of(env)
    if _defines_state(game):
        innermost = game.get_state()
    elif hasattr(game, "ale"):
        emulator = np.frombuffer(game.ale.cloneState(include_rng=True).serialize(), np.uint8)
        innermost = {"emulator": emulator, "attributes": attribute_state(game)}
    elif type(game).__module__.startswith(("gymnasium.envs.classic_control", "gymnasium.envs.toy_text")):
        innermost = state_of(game)
    else:
        speaker = next((depth for depth, wrapper in enumerate(wrappers) if _defines_state(wrapper)), None)
        return None if speaker is None else [_layer_state(wrapper) for wrapper in wrappers[: speaker + 1]]
    return [*map(_layer_state, wrappers), {"class": type(game).__name__, "state": innermost}]


def restore_env(env: Any, state: list[Any]) -> bool:
    """Put a game back in mid-play. False, with nothing changed, if the wrappers are not the saved ones."""
    layers = layers_of(env)[: len(state)]
    if [type(layer).__name__ for layer in layers] != [saved["class"] for saved in state]:
        return False
    # A first reset makes whatever the environment creates lazily.
    env.reset()
    for layer, saved in reversed(list(zip(layers, state, strict=True))):
        if _defines_state(layer):
            restore(layer, saved["state"])
        elif "emulator" in saved["state"]:
            from ale_py import ALEState

            layer.ale.restoreState(ALEState(saved["state"]["emulator"].tobytes()))
            restore_attributes(layer, saved["state"]["attributes"])
        else:
            restore_attributes(layer, saved["state"])
    return True


def _defines_state(layer: Any) -> bool:
    # Asked of the class, since old wrappers forward unknown attributes. Some games have an unrelated `get_state`.
    return hasattr(type(layer), "get_state") and hasattr(type(layer), "set_state")


def _layer_state(layer: Any) -> dict[str, Any]:
    return {
        "class": type(layer).__name__,
        "state": layer.get_state() if _defines_state(layer) else attribute_state(layer),
    }


def is_unseeded(env: Any) -> bool:
    """Whether this is a gymnasium environment that has not made its generator yet, and takes a seed."""
    layers = layers_of(env)
    # ale-py seeds itself from the system when it is made, so there the sign is that it was never reset.
    fresh = getattr(layers[-1], "_np_random", True) is None or (
        hasattr(layers[-1], "seed_game") and any(vars(layer).get("_has_reset") is False for layer in layers)
    )
    return fresh and all({"seed", "kwargs"} & set(inspect.signature(layer.reset).parameters) for layer in layers)
