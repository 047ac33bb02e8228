"""The settings that hide in the state of a user's class: where it starts, and the constants that lie among it.

An object may have been used before a run begins, so another value at the start is not yet an edit. It is one if the
code that gives the value has changed too, or if it comes from an argument and nothing unforeseeable can have moved it.
"""

import dis
import functools
import inspect
import math
import weakref
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ...state import is_library, is_plain
from .bytecode import Assignment, assignments
from .given_values import Code, guarded_blocks, statements, values_in
from .setting import Compared, Setting, describe, fixed, is_incidental
from .source import Method, methods_of, parameters

# What follows an attribute's name in the names of these settings.
START, CODE, FLAG = " (at the start)", " (its code)", " (its flag)"
FIRST_USE, FIRST_RESET = " (on first use)", " (on the first reset)"
# Larger containers are data.
_MAX_ITEMS, _MAX_BYTES, _ITEM_BYTES = 256, 2**18, 2**8
_MAX_DEPTH = 3
_UNSET = "(unset)"
# In a notebook the same objects begin the next run, and a test may have moved them in between.
_trained: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


@dataclass
class _Story:
    """What a class does with one attribute."""

    # The statements that build it, and those that assign it once, on first use.
    built: list[tuple[Method, Code]] = field(default_factory=list)
    first_use: list[tuple[Method, Code]] = field(default_factory=list)
    # The attribute that tells whether the first use is over.
    flag: str = ""
    by_chance: bool = False
    from_argument: bool = False
    # The working methods that replace it, once for each assignment.
    replaced_in: list[str] = field(default_factory=list)
    # The keys under which they fill it. None stands for a key that is worked out.
    keys: set[Any] = field(default_factory=set)
    # Whether what it becomes depends only on how often they are called.
    foreseeable: bool = True


class _Place(NamedTuple):
    """An attribute, or an item inside one, as something that a `Setting` can point at."""

    holder: Any
    attribute: str
    path: tuple[Any, ...] = ()

    @property
    def value(self) -> Any:
        value = vars(self.holder).get(self.attribute, _UNSET)
        try:
            value = functools.reduce(lambda whole, key: dict(_entries(whole))[key], self.path, value)
        except KeyError:
            return _UNSET
        return _TooLarge() if _size(value) > _MAX_BYTES else value if is_plain(value) else _UNSET

    @value.setter
    def value(self, value: Any) -> None:
        _put(vars(self.holder), (self.attribute, *self.path), value)


class _TooLarge:
    """Stands for a value that is data, and would take long to compare."""


def start_settings(owner: Any, prefix: str, listed: dict[str, Setting]) -> dict[str, Setting]:
    """`listed` are the plain settings of `owner`."""
    if not hasattr(owner, "__dict__"):
        return {}
    stories, held, found = _stories_of(owner.__class__), vars(owner), {}
    settings = {each.attribute: each.current() for each in listed.values()}
    used = id(owner) in _trained or any(_has_counted(story, held.get(name)) for name, story in stories.items())
    for attribute, story in stories.items():
        name, value = prefix + attribute.lstrip("_"), held.get(attribute)
        if is_incidental(attribute, value):
            continue
        if story.first_use:
            given = _values(story.first_use, settings)
            label = FIRST_RESET if any(method.name == "reset" for method, _ in story.first_use) else FIRST_USE
            found[name + label] = fixed(given[0] if len(given) == 1 else given)
            found[name + FLAG] = fixed(prefix + story.flag.lstrip("_"))._replace(compared=Compared.NEVER)
        elif story.by_chance or not story.built:
            continue
        found[name + CODE] = fixed(_values(story.built, {}))._replace(compared=Compared.NEVER)
        found |= _places(owner, attribute, name, story, steady=story.from_argument and story.foreseeable and not used)
    return found


def _places(owner: Any, attribute: str, name: str, story: _Story, steady: bool) -> dict[str, Setting]:
    """The attribute's start and its items. With `steady`, a number in it can have another start only by an edit."""
    value, found = vars(owner).get(attribute), {}
    items = [] if story.replaced_in or _size(value) > _MAX_BYTES else list(_items(value))
    # Only a key that the constructor spells out can be told from data.
    spelling = str(list(map(describe, _values(story.built, {})))) if items else ""
    spelled = {path for path, _ in items if all(isinstance(key, str) and repr(key) in spelling for key in path)}
    steady &= not any(type(item) is int and item for path, item in items if story.keys.intersection(path))
    for path, item in items:
        label = name + "".join(f"[{describe(key)!r}]" for key in path)
        if is_incidental(str(path[-1]), item):
            compared = Compared.NEVER
        elif story.keys.isdisjoint(path) and not isinstance(item, dict | list | set | deque | np.ndarray):
            compared = Compared.UNLESS_MOVED
        else:
            label, compared = label + START, Compared.START if steady and type(item) is float else Compared.HINT
        if path in spelled or None not in story.keys:
            found[label] = Setting(_Place(owner, attribute, path), "value", compared)
    if not spelled or len(spelled) < len(items):
        compared = Compared.START if steady and isinstance(value, int | float) else Compared.HINT
        found[name + START] = Setting(_Place(owner, attribute), "value", compared)
    return found


def mark_as_trained(settings: dict[str, Setting]) -> None:
    for setting in settings.values():
        if isinstance(setting.owner, _Place):
            with suppress(TypeError):
                _trained[id(setting.owner.holder)] = setting.owner.holder


def was_assigned(described: Any) -> bool:
    """Whether a checkpoint holds what was assigned on first use. It holds no socket or window, for example."""
    return described not in (None, _UNSET)


def is_evidence(name: str) -> bool:
    """Whether this only serves to find edits, and is nothing to list for people."""
    return name.endswith((START, CODE, FLAG, FIRST_USE, FIRST_RESET))


def attribute_in(name: str) -> str:
    """The name of the attribute that a setting is about, or lies in."""
    return name.partition(" (")[0].partition("[")[0]


@functools.cache
def _stories_of(cls: type) -> dict[str, _Story]:
    methods = [method for method in methods_of(cls) if not is_library(method.base)]
    stories: dict[str, _Story] = defaultdict(_Story)
    unknown = {"env", "unwrapped", "super", *(method.name for method in methods)}
    for method in methods:
        function = method.function
        if method.name.startswith(("set_", "load_", "__set")):
            continue
        helpers = {name for name in function.__code__.co_names if inspect.isfunction(function.__globals__.get(name))}
        outside = parameters(function) | unknown | helpers if method.works else parameters(function) - {"env"}
        for plain, followed in zip(assignments(function), assignments(function, outside), strict=True):
            story = stories[plain.attribute]
            story.by_chance |= plain.by_chance and not method.works
            if not method.works:
                story.from_argument |= followed.by_chance
                story.built.append((method, statements(list(dis.get_instructions(function)), plain.attribute)))
            elif plain.in_place:
                story.keys.add(plain.key)
                story.foreseeable &= not followed.by_chance and method.name != "reset"
            else:
                story.replaced_in.append(method.name)
                story.foreseeable &= not followed.by_chance and (method.name != "reset" or _moves_on(function, plain))
    for method in (method for method in methods if method.works):
        for block in guarded_blocks(list(dis.get_instructions(method.function))):
            if block.flag in stories and len(stories[block.flag].replaced_in) == 1:
                for attribute in block.attributes() & stories.keys():
                    stories[attribute].first_use.append((method, statements(block.code, attribute)))
                    stories[attribute].flag = block.flag
    return dict(stories)


def _moves_on(function: Any, assignment: Assignment) -> bool:
    """Whether the attribute's new value comes from its old one."""
    followed = assignments(function, {assignment.attribute})
    return all(each.by_chance for each in followed if each.attribute == assignment.attribute)


def _has_counted(story: _Story, value: Any) -> bool:
    """Whether this is a counter of steps that shows the object to have been used."""
    counts_steps = story.replaced_in and not {"reset", "observation"} & set(story.replaced_in)
    from_zero = not story.from_argument and story.built and not any(map(describe, _values(story.built, {})))
    return bool(counts_steps and from_zero and isinstance(value, int | float) and value)


def _values(pieces: list[tuple[Method, Code]], attributes: dict[str, Any]) -> list[Any]:
    return [value for method, code in pieces for value in values_in(code, method.function, attributes)]


def _items(value: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """What lies in nested dicts and lists, with the keys that lead to it."""
    for key, item in _entries(value):
        if isinstance(item, dict) and item and len(path) < _MAX_DEPTH:
            yield from _items(item, (*path, key))
        else:
            yield (*path, key), item


def _entries(value: Any) -> Iterator[tuple[Any, Any]]:
    return iter(value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ())


def _size(value: Any) -> float:
    """In bytes, roughly."""
    if isinstance(value, dict | list | tuple | set | deque):
        items = value.values() if isinstance(value, dict) else value
        return sum(map(_size, items)) if len(value) <= _MAX_ITEMS else math.inf
    return value.nbytes if isinstance(value, np.ndarray) else _ITEM_BYTES


def _put(whole: Any, path: tuple[Any, ...], value: Any) -> None:
    key, *rest = path
    has_key = key in dict(_entries(whole))
    if rest:
        if has_key:
            _put(whole[key], tuple(rest), value)
    elif value is _UNSET:
        whole.pop(key, None)
    elif has_key or isinstance(whole, dict):
        whole[key] = value
