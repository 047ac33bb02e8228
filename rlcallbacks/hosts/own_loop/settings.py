"""Which of a script's arguments are settings of its run."""

import dataclasses
import re
from argparse import Namespace
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any

from ...runs.settings.setting import is_incidental
from ...runs.settings.showing import is_for_show

_TOTAL = re.compile(r"(nb_)?steps|num_updates|((n|nb|num|max|total)_)?(time_?steps|episodes|iterations)|total_\w+")
# Switches of the usual scripts, such as CleanRL's, that choose the hardware and the outputs.
_OF_ONE_LAUNCH = re.compile(
    r"(use_|no_)?(cuda|gpu|mps|wandb|track|resume|force|overwrite|accept(_changes)?)|"
    r"(wandb|hf|capture|save|upload)_\w+|(n_|num_)?(eval|checkpoint|video)_(episodes|interval|every|freq(uency)?)"
)


def lasting_settings(settings: object, nb_steps: float) -> dict[str, object]:
    """By dotted names. Paths, ports, verbosity and totals may differ between two starts, and secrets are not kept."""
    if (group := _as_mapping({} if settings is None else settings)) is None:
        raise ValueError(f"settings must be a dict, a dataclass or argparse's namespace, got {settings!r}")
    return dict(_lasting(group, nb_steps, ""))


def _lasting(group: Mapping[Any, object], nb_steps: float, prefix: str) -> Iterator[tuple[str, object]]:
    for key, value in group.items():
        name = str(key).lower()
        is_total = _TOTAL.fullmatch(name) or ("step" in name and isinstance(value, int | float) and value == nb_steps)
        if is_total or _OF_ONE_LAUNCH.fullmatch(name) or not is_for_show(name, value):
            continue
        if (inner := _as_mapping(value)) is not None:
            yield from _lasting(inner, nb_steps, f"{prefix}{key}.")
        elif name == "seed" or not is_incidental(name, value):
            yield f"{prefix}{key}", value


def _as_mapping(value: Any) -> Mapping[Any, object] | None:
    if isinstance(value, Namespace | SimpleNamespace):
        return vars(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return value if isinstance(value, Mapping) else None
