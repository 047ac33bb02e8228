"""Parts of an attribute, as things that a `Setting` can point at."""

import copy
import functools
import math
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from ...state import is_plain

UNSET = "(unset)"
# Larger containers are data.
_MAX_ITEMS, _MAX_BYTES, _ITEM_BYTES = 256, 2**18, 2**8
_MAX_DEPTH = 3

type Path = tuple[Any, ...]


class Item(NamedTuple):
    """What lies at `path` in nested dicts and lists."""

    whole: Any
    path: Path

    @property
    def value(self) -> Any:
        try:
            value = functools.reduce(lambda whole, key: dict(_entries(whole))[key], self.path, self.whole)
        except KeyError:
            return UNSET
        return _TooLarge() if not is_small(value) else value if is_plain(value) else UNSET

    @value.setter
    def value(self, value: Any) -> None:
        _put(self.whole, self.path, value)


class Size(NamedTuple):
    """The shape of an array or a list, or the most that a deque holds."""

    attributes: dict[str, Any]
    name: str

    @property
    def value(self) -> Any:
        value = self.attributes.get(self.name)
        if isinstance(value, deque):
            return value.maxlen
        return _Shape(value) if isinstance(value, list | np.ndarray) else None

    @value.setter
    def value(self, size: Any) -> None:
        if isinstance(size, _Shape):
            self.attributes[self.name] = size.of
        elif isinstance(self.attributes.get(self.name), deque):
            self.attributes[self.name] = deque(self.attributes[self.name], size)


class _Shape(tuple[int, ...]):
    """It brings along what has that shape, since contents cannot be moved from one shape to another."""

    of: Any

    def __new__(cls, of: Any) -> Self:
        shape = super().__new__(cls, of.shape if isinstance(of, np.ndarray) else (len(of),))
        shape.of = of
        return shape

    def __deepcopy__(self, memo: Any) -> _Shape:
        # A restore replaces an array, which may be large, but may fill a list.
        return _Shape(copy.copy(self.of) if isinstance(self.of, list) else self.of)


class _TooLarge:
    """Stands for a value that is data, and would take long to compare."""


def items_in(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """What lies in nested dicts, or in a list, with the keys that lead to it."""
    for key, item in _entries(value):
        if isinstance(item, dict) and item and len(path) < _MAX_DEPTH:
            yield from items_in(item, (*path, key))
        else:
            yield (*path, key), item


def is_small(value: Any) -> bool:
    return _bytes(value) <= _MAX_BYTES


def _entries(value: Any) -> Iterator[tuple[Any, Any]]:
    return iter(value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ())


def _bytes(value: Any) -> float:
    if isinstance(value, dict | list | tuple | set | deque):
        items = value.values() if isinstance(value, dict) else value
        return sum(map(_bytes, items)) if len(value) <= _MAX_ITEMS else math.inf
    return value.nbytes if isinstance(value, np.ndarray) else _ITEM_BYTES


def _put(whole: Any, path: Path, value: Any) -> None:
    key, has_key = path[0], path[0] in dict(_entries(whole))
    if path[1:]:
        if has_key:
            _put(whole[key], path[1:], value)
    elif value is UNSET:
        whole.pop(key, None)
    elif has_key or isinstance(whole, dict):
        whole[key] = value
