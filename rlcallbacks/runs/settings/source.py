"""What a class's own code says of its attributes."""

import functools
import inspect
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...state import is_library, is_ours, is_plain
from .bytecode import assignments

_CONSTRUCTORS = ("__init__", "__post_init__")
# Methods through which a script, and not training, changes an object.
_SETTER = re.compile(r"_*(set_|configure).*|__.*__")


class Method(NamedTuple):
    base: type
    name: str
    function: Any
    # Whether training calls it. The others build the object.
    works: bool


class Source(NamedTuple):
    """Attributes by name."""

    arguments: set[str]
    state: set[str]
    # State that is changed in place. A part among these, such as one with an `update`, still has settings of its own.
    filled: set[str]
    # Assigned by our own base classes, which declare the settings among them.
    ours: set[str]
    constants: set[str]


def parameters(function: Any) -> set[str]:
    """Without `self`."""
    code = function.__code__
    return set(code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount])


def methods_of(cls: type) -> Iterator[Method]:
    methods = [
        (base, name, inspect.unwrap(method))
        for base in cls.__mro__
        for name, method in vars(base).items()
        if inspect.isfunction(method) and inspect.isfunction(inspect.unwrap(method))
    ]
    # Private methods count only if a working method leads to them.
    working = {name for _, name, _ in methods if not (name.startswith("_") or _SETTER.fullmatch(name))}
    working |= {"__call__", "_step", "_reset"}
    while called := {
        callee
        for _, name, method in methods
        if name in working
        for callee in method.__code__.co_names
        if callee not in working and callee not in _CONSTRUCTORS
    }:
        working |= called
    return (Method(base, name, method, name in working) for base, name, method in methods)


@functools.cache
def source_of(cls: type) -> Source:
    source = Source(set(), set(), set(), set(), set())
    assigned = set()
    for base, name, method, works in methods_of(cls):
        if name in _CONSTRUCTORS:
            source.arguments.update(parameters(method))
        for attribute, by_chance, in_place, _ in assignments(method):
            if in_place:
                if works or by_chance:
                    source.filled.add(attribute)
                if by_chance and not works:
                    source.arguments.discard(attribute.lstrip("_"))
                continue
            assigned.add(attribute)
            if works or by_chance:
                source.state.add(attribute)
            if is_ours(base) and hasattr(base, "get_config"):
                source.ours.add(attribute)
            if by_chance:
                source.arguments.discard(attribute.lstrip("_"))
    for base in cls.__mro__:
        if not is_library(base):
            plain = (name for name, value in vars(base).items() if not name.startswith("__") and is_plain(value))
            source.constants.update(name for name in plain if name not in assigned)
    return source
