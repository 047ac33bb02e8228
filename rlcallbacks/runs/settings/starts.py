"""The settings that hide in a user's state: where it starts, its size, and the constants that lie among it.

An object may have been used before a run begins, so another start is not yet an edit. Each start therefore comes with
evidence, which edits.py weighs: the values in the code that gives it, and the signs that its object has been used.
"""

import weakref
from collections import deque
from contextlib import suppress
from typing import Any, ClassVar

import numpy as np

from .places import Item, Path, Size, is_small, items_in
from .setting import Compared, Setting, describe, fixed, is_incidental
from .stories import Story, stories_of, values_of

# What follows an attribute's name in the names of these settings.
START, SHAPE = " (at the start)", " (its shape)"
FIRST_USE, FIRST_RESET = " (on first use)", " (on the first reset)"
CODE, FLAG, USE = " (its code)", " (its flag)", " (its use)"
# A number with more digits was worked out or drawn, and not typed.
_MAX_TYPED = 10


class _Use:
    """The signs that an object has been used."""

    # In a notebook the same objects begin the next run, and a test may have moved them in between.
    trained: ClassVar[weakref.WeakValueDictionary[int, Any]] = weakref.WeakValueDictionary()

    def __init__(self, owner: Any) -> None:
        self.owner = owner
        # Those of the environment that the object is a part of.
        self.around: list[Any] = []

    @property
    def value(self) -> list[Any]:
        return [sign for sign in (id(self.owner) in self.trained, *counts_of(self.owner), *self.around) if sign]


def start_settings(owner: Any, prefix: str, listed: dict[str, Setting]) -> dict[str, Setting]:
    """`listed` are the plain settings of `owner`."""
    if not hasattr(owner, "__dict__"):
        return {}
    held, found, use = vars(owner), {}, Setting(_Use(owner), "value", Compared.NEVER)
    settings = {each.attribute: each.current() for each in listed.values()}
    for attribute, story in stories_of(owner.__class__).items():
        name, value = prefix + attribute.lstrip("_"), held.get(attribute)
        if is_incidental(attribute, value):
            continue
        if story.first_use:
            given = values_of(story.first_use, {key: it for key, it in settings.items() if key != attribute})
            label = FIRST_RESET if any(method.name == "reset" for method, _ in story.first_use) else FIRST_USE
            found[name + label] = fixed(given[0] if len(given) == 1 else given)
            found[name + FLAG] = fixed(prefix + story.flag.lstrip("_"))._replace(compared=Compared.NEVER)
        elif not story.built:
            continue
        if isinstance(value, deque):
            found[f"{name}.maxlen"] = Setting(Size(held, attribute), "value", Compared.UNLESS_MOVED)
        elif story.from_argument and not story.replacements and isinstance(value, list | np.ndarray) and story.keys:
            found[name + SHAPE] = Setting(Size(held, attribute), "value", Compared.UNLESS_MOVED)
        if story.first_use or not story.by_chance:
            found[name + CODE] = fixed(values_of(story.built))._replace(compared=Compared.NEVER)
            found |= {name + USE: use} | _places(held, attribute, name, story)
    return found


def typed_items(values: dict[Any, Any], name: str) -> dict[str, Setting]:
    """The constants among the counters of a dict that no class tells anything about."""
    return {
        name + _keys(path): Setting(Item(values, path), "value", Compared.UNLESS_MOVED)
        for path, item in (items_in(values) if is_small(values) else ())
        if type(item) in (bool, int, float, str)
        and item
        and all(isinstance(key, str) and key.isidentifier() for key in path)
        and len(repr(item)) <= _MAX_TYPED
        and not is_incidental(path[-1], item)
    }


def counts_of(owner: Any) -> list[float]:
    """The values of the attributes that count up from zero."""
    counts = []
    for attribute, story in stories_of(owner.__class__).items():
        value = getattr(owner, "__dict__", {}).get(attribute)
        if not (story.built and story.foreseeable) or story.by_chance:
            continue
        if story.replacements and not story.from_argument and not any(map(describe, values_of(story.built))):
            counts += [value] if isinstance(value, int | float) else []
        elif story.keys and is_small(value):
            counts += [item for path, item in items_in(value) if type(item) is int and path[-1] in story.keys]
    return counts


def add_signs_of_use(settings: dict[str, Setting], signs: list[Any]) -> None:
    for setting in settings.values():
        if isinstance(setting.owner, _Use):
            setting.owner.around = signs


def mark_as_trained(settings: dict[str, Setting]) -> None:
    for setting in settings.values():
        if isinstance(setting.owner, _Use):
            with suppress(TypeError):
                _Use.trained[id(setting.owner.owner)] = setting.owner.owner


def is_evidence(name: str) -> bool:
    """Whether this only serves to find edits, and is nothing to list for people."""
    return name.endswith((START, SHAPE, FIRST_USE, FIRST_RESET, CODE, FLAG, USE))


def attribute_in(name: str) -> str:
    """The name of the attribute that a setting is about, or lies in."""
    return name.partition(" (")[0].partition("[")[0]


def _places(held: dict[str, Any], attribute: str, name: str, story: Story) -> dict[str, Setting]:
    """The attribute's start, and its items."""
    value, found = held.get(attribute), {}
    items = list(items_in(value)) if is_small(value) and not story.replacements else []
    # Only a key that the constructor spells out can be told from data.
    spelling = str(list(map(describe, values_of(story.built)))) if items else ""
    spelled = {path for path, _ in items if all(isinstance(key, str) and repr(key) in spelling for key in path)}
    for path, item in items:
        label, compared = name + _keys(path), Compared.UNLESS_MOVED
        if is_incidental(str(path[-1]), item):
            compared = Compared.NEVER
        elif not story.keys.isdisjoint(path) or isinstance(item, dict | list | set | deque | np.ndarray):
            label, compared = label + START, _as_start(story, type(item) is float)
        if path in spelled or None not in story.keys:
            found[label] = Setting(Item(held, (attribute, *path)), "value", compared)
    if not spelled or len(spelled) < len(items):
        found[name + START] = Setting(
            Item(held, (attribute,)), "value", _as_start(story, isinstance(value, int | float))
        )
    return found


def _as_start(story: Story, is_number: bool) -> Compared:
    if not (is_number and story.from_argument and story.lasts):
        return Compared.BY_CODE
    return Compared.IF_USED_ALIKE if story.foreseeable else Compared.IF_UNUSED


def _keys(path: Path) -> str:
    return "".join(f"[{describe(key)!r}]" for key in path)
