"""What a checkpoint holds: gathering it from an agent and a run, checking that it fits, and putting it back."""

import copy
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import optree

from .host.driver import Driver
from .host.run import Run
from .host.settings import Setting, settings_of
from .state import State, global_generators, restore_global_generators
from .storage.checkpoints import CheckpointError


def named(callbacks: Iterable[Any]) -> dict[str, Any]:
    """Callbacks by class name, numbered from the second of a kind, so that their order may change."""
    seen: Counter[str] = Counter()
    names = {}
    for callback in callbacks:
        kind = getattr(callback, "checkpoint_name", type(callback).__name__)
        seen[kind] += 1
        names[kind if seen[kind] == 1 else f"{kind}#{seen[kind]}"] = callback
    return names


def all_settings(driver: Driver, run: Run | None) -> dict[str, Setting]:
    settings = driver.settings()
    for name, callback in named(run.callbacks if run else []).items():
        settings |= settings_of(callback, getattr(callback, "hyperparameters", ()), f"{name}.")
    return settings


def values_of(settings: dict[str, Setting]) -> State:
    return {name: setting.value() for name, setting in settings.items()}


def take(driver: Driver, run: Run | None, header: State) -> State:
    """Copies of everything, so that training can go on while they are written."""
    agent = driver.get_state()
    for leaf in optree.tree_leaves([agent.get("weights"), agent.get("networks")]):
        if isinstance(leaf, np.ndarray) and leaf.dtype.kind == "f" and not np.isfinite(leaf).all():
            raise FloatingPointError(
                f"The weights hold NaN or infinity at step {header['step']:,}, so they were not saved. "
                "The last good checkpoint is untouched."
            )
    callbacks = named(run.callbacks if run else [])
    return header | {
        "agent_class": type(driver.agent).__name__,
        "host": driver.host,
        "weight_shapes": driver.weight_shapes(),
        "settings": values_of(all_settings(driver, run)),
        "agent": agent,
        "memory": driver.get_memory_state(),
        "episodes": run.get_state() if run else None,
        "callbacks": {
            name: copy.deepcopy(callback.get_state())
            for name, callback in callbacks.items()
            if hasattr(callback, "get_state")
        },
        "generators": global_generators(),
    }


def check_identity(saved: State, driver: Driver, run: Run | None, where: str) -> None:
    """Refuse a checkpoint of another agent, model or game."""
    differences = [("agent", saved["agent_class"], type(driver.agent).__name__)]
    differences.append(("host", saved["host"], driver.host))
    if run and saved["game"]:
        differences.append(("game", saved["game"], run.envs.game_name()))
    differences.append(
        ("model", f"weights of shapes {saved['weight_shapes']}", f"weights of shapes {driver.weight_shapes()}")
    )
    for what, theirs, ours in differences:
        if theirs != ours:
            raise CheckpointError(
                f"{where} holds a checkpoint of another {what}: {theirs}, not {ours}. "
                "To start afresh, use another folder."
            )


def changed_settings(saved: State, settings: dict[str, Setting]) -> dict[str, tuple[Any, Any]]:
    """Saved and present value by name. One that training moves, like epsilon, may be at its start or as saved."""
    start = saved["settings"] | saved["start_settings"]
    return {
        name: (start[name], value)
        for name, value in values_of(settings).items()
        if name in saved["settings"] and value not in (start[name], saved["settings"][name])
    }


def restore_agent(saved: State, driver: Driver, keep: Iterable[Setting] = ()) -> None:
    """Settings in `keep` stay as they are now."""
    kept = [(setting, setting.current()) for setting in keep]
    driver.set_state(saved["agent"])
    for setting, value in kept:
        setattr(setting.owner, setting.attribute, value)
    if saved.get("memory") is not None:
        driver.set_memory_state(saved["memory"])
    driver.agent.step = saved["step"]


def restore_surroundings(saved: State, run: Run) -> None:
    """The callbacks and the global generators."""
    for name, callback in named(run.callbacks).items():
        if name in saved["callbacks"] and hasattr(callback, "set_state"):
            callback.set_state(copy.deepcopy(saved["callbacks"][name]))
    restore_global_generators(saved["generators"])
