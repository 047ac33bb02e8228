"""A setting: where it lives, how strictly it is compared, and its value as JSON."""

import copy
import enum
import functools
import hashlib
import inspect
import math
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from ...state import is_library, is_plain
from .bytecode import instructions

# Longer sequences are described by a digest.
_MAX_ITEMS = 64
_MAX_DEPTH = 6


class Compared(enum.Enum):
    ALWAYS = enum.auto()
    # An attribute of a foreign object, which is state if training turns out to change it.
    UNLESS_MOVED = enum.auto()
    # Where state starts. Another start is an edit if the code that gives it has changed. For the last two it also is
    # if, before training, the object has been used as it was the first time, or if it has never been used.
    BY_CODE = enum.auto()
    IF_USED_ALIKE = enum.auto()
    IF_UNUSED = enum.auto()
    # A path, a port and the like. The script's value holds, and a new one is no reason to refuse.
    NEVER = enum.auto()


class Setting(NamedTuple):
    owner: Any
    attribute: str
    compared: Compared = Compared.ALWAYS

    def current(self) -> Any:
        value: Any = getattr(self.owner, self.attribute, None)
        return value.numpy() if hasattr(value, "numpy") else value

    def value(self) -> Any:
        return describe(self.current())


class Kept:
    """The script's values of some settings, to be put back where a restore has replaced them."""

    def __init__(self, settings: Iterable[Setting]) -> None:
        self._values = [(each, copy.deepcopy(each.current())) for each in settings if is_plain(each.current())]

    def put_back(self) -> None:
        for setting, value in self._values:
            if setting.value() != describe(value):
                setattr(setting.owner, setting.attribute, value)


def fixed(value: Any) -> Setting:
    """A setting that no checkpoint restores, so that it needs no place of its own."""
    return Setting(SimpleNamespace(value=value), "value")


def settings_of(owner: Any, names: Iterable[str], prefix: str = "") -> dict[str, Setting]:
    return {prefix + name: Setting(owner, name) for name in names if hasattr(owner, name)}


def describe(value: Any, depth: int = 0) -> Any:
    """A JSON value that is the same in every process. Objects that tell nothing of themselves go by their class."""
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        if value.size > _MAX_ITEMS or value.dtype.kind not in "biufU":
            return _digest(value.size, value.tobytes())
        value = float(str(value)) if value.dtype == np.float32 and not value.ndim else value.tolist()
    if isinstance(value, bool | int | float | str | None):
        # NaN would differ from itself.
        return "nan" if isinstance(value, float) and math.isnan(value) else value
    if isinstance(value, os.PathLike):
        return str(value)
    if depth > _MAX_DEPTH:
        return type(value).__name__
    inner = functools.partial(describe, depth=depth + 1)
    if isinstance(value, list | tuple | deque | set | frozenset | dict):
        items = [inner(item) for item in (value.items() if isinstance(value, dict) else value)]
        if isinstance(value, set | frozenset | dict):
            items.sort(key=repr)
        return items if len(repr(items)) <= 10 * _MAX_ITEMS else _digest(len(items), repr(items).encode())
    if isinstance(value, functools.partial):
        return f"{inner(value.func)} with {inner([*value.args, *value.keywords.items()])}"
    if inspect.isfunction(value):
        return f"{value.__name__}({', '.join(map(str, _ingredients(value)))})"
    if callable(value) and hasattr(value, "get_config") and not isinstance(value, type):
        with suppress(NotImplementedError):
            arguments = ", ".join(f"{name}={inner(each)}" for name, each in value.get_config().items())
            return f"{type(value).__name__}({arguments})"
    return getattr(value, "__name__", type(value).__name__) if callable(value) else type(value).__name__


def is_incidental(name: str, value: Any) -> bool:
    """Whether this says where output goes, how much is shown, or which launch this is, and not what is learned."""
    words = set(re.findall(r"[a-z]+", name.lower()))
    if words & _SHAPING_WORDS and _is_number(value) and not words & _SHOWING_WORDS:
        return False
    is_path = isinstance(value, os.PathLike) or (isinstance(value, str) and ("/" in value or "\\" in value))
    # A reading of the clock, in seconds since 1970.
    is_time = isinstance(value, float) and 1.5e9 < value < 5e9 and not value.is_integer()
    return is_path or is_time or bool(words & _INCIDENTAL_WORDS) or name.strip("_").lower() in _TOTALS


_SHOWING_WORDS = {
    "verbose",
    "verbosity",
    "debug",
    "quiet",
    "silent",
    "print",
    "logging",
    "render",
    "visualize",
    "display",
}
_INCIDENTAL_WORDS = {
    *("path", "filepath", "file", "filename", "dir", "logdir", "directory", "folder", "port", "host", "address", "url"),
    *_SHOWING_WORDS,
    *("seed", "pid", "uuid", "name", "timestamp", "started", "token", "password", "secret", "device"),
}
# In the name of a number these outweigh a word for a place or a launch, as in `name_weight` or `file_penalty`.
_SHAPING_WORDS = {"weight", "penalty", "bonus", "reward", "coef", "coefficient", "cost", "decay", "gamma", "epsilon"}
_TOTALS = ("total", "total_steps", "total_timesteps", "log", "log_interval", "log_every", "id", "run_id", "start_time")


def _digest(count: int, contents: bytes) -> str:
    return f"{count} values with the digest {hashlib.sha256(contents).hexdigest()[:8]}"


def _ingredients(function: Any) -> Iterator[Any]:
    """The numbers that a function was given, and in the user's own code also the numbers and names that it holds."""
    given = [*inspect.getclosurevars(function).nonlocals.items(), *enumerate(function.__defaults__ or ())]
    yield from (value for name, value in given if _is_number(value) and not is_incidental(str(name), value))
    if is_library(function):
        return
    for instruction in instructions(function.__code__):
        if instruction.opname in ("LOAD_CONST", "LOAD_SMALL_INT") and _is_number(instruction.argval):
            yield instruction.argval
        elif instruction.opname in ("LOAD_GLOBAL", "LOAD_ATTR"):
            value = function.__globals__.get(name := instruction.argval)
            yield value if _is_number(value) and not is_incidental(name, value) else name


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number)
