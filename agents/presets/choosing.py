"""From a preset's name, a game and the user's changes to checked settings. Nothing here needs TensorFlow."""

from dataclasses import fields

from gymnasium import spaces

from rlcallbacks.support import checks

from ..envs.foreign import is_picture
from ..envs.games import find_environment
from ..envs.protocols import PROTOCOLS
from .catalogue import PRESETS
from .environments import spaces_of
from .settings import ATARI_ONLY, Settings, Values, checked_wrappers

_OUTSIDE_ATARI: Values = {"clip_rewards": False, "life_loss": False, "fire_on_reset": False}


def preset_for(game: str, wrappers: object = ()) -> str:
    """The preset for a game when the user names none."""
    if find_environment(game).is_atari:
        return "broad"
    observations, actions = spaces_of(game, checked_wrappers(wrappers))
    if not is_picture(observations):
        return "control"
    return "broad" if isinstance(actions, spaces.Discrete) else "ppo"


def chosen_settings(preset: str, changes: Values, game: str | None = None) -> Settings:
    """With `game`, the defaults are those that fit it. That may import the code which `game` and `changes` name."""
    settings = PRESETS[checks.one_of("preset", preset, PRESETS)].settings
    names = [field.name for field in fields(settings)]
    for name in changes:
        if name not in names:
            hint = checks.suggestion(name, names) or f" It has {', '.join(names)}."
            raise ValueError(f"The {preset} preset has no setting {name!r}.{hint}")
    changed = settings.changed(with_protocol(changes))
    if game is None or find_environment(game).is_atari:
        return changed
    for name in (name for name in ATARI_ONLY if changes.get(name) is not None and changes[name] is not False):
        raise ValueError(f"{name} is a setting for Atari games, and {game} is not one")
    fitting = dict(_OUTSIDE_ATARI)
    if not {"network", "window_length"} <= changes.keys():
        if not is_picture(spaces_of(game, changed.wrappers)[0]):
            fitting |= {"network": "mlp", "window_length": 1}
        elif settings.network == "mlp":
            fitting |= {"network": "small", "window_length": 4}
    return settings.changed(fitting | changes)


def settings_for(preset: str, changes: Values, game: str | None = None) -> Values:
    """The preset's settings with `changes`, each checked for its name and its kind of value."""
    return chosen_settings(preset, changes, game).values()


def with_protocol(changes: Values) -> Values:
    """`changes` on top of those that their protocol implies."""
    if changes.get("protocol") is None:
        return changes
    return PROTOCOLS[checks.one_of("protocol", changes["protocol"], PROTOCOLS)].settings | changes
