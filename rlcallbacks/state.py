"""State as nested arrays and JSON values: taking it from objects, and giving it back."""

import copy
import enum
import random
import sys
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .formats.trackable import trackable_if_loaded

State = dict[str, Any]

_SCALARS = (type(None), bool, int, float, str, enum.Enum)
# Where keras-rl and gymnasium nest state.
_LIBRARY_PARTS = ("inner_policy", "normalizer", "obs_rms", "return_rms")
# Environments, agents, models and callbacks are saved by themselves, if at all.
_NOT_A_PART = ("step", "fit", "get_weights", "on_train_begin", "fileno")
_MAX_PART_DEPTH = 4
_LIBRARIES = (
    *("gymnasium", "ale_py", "numpy", "pygame", "rl", "keras", "tf_keras", "tensorflow"),
    *("stable_baselines3", "torch"),
)


def is_plain(value: Any) -> bool:
    """Whether a checkpoint can hold `value`."""
    if isinstance(value, np.ndarray | np.generic):
        return not value.dtype.hasobject
    if isinstance(value, list | tuple | deque | set):
        return all(map(is_plain, value))
    if isinstance(value, dict):
        return all(is_plain(key) and is_plain(item) for key, item in value.items())
    return isinstance(value, _SCALARS)


def is_ours(kind: Any) -> bool:
    return str(kind.__module__).partition(".")[0] in ("rlcallbacks", "rlagents")


def is_library(kind: Any) -> bool:
    """Whether a class or function comes from Python or from a library that we work with, and not from the user."""
    package = str(kind.__module__).partition(".")[0]

    return is_ours(kind) or package in _LIBRARIES or (package in sys.stdlib_module_names and package != "__main__")


def is_users(kind: Any) -> bool:
    """Whether a class comes from the user's own files, and not from anything installed."""
    installed = "site-packages" in (getattr(sys.modules.get(kind.__module__), "__file__", None) or "")
    return not (installed or is_library(kind))


def numbered(names: Iterable[str]) -> Iterator[str]:
    """Each name, with "#2" and so on where it has come before."""
    seen: Counter[str] = Counter()
    for name in names:
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name}#{seen[name]}"


def parts_of(owner: Any, above: tuple[Any, ...] = ()) -> dict[str, Any]:
    """The objects in which `owner` keeps state, such as running statistics. `above` are those that lead to it."""
    if len(above) == _MAX_PART_DEPTH:
        return {}
    return {
        name: value
        for name, value in getattr(owner, "__dict__", {}).items()
        if _is_part(name, value) and not any(value is other for other in (*above, owner))
    }


def _is_part(name: str, value: Any) -> bool:
    kind = type(value)
    if not hasattr(value, "__dict__") or isinstance(value, (*_SCALARS, dict, list, tuple, type)):
        return False
    if (
        name in _LIBRARY_PARTS
        or kind.__name__ in ("RunningMeanStd", "SimpleNamespace")
        or isinstance(value, NumpyState)
    ):
        return True
    # Of another library's objects we cannot know that their attributes may be set.
    return is_users(kind) and not any(hasattr(kind, sign) for sign in _NOT_A_PART)


def state_of(owner: Any, above: tuple[Any, ...] = ()) -> Any:
    """`owner.get_state()` if it exists, and otherwise its plain attributes."""
    return owner.get_state() if hasattr(owner, "get_state") else attribute_state(owner, above=above)


def restore(owner: Any, state: Any) -> None:
    """The inverse of `state_of`."""
    if hasattr(owner, "set_state"):
        owner.set_state(state)
    else:
        restore_attributes(owner, state)


def attribute_state(owner: Any, with_parts: bool = True, above: tuple[Any, ...] = ()) -> State:
    """Copies of the attributes that are arrays, plain values, random generators, or parts with state of their own."""
    state: State = {"values": {}, "generators": {}, "parts": {}}
    parts = parts_of(owner, above) if with_parts else {}
    for name, value in getattr(owner, "__dict__", {}).items():
        if isinstance(value, np.random.Generator):
            state["generators"][name] = value.bit_generator.state
        elif isinstance(value, np.random.RandomState):
            state["generators"][name] = value.get_state(legacy=False)
        elif isinstance(value, random.Random) and not isinstance(value, random.SystemRandom):
            state["generators"][name] = value.getstate()
        elif name in parts:
            state["parts"][name] = state_of(value, (*above, owner))
        elif is_plain(value):
            state["values"][name] = copy.deepcopy(value)
    return state


def restore_attributes(owner: Any, state: State) -> None:
    for name, value in state["values"].items():
        current = getattr(owner, name, None)
        if isinstance(current, dict) and isinstance(value, dict):
            # In place, so that a defaultdict or a Counter stays one.
            current.clear()
            current.update(copy.deepcopy(value))
        # A value such as None must not replace an object that this process has made since.
        elif is_plain(current):
            vars(owner)[name] = copy.deepcopy(value)
    for name, saved in state["generators"].items():
        if isinstance(getattr(owner, name, None), np.random.RandomState):
            getattr(owner, name).set_state(saved)
            continue
        if isinstance(saved, tuple):
            vars(owner).setdefault(name, random.Random()).setstate(saved)
            continue
        if getattr(owner, name, None) is None:
            vars(owner)[name] = np.random.default_rng()
        getattr(owner, name).bit_generator.state = saved
    for name, saved in state["parts"].items():
        if getattr(owner, name, None) is not None:
            restore(getattr(owner, name), saved)


def new_generator(seed: Any = None) -> np.random.Generator:
    """A generator seeded by `seed`, or else from NumPy's global one, so that `np.random.seed` fixes it."""
    return np.random.default_rng(np.random.randint(2**31) if seed is None else seed)


def global_generators() -> State:
    version, words, gauss = random.getstate()
    return {"numpy": np.random.get_state(legacy=False), "python": [version, np.array(words, np.uint32), gauss]}


def restore_global_generators(state: State) -> None:
    np.random.set_state(state["numpy"])
    version, words, gauss = state["python"]
    random.setstate((version, tuple(words.tolist()), gauss))


class NumpyState:
    """Saves and restores whatever arrays and scalars are set on it as attributes.

    >>> state = NumpyState()
    >>> state.visits = np.zeros(4)
    >>> blank = NumpyState()
    >>> blank.set_state(state.get_state())

    It can also be given to `tf.train.Checkpoint`, if TensorFlow was imported before the instance was made.
    """

    def __new__(cls, *arguments: Any, **keywords: Any) -> NumpyState:
        return object.__new__(trackable_if_loaded(cls))

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        if not (name.startswith("_") or isinstance(value, NumpyState) or is_plain(value)):
            raise TypeError(f"{name} must be an array, a scalar or a container of those, got {type(value).__name__}")
        object.__setattr__(self, name, value)

    def get_state(self) -> State:
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        children = {name: value.get_state() for name, value in public.items() if isinstance(value, NumpyState)}
        values = {name: copy.deepcopy(value) for name, value in public.items() if name not in children}
        return {"values": values, "children": children}

    def set_state(self, state: State) -> None:
        for name, value in state["values"].items():
            setattr(self, name, copy.deepcopy(value))
        for name, saved in state["children"].items():
            vars(self).setdefault(name, NumpyState()).set_state(saved)
