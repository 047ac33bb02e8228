"""The options that `train` and `sweep` share."""

from collections.abc import Callable
from typing import Any

import click

from ..envs.protocols import PROTOCOLS
from ..presets import PRESETS

_FLAGS = (
    click.option("--preset", metavar="NAME", help=f"The recipe: {', '.join(PRESETS)}.  [default: broad for Atari]"),
    click.option("--steps", metavar="N", help="Train up to this many steps in all.  [default: 1,000,000 for broad]"),
    click.option("--minutes", metavar="M", help="Train for this long in all, or until --steps."),
    click.option("--protocol", metavar="NAME", help=f"Play Atari as in papers: {', '.join(PROTOCOLS)}."),
    click.option("--final-games", metavar="N", help="Score the final weights over this many games."),
    click.option("--envs", metavar="N", help="How many games are played side by side.  [default: the preset's]"),
    click.option("--set", "changes", metavar="NAME=VALUE", multiple=True, help="Change one of the preset's settings."),
    click.option("--init-from", metavar="DIR", help="Start with the weights of this run, also of another game."),
    click.option("--config", metavar="FILE.toml", help="Options, settings and callbacks from a file."),
    click.option("--wrapper", "wrappers", metavar="MODULE:NAME", multiple=True, help="Wrap every environment."),
    click.option(
        "--callback", "callbacks", metavar="NAME", multiple=True, help="One from `rlcallbacks list`, or MODULE:NAME."
    ),
    click.option("--without", metavar="NAME", multiple=True, help="Leave out a callback, until --callback names it."),
    click.option("--accept-changes", is_flag=True, help="Continue a run although its settings have changed."),
    click.option("--trust", is_flag=True, help="Import the code that a run folder names."),
)


def training_flags(function: Callable[..., Any]) -> Callable[..., Any]:
    for flag in reversed(_FLAGS):
        function = flag(function)
    return function
