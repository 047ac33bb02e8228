"""Named recipes: their settings, and the environments, agent and schedule that they stand for.

Importing this loads no TensorFlow, so the command can refuse a bad setting at once.
"""

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from rlcallbacks.runs.saving import Blueprint

from ..envs.games import find_environment
from .catalogue import PRESETS, Preset
from .choosing import chosen_settings, preset_for, settings_for
from .environments import make_env
from .settings import ATARI_ONLY, TEST_EPSILON, DQNSettings, PPOSettings, Settings, Values
from .trust import trusted_settings

if TYPE_CHECKING:
    from rlcallbacks import Callback

    from ..agents.network_agent import NetworkAgent

__all__ = [
    "PRESETS",
    "TEST_EPSILON",
    "DQNSettings",
    "PPOSettings",
    "Preset",
    "Recipe",
    "Settings",
    "Values",
    "build",
    "chosen_settings",
    "make_env",
    "preset_for",
    "rebuild",
    "settings_for",
    "trusted_settings",
]

_EVALUATION_GAMES = 3
# Of the steps. With so few games at a time a step costs more than in training, and this keeps to a tenth of the time.
_EVALUATION_SHARE = 0.06

# The names that these settings have in a preset, by where they end up.
_LABELS = {
    **{f"env.{name}": name for name in ATARI_ONLY},
    **{f"memory.{name}": name for name in ("limit", "window_length", "alpha", "beta")},
    "optimizer.epsilon": "adam_epsilon",
    "EpsilonAnnealer.start": "eps_start",
    "EpsilonAnnealer.end": "eps_end",
    "EpsilonAnnealer.nb_steps": "eps_steps",
}


class Recipe(NamedTuple):
    agent: NetworkAgent
    env: Any
    # Callbacks that are part of the learning, such as the epsilon schedule.
    callbacks: list[Callback]
    settings: Values


def build(
    game: str, preset: str | None = None, num_envs: int | None = None, seed: int | None = None, **changes: Any
) -> Recipe:
    """What `rlagents train` trains. A `seed` also seeds the global generators, from which Keras initialises.

    >>> agent, env, callbacks, _ = build("Pong", "broad", gamma=0.98)
    >>> agent.fit(env, nb_steps=300_000, callbacks=callbacks)

    `game` is an Atari game or any gymnasium id. Without `preset`, it gets the one that fits: `broad` for Atari.
    """
    game = find_environment(game).name
    preset = preset or preset_for(game, changes.get("wrappers", ()))
    chosen = chosen_settings(preset, changes, game)
    settings = chosen.values()
    num_envs = num_envs or PRESETS[preset].envs
    env = make_env(game, settings, num_envs, seed)
    one = env.envs[0] if num_envs > 1 else env
    chosen.check_actions(game, one.action_space)

    import keras

    if seed is not None:
        keras.utils.set_random_seed(seed)
    agent, callbacks = chosen.make_agent(one.observation_space, one.action_space, seed)
    options = {"game": game, "preset": preset, "seed": seed, "envs": num_envs, "settings": settings}
    evaluation = {
        # Each evaluation seeds its games itself.
        "env": partial(make_env, game, settings, _EVALUATION_GAMES),
        "interval": PRESETS[preset].evaluation_interval,
        "nb_episodes": _EVALUATION_GAMES,
        "max_share": _EVALUATION_SHARE,
    }
    agent.blueprint = Blueprint(options, _LABELS, env, evaluation)
    return Recipe(agent, env, callbacks, settings)


def rebuild(saved: Values, trust: bool = False, seed: int | None = None, num_envs: int = 1, **changes: Any) -> Recipe:
    """An untrained agent and its environment from a run folder's `settings.json`, with `changes` to its settings.

    The user's own network, wrappers or environment are imported only with `trust`, or if `changes` names them again.
    """
    settings = trusted_settings(saved, trust, **changes)
    return build(saved["game"], saved["preset"], num_envs, seed, **settings)
