"""What to train: the command line over the config file, over the run folder's own settings, over the preset."""

import re
import secrets
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlcallbacks import checks, plugins

from ..games import find_game
from ..presets import PRESETS, settings_for
from .run_folder import RunFolder

_OPTIONS = ("preset", "steps", "out", "seed", "envs", "port", "workers", "ray")
_SECTIONS = ("set", "callbacks", "without")


@dataclass(frozen=True)
class Options:
    game: str
    preset: str
    steps: int
    seed: int
    envs: int
    settings: dict[str, Any]
    folder: RunFolder
    port: int | None
    # Arguments by callback name, for extra callbacks and for the default ones.
    callbacks: dict[str, dict[str, Any]]
    without: list[str]
    accept_changes: bool
    workers: int
    ray: str | None

    def stored(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("game", "preset", "steps", "seed", "envs", "settings")}


def resolve(
    game: str,
    config: str | None,
    changes: Sequence[str],
    callbacks: Sequence[str],
    without: Sequence[str],
    accept_changes: bool,
    **command_line: str | None,
) -> Options:
    game = find_game(game).name
    file = _read_config(config) if config else {}
    given = {name: file[name] for name in _OPTIONS if name in file}
    given |= {name: value for name, value in command_line.items() if value is not None}
    for name, low, high in (
        ("steps", 1, 10**12),
        ("seed", 0, 2**32 - 1),
        ("envs", 1, 1024),
        ("port", 0, 65535),
        ("workers", 0, 1024),
    ):
        if name in given:
            given[name] = checks.whole_number(name, _as_value(given[name]), low, high)
    if "preset" in given:
        given["preset"] = checks.one_of("preset", str(given["preset"]).lower(), PRESETS)
    if given.get("ray") and not given.get("workers"):
        raise ValueError("--ray needs --workers N")
    changed = {
        _setting_name(name): _as_value(value) for name, value in [*file.get("set", {}).items(), *map(_split, changes)]
    }

    folder = RunFolder(Path(str(given.get("out", f"runs/{game.replace('/', '_')}"))).expanduser())
    saved = folder.read_settings() if folder.has_checkpoint() else {}
    chosen = {"preset": "fast", "seed": secrets.randbelow(2**31), **saved, **given, "game": game}
    preset = PRESETS[chosen["preset"]]
    if given.get("workers") and chosen["preset"] == "ppo":
        raise ValueError(
            "--workers needs a preset with a replay memory, got ppo, which learns from its own games alone"
        )
    if saved:
        _refuse_conflicts(folder, saved, chosen, ("game", "preset", "seed"), "")
    settings = settings_for(chosen["preset"], saved.get("settings", {}) | changed)
    if saved and not accept_changes:
        before, now = saved | saved["settings"], chosen | settings
        _refuse_conflicts(folder, before, now, ("envs", *saved["settings"]), ", or add --accept-changes to go on")

    extra: dict[str, dict[str, Any]] = {plugins.full_name(name): {} for name in callbacks} | {
        plugins.full_name(name): arguments for name, arguments in file.get("callbacks", {}).items()
    }
    return Options(
        game=game,
        preset=chosen["preset"],
        steps=chosen.get("steps", preset.steps),
        seed=chosen["seed"],
        envs=chosen.get("envs", preset.envs),
        settings=settings,
        folder=folder,
        port=given.get("port"),
        callbacks=extra,
        without=[plugins.full_name(name) for name in (*file.get("without", ()), *without)],
        accept_changes=accept_changes,
        workers=given.get("workers", 0),
        ray=given.get("ray"),
    )


def _refuse_conflicts(
    folder: RunFolder, saved: dict[str, Any], wanted: dict[str, Any], names: Sequence[str], other_way: str
) -> None:
    if found := [f"{name}={saved[name]}, not {wanted[name]}" for name in names if saved[name] != wanted[name]]:
        raise ValueError(
            f"{folder.path} holds a run with {'; '.join(found)}. Use another --out to start afresh{other_way}."
        )


def _read_config(path: str) -> dict[str, Any]:
    try:
        config = tomllib.loads(Path(path).expanduser().read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{path} must be TOML in UTF-8: {error}") from None
    config = {
        checks.one_of(f"a key in {path}", key.lower(), _OPTIONS + _SECTIONS): value for key, value in config.items()
    }
    callbacks = config.get("callbacks", {})
    if not isinstance(callbacks, dict) or not all(isinstance(each, dict) for each in callbacks.values()):
        raise ValueError(f"callbacks in {path} must be tables such as [callbacks.Evaluator], got {callbacks!r}")
    for name, kind, example in (("set", dict, "a table, [set]"), ("without", list, "a list of names")):
        if not isinstance(config.get(name, kind()), kind):
            raise ValueError(f"{name} in {path} must be {example}, got {config[name]!r}")
    return config


def _split(change: str) -> tuple[str, str]:
    name, equals, value = change.partition("=")
    if not equals:
        raise ValueError(f"--set must be NAME=VALUE, got {change!r}")
    return name, value


def _setting_name(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def _as_value(text: Any) -> Any:
    """Numbers as people type them (1e6, 1_000_000, 1,000,000, 500k, 2M), true and false, or else a lower-case name."""
    if not isinstance(text, str):
        return text
    text = text.strip().lower()
    if text in ("true", "false"):
        return text == "true"
    # A comma anywhere else could be a decimal one.
    digits = text.replace(",", "") if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", text) else text
    try:
        number = float(re.sub(r"m$", "e6", re.sub(r"k$", "e3", digits)))
    except ValueError:
        return text
    return int(number) if number.is_integer() else number
