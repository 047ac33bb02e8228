"""Telling an object's settings from its state. Our own classes declare their settings; others' are worked out.

An attribute of a foreign object is a setting if the constructor takes an argument of its name. Otherwise it is state if
the object's working methods assign or fill it, or if its constructor takes it from chance or the clock. The rest are
settings unless training turns out to change them: a checkpoint holds their values at the start and at the save.
starts.py finds the settings that hide in state.
"""

import functools
import inspect
import os
import re
from collections import deque
from typing import Any

import numpy as np

from ...state import is_ours, is_plain, parts_of
from .setting import Compared, Setting, fixed, is_incidental
from .source import source_of
from .starts import start_settings

# What the loop and gymnasium keep on the objects that they are given.
_BOOKKEEPING = re.compile(
    r"step|training|stop_training|compiled|metadata|"
    r"_saved_kwargs|_ezpickle_\w+|_constructor_call|_left_by_training"
)


def attribute_settings(owner: Any, prefix: str = "", above: tuple[Any, ...] = ()) -> dict[str, Setting]:
    """The settings of `owner` and of the objects that are saved with it. `above` are those that lead to it."""
    found = own_settings(owner, prefix)
    for attribute, part in parts_of(owner, above).items():
        if attribute not in source_of(owner.__class__).state:
            found |= attribute_settings(part, f"{prefix}{attribute.lstrip('_')}.", (*above, owner))
    return found


def own_settings(owner: Any, prefix: str = "", scalars_only: bool = False) -> dict[str, Setting]:
    """Named without leading underscores."""
    found = {}
    if is_ours(type(owner)) and hasattr(owner, "get_config"):
        for name, value in owner.get_config().items():
            found[prefix + name] = Setting(owner, name) if hasattr(owner, name) else fixed(value)
        return found
    source = source_of(owner.__class__)
    not_settings = source.state | source.filled | source.ours
    for attribute in (*source.constants, *getattr(owner, "__dict__", ())):
        value, name = getattr(owner, attribute, None), attribute.lstrip("_")
        is_argument = name in source.arguments
        if _BOOKKEEPING.fullmatch(attribute) or (attribute in not_settings and not is_argument):
            continue
        if _is_scalar(value) or (not scalars_only and _can_be_setting(value, is_argument)):
            usual = Compared.ALWAYS if is_argument else Compared.UNLESS_MOVED
            found[prefix + name] = Setting(owner, attribute, Compared.NEVER if is_incidental(name, value) else usual)
    return found | start_settings(owner, prefix, found)


def added_attributes(owner: Any) -> dict[str, Any]:
    """What a user's subclass holds beyond the class of ours that it extends."""
    ours = source_of(owner.__class__).ours
    return {name: value for name, value in vars(owner).items() if not (name in ours or _BOOKKEEPING.fullmatch(name))}


def _is_scalar(value: Any) -> bool:
    return isinstance(value, bool | int | float | str | np.generic | os.PathLike | None)


def _can_be_setting(value: Any, is_argument: bool) -> bool:
    if inspect.isfunction(value) or isinstance(value, functools.partial | np.ufunc):
        return is_argument
    # An empty container is there to be filled.
    return is_plain(value) and (is_argument or not isinstance(value, list | dict | set | deque) or bool(value))
