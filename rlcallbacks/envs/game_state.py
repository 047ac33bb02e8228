"""Saving a game in mid-play, with its wrappers, and putting it back."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import gymnasium

from ..state import State, attribute_state, is_users, numbered, restore_attributes
from .emulator import ForeignStateError, emulator_state, restore_emulator
from .game import layers_of

# Their attributes are their whole state.
_PLAIN_GAMES = ("gymnasium.envs.classic_control", "gymnasium.envs.toy_text")
_MAX_BYTES, _MAX_ITEMS = 2**20, 10_000


def is_whole(state: State | None) -> bool:
    """Whether the game can go on from this state. If not, the state holds only the wrappers'."""
    return state is not None and state.get("whole", True)


def without_game(state: State | None) -> State | None:
    return state and state | {"whole": False}


def env_state(env: Any) -> State:
    """The state of each layer, down to one that speaks for the rest, and of the action space's generator."""
    *wrappers, game = layers_of(env)
    whole = True
    if _defines_state(game) or type(game).__module__.startswith(_PLAIN_GAMES):
        layers = [*map(_layer_state, wrappers), _layer_state(game)]
    elif hasattr(game, "ale"):
        innermost = {"emulator": emulator_state(game.ale), "attributes": attribute_state(game)}
        layers = [*map(_layer_state, wrappers), {"class": type(game).__name__, "state": innermost}]
    else:
        speaker = next((depth for depth, wrapper in enumerate(wrappers) if _defines_state(wrapper)), None)
        whole = speaker is not None
        layers = wrapper_states(env) if speaker is None else list(map(_layer_state, wrappers[: speaker + 1]))
    sampler = attribute_state(getattr(env, "action_space", None))["generators"]
    return {"layers": layers, "sampler": sampler, "whole": whole}


def restore_env(env: Any, state: State) -> bool:
    """Put a game back in mid-play. Where that cannot be done, its wrappers still get their state, and this is False."""
    layers, saved = layers_of(env), state["layers"]
    whole = is_whole(state) and _classes(layers[: len(saved)]) == [each["class"] for each in saved]
    if whole or (saved and _outlasting(env)):
        # A first reset makes whatever the environment creates lazily.
        env.reset()
    if whole:
        try:
            for layer, each in reversed(list(zip(layers, saved, strict=False))):
                _restore_layer(layer, each["state"])
        except ForeignStateError:
            whole = False
    if not whole:
        restore_wrappers(env, saved)
    restore_attributes(getattr(env, "action_space", None), {"values": {}, "generators": state["sampler"], "parts": {}})
    return whole


def wrapper_states(env: Any) -> list[State]:
    """What outlasts an episode that is cut."""
    game = layers_of(env)[-1]
    return [_own_game_state(game) if layer is game else _layer_state(layer) for layer in _outlasting(env)]


def restore_wrappers(env: Any, saved: Sequence[State]) -> None:
    """By class, since the script may have added or dropped some."""
    wrappers = _outlasting(env)
    by_name = dict(zip(numbered(each["class"] for each in saved), saved, strict=True))
    for name, wrapper in zip(numbered(_classes(wrappers)), wrappers, strict=True):
        if name in by_name:
            _restore_layer(wrapper, by_name[name]["state"])


def _outlasting(env: Any) -> list[Any]:
    """The wrappers, and a game of the user's own, which may keep a curriculum."""
    *wrappers, game = layers_of(env)
    is_own = isinstance(game, gymnasium.Env) and is_users(type(game)) and not hasattr(game, "ale")
    return [*wrappers, game] if is_own else wrappers


def _own_game_state(game: Any) -> State:
    """Without large arrays, which are its data."""
    small = {name: it for name, it in vars(game).items() if getattr(it, "nbytes", 0) <= _MAX_BYTES}
    small = {name: it for name, it in small.items() if not isinstance(it, list | dict) or len(it) <= _MAX_ITEMS}
    return {"class": type(game).__name__, "state": attribute_state(SimpleNamespace(**small))}


def _classes(layers: Sequence[Any]) -> list[str]:
    return [type(layer).__name__ for layer in layers]


def _defines_state(layer: Any) -> bool:
    # Asked of the class, since old wrappers forward unknown attributes. Some games have an unrelated `get_state`.
    return hasattr(type(layer), "get_state") and hasattr(type(layer), "set_state")


def _layer_state(layer: Any) -> State:
    return {
        "class": type(layer).__name__,
        "state": layer.get_state() if _defines_state(layer) else attribute_state(layer),
    }


def _restore_layer(layer: Any, state: Any) -> None:
    # The script may have gained or lost its `get_state` since the save.
    by_attributes = isinstance(state, dict) and state.keys() == {"values", "generators", "parts"}
    if by_attributes:
        restore_attributes(layer, state)
    elif _defines_state(layer):
        layer.set_state(state)
    elif isinstance(state, dict) and "emulator" in state:
        restore_emulator(layer.ale, state["emulator"])
        restore_attributes(layer, state["attributes"])
