"""What a report needs of one run: its score, how that was come by, its settings and its curve."""

import enum
import json
import math
import os
import re
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from rlcallbacks.runs.logs import OWN_PROTOCOL, Line
from rlcallbacks.runs.reading import StoredRun
from rlcallbacks.support import user_code

from . import baselines

# The Evaluator's default, which is as long as an Atari game may last anyway.
_WHOLE_GAME = 27_000
_MAX_TRAINING_GAMES = 100
_DIGEST = " values with the digest "
_OF_AN_EMULATOR = re.compile(r"(vector\.)?env\.(noop_max|frameskip|game|repeat_action_probability)")


class Basis(enum.IntEnum):
    """What a score rests on, best first. Runs are pooled only with those that have the same."""

    FINAL_WEIGHTS = enum.auto()
    EARLIER_WEIGHTS = enum.auto()
    TRAINING_GAMES = enum.auto()
    UNFINISHED = enum.auto()
    UNFINISHED_TRAINING_GAMES = enum.auto()


class Games(NamedTuple):
    """The training games, as columns."""

    steps: np.ndarray
    seconds: np.ndarray
    scores: np.ndarray


@dataclass(frozen=True, kw_only=True, eq=False)
class Result:
    path: Path
    run_id: str | None
    game: str
    # Such as "mode 1", or empty for the usual game.
    variant: str
    # The game's name among the published scores, if those apply to this score.
    atari: str | None
    seed: int | None
    # The settings that the user chose by name, and all the others. Each value is JSON text.
    chosen: dict[str, str]
    recorded: dict[str, str]
    training: Games
    # The step of the weights that were scored.
    step: int
    score: float
    basis: Basis
    protocol: str
    fire: bool

    @property
    def key(self) -> str:
        """The same for every spelling of the game."""
        return self.atari or self.title

    @property
    def title(self) -> str:
        return f"{self.game} ({self.variant})" if self.variant else self.game


def results_of(run: StoredRun) -> list[Result]:
    """One for each protocol under which the run's last evaluated weights played, and none if it has no score at all."""
    settings, finished = run.settings, run.state == "finished"
    if run.problems and settings["game"] is None:
        return []
    games = [line for line in run.episodes if line["step"] <= run.step and _score(line) is not None]
    lines = [line for line in run.evaluations if line["step"] <= run.step and _score(line) is not None]
    if lines:
        lines = [line for line in lines if line["step"] == lines[-1]["step"]]
        basis = Basis.FINAL_WEIGHTS if lines[0]["step"] == run.step else Basis.EARLIER_WEIGHTS
        basis = basis if finished else Basis.UNFINISHED
    elif games:
        last = [line for line in games[-_MAX_TRAINING_GAMES:] if line["step"] > 0.9 * run.step] or games[-1:]
        name = "score" if "score" in last[-1] else "return"
        lines = [{"step": run.step, name: fmean(_score(line) or 0 for line in last)}]
        basis = Basis.TRAINING_GAMES if finished else Basis.UNFINISHED_TRAINING_GAMES
    else:
        return []
    chosen, recorded = _settings(run)
    columns = [(line["step"], line.get("seconds"), _score(line)) for line in games]
    training = Games(*np.array(columns, float).reshape(-1, 3).T)
    return [
        Result(
            path=run.path,
            run_id=run.id,
            game=str(settings["game"] or "(unknown game)"),
            variant=_variant(settings, line),
            atari=_atari_name(settings, line),
            seed=settings["seed"],
            chosen=chosen,
            recorded=recorded,
            training=training,
            step=line["step"],
            score=_score(line) or 0.0,
            basis=basis,
            protocol=_protocol(settings, line, basis),
            fire=_had_help(settings, line),
        )
        for line in lines
    ]


def shown_path(path: Path) -> str:
    """Relative where that is short, so that a shared report does not give away the user's home folder."""
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(Path(*path.parts[-3:]))


def _score(line: Line) -> float | None:
    value = line.get("score", line.get("return"))
    return float(value) if isinstance(value, int | float) and math.isfinite(value) else None


def _settings(run: StoredRun) -> tuple[dict[str, str], dict[str, str]]:
    settings = run.settings
    chosen = {name: settings.get(name) for name in ("preset", "steps", "minutes", "envs", "init_from")}
    chosen |= {"host": settings["host"] or "rlagents", **settings.get("settings", {})}
    recorded = dict(settings.get("all_settings") or {})
    if chosen["preset"]:
        recorded = _beyond_the_preset(recorded, chosen.get("network"))
    else:
        # A subclass with a loss of its own may have no setting of its own.
        chosen = {"agent": run.agent_class} | chosen
    # A script may have changed a preset's agent after building it.
    chosen |= {name: recorded.pop(name) for name in list(recorded) if name in chosen}
    callbacks = settings.get("all_callbacks") or {}
    evaluator = callbacks.get("Evaluator") or callbacks.get("RemoteEvaluator", {})
    chosen |= {name: evaluator.get(name) for name in ("stop_at", "patience")}
    chosen["workers"] = "RemoteGames" in callbacks or None
    chosen["callback"] = _own_callbacks(settings) or None
    chosen["earlier"] = [_before(change) for change in run.changes] or None
    recorded.pop("seed", None)
    # Runs of 0.1.0 do not list these.
    recorded = {
        name: it for name, it in recorded.items() if it or name not in ("histogram", "compress_rewards", "action_gap")
    }
    # A large array in a wrapper is a buffer of frames, which differs from run to run.
    recorded = {name: it for name, it in recorded.items() if not (name[:1].isupper() and _DIGEST in str(it))}
    return _as_text(chosen), _as_text(recorded)


def _beyond_the_preset(recorded: dict[str, Any], network: object) -> dict[str, Any]:
    """Layers and wrappers differ from game to game. They matter only as a sign that the user's code was edited."""
    kept = {name: it for name, it in recorded.items() if name != "wrappers" and not name.startswith("model.")}
    if user_code.is_reference(network):
        kept |= {f"own_{name}": it for name, it in recorded.items() if name.startswith("model.")}
    return kept | {"env.wrappers": recorded.get("wrappers")}


def _own_callbacks(settings: dict[str, Any]) -> list[str]:
    """With their arguments. Nothing tells whether they only watch."""
    return [
        name + (f"({', '.join(f'{key}={it}' for key, it in sorted(arguments.items()))})" if arguments else "")
        for name, arguments in sorted((settings.get("callbacks") or {}).items())
        if user_code.is_reference(name) and name not in settings.get("without", ())
    ]


def _before(change: Line) -> str:
    return f"{' and '.join(f'{name} {it}' for name, it in change['was'].items())} until step {change['step']}"


def _as_text(settings: dict[str, Any]) -> dict[str, str]:
    # 1600 and 1600.0 are one value.
    whole = {name: int(it) if isinstance(it, float) and it.is_integer() else it for name, it in settings.items()}
    return {name: json.dumps(value, ensure_ascii=False) for name, value in whole.items() if value is not None}


def _atari_name(settings: dict[str, Any], line: Line) -> str | None:
    recorded = settings.get("all_settings") or {}
    # A user's own environment may well be called Pong.
    is_imitation = "wrappers" in recorded and not any(map(_OF_AN_EMULATOR.fullmatch, recorded))
    if is_imitation or _variant(settings, line) or "score" not in line:
        return None
    return baselines.atari_name(str(settings["game"]))


def _variant(settings: dict[str, Any], line: Line) -> str:
    recorded = {name.removeprefix("env."): it for name, it in (settings.get("all_settings") or {}).items()}
    named = dict(re.findall(r"(mode|difficulty) ([1-9]\d*)", _named(line) or ""))
    found = settings.get("settings", {}) | recorded | named
    return ", ".join(f"{name} {found[name]}" for name in ("mode", "difficulty") if found.get(name))


def _named(line: Line) -> str | None:
    return None if line.get("protocol") in (None, OWN_PROTOCOL) else str(line["protocol"])


def _protocol(settings: dict[str, Any], line: Line, basis: Basis) -> str:
    """Words for how the games were played. Scores are pooled and compared only where these are equal."""
    parts = [_named(line) or "own setup"]
    if basis in (Basis.TRAINING_GAMES, Basis.UNFINISHED_TRAINING_GAMES):
        parts = ["last training games"]
    if not _named(line) and _is_sticky(settings):
        parts.append("sticky actions")
    if line.get("max_steps") not in (None, _WHOLE_GAME):
        parts.append(f"cut at {line['max_steps']} steps")
    if "score" not in line:
        parts.append("returns in place of scores")
    return ", ".join(parts)


def _had_help(settings: dict[str, Any], line: Line) -> bool:
    """Where the line does not say whether FIRE was pressed for the agent, a preset's settings do."""
    return bool(settings.get("settings", {}).get("fire_on_reset") if line.get("fire") is None else line["fire"])


def _is_sticky(settings: dict[str, Any]) -> bool:
    recorded, game = settings.get("all_settings") or {}, str(settings["game"])
    by_id = baselines.atari_name(game) and game.endswith(("-v0", "-v5"))
    return bool(recorded.get("env.sticky", recorded.get("env.repeat_action_probability", by_id)))
