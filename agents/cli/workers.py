"""`rlagents train --workers N [--ray ADDRESS]`."""

from functools import partial
from typing import Any

from .. import presets, rollouts
from .options import Options
from .startup import start_tensorflow


def remote_games(options: Options) -> Any:
    """Each worker plays `--envs` games."""
    return rollouts.RemoteGames(
        partial(_make_agent, options.game, options.preset, options.settings),
        partial(presets.make_env, options.game, options.settings, 1),
        options.workers,
        backend="ray" if options.ray else "process",
        address=None if options.ray == "local" else options.ray,
        games_per_worker=options.envs,
    )


def _make_agent(game: str, preset: str, settings: dict[str, Any]) -> Any:
    start_tensorflow()
    # A worker's memory stays empty.
    return presets.build(game, preset, 1, None, **settings | {"limit": 1000}).agent
