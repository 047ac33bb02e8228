"""What the code of a user's class does with each of its attributes."""

import dis
import functools
import inspect
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from ...state import is_library
from .bytecode import assignments
from .given_values import Code, guarded_blocks, statements, values_in
from .source import Method, methods_of, parameters

type Pieces = list[tuple[Method, Code]]


@dataclass
class Story:
    # The statements that build it, and those that assign it once, on first use.
    built: Pieces = field(default_factory=list)
    first_use: Pieces = field(default_factory=list)
    # The attribute that tells whether the first use is over.
    flag: str = ""
    by_chance: bool = False
    from_argument: bool = False
    # How many statements of the working methods replace it.
    replacements: int = 0
    # The keys under which they fill it. None stands for a key that is worked out.
    keys: set[Any] = field(default_factory=set)
    # Whether what it becomes depends only on how often they are called.
    foreseeable: bool = True
    # Whether its start still matters after a reset.
    lasts: bool = True


def values_of(pieces: Pieces, attributes: dict[str, Any] | None = None) -> list[Any]:
    return [value for method, code in pieces for value in values_in(code, method.function, attributes or {})]


@functools.cache
def stories_of(cls: type) -> dict[str, Story]:
    methods = [method for method in methods_of(cls) if not is_library(method.base)]
    stories: dict[str, Story] = defaultdict(Story)
    for method in methods:
        if method.works:
            _read_working(method, stories, {each.name for each in methods})
        elif not method.name.startswith(("set_", "__set")):
            _read_building(method, stories)
    for method in (method for method in methods if method.works):
        for block in guarded_blocks(_code(method)):
            if stories[block.flag].replacements == 1:
                for attribute in block.attributes():
                    stories[attribute].first_use.append((method, statements(block.code, attribute)))
                    stories[attribute].flag = block.flag
    for base in (base for base in cls.__mro__ if not is_library(base)):
        for name, member in vars(base).items():
            if isinstance(member, functools.cached_property) and inspect.isfunction(member.func):
                method = Method(base, name, member.func, works=True)
                stories[name] = Story(first_use=[(method, _code(method))], flag=name)
    return dict(stories)


def _read_building(method: Method, stories: dict[str, Story]) -> None:
    function = method.function
    for plain, followed in zip(
        assignments(function), assignments(function, parameters(function) - {"env"}), strict=True
    ):
        story = stories[plain.attribute]
        story.by_chance |= plain.by_chance
        story.from_argument |= followed.by_chance
        story.built.append((method, statements(_code(method), plain.attribute)))


def _read_working(method: Method, stories: dict[str, Story], siblings: set[str]) -> None:
    function = method.function
    helpers = {name for name in function.__code__.co_names if inspect.isfunction(function.__globals__.get(name))}
    unknown = {"env", "unwrapped", "super", *parameters(function), *siblings, *helpers}
    for attribute, unforeseeable, in_place, key in assignments(function, unknown):
        story = stories[attribute]
        story.foreseeable &= not unforeseeable
        if in_place:
            story.keys.add(key)
        else:
            story.replacements += 1
        if "reset" in method.name:
            # It lasts if its new value comes from its old one.
            own = [each for each in assignments(function, {attribute}) if each.attribute == attribute]
            story.lasts &= all(each.by_chance for each in own) and not unforeseeable


def _code(method: Method) -> Code:
    return list(dis.get_instructions(method.function))
