"""Reading what a function does from its bytecode, since its source is not always to be had."""

import dis
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest
from types import CodeType
from typing import Any, NamedTuple

_CHANCE_AND_CLOCK = re.compile(
    r"_?(np_)?random|rand(n|int|range)?|_?rng|default_rng|uniform|normal|choice|sample|integers|permutation|urandom"
    r"|shuffle|(process_)?time(_ns)?|perf_counter(_ns)?|monotonic(_ns)?|strftime|(utc)?now|today|uuid\d|token_\w+|getpid"
    r"|gethostname|id|hash|next"
)
# The next instruction is not reached from one of these.
_LEAVING = ("JUMP_FORWARD", "JUMP_BACKWARD", "RETURN_VALUE", "RAISE_VARARGS", "RERAISE")
# Methods that change their container in place.
_FILLING = ("append", "appendleft", "extend", "insert", "add", "update", "setdefault", "fill")


@dataclass
class _Named:
    """A variable or an attribute, or an item of one. It is true if chance or the clock went into it."""

    name: str
    is_attribute: bool
    by_chance: bool
    # The method of it that is about to be called, if any.
    method: str = ""
    # The value of a constant.
    constant: Any = None

    def __bool__(self) -> bool:
        return self.by_chance


# Whether chance or the clock went into a value on the interpreter's stack. A tuple has a flag for each item.
type _Flag = bool | _Named | list[_Flag]


def instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Also those of the functions inside it."""
    for instruction in dis.get_instructions(code):
        yield instruction
        if isinstance(instruction.argval, CodeType):
            yield from instructions(instruction.argval)


class Assignment(NamedTuple):
    attribute: str
    # Whether chance or the clock goes into its value.
    by_chance: bool
    # Whether it is filled, as by `append`, and not replaced.
    in_place: bool
    # The key under which it is filled, if that is a constant.
    key: Any = None


def assignments(function: Any, like_chance: Iterable[str] = ()) -> Iterator[Assignment]:
    """What comes from the names in `like_chance` counts as coming from chance."""
    return _follow(function.__code__, drawn=set(like_chance))


def _follow(code: CodeType, drawn: set[str]) -> Iterator[Assignment]:
    """Goes through the instructions once, in order. `drawn` collects the names whose values come from chance."""
    stack: list[_Flag] = []
    # The stack that earlier jumps bring to an offset.
    arriving: dict[int, list[_Flag]] = {}
    # Where each `for` loop ends, by the offset at which it starts.
    loop_ends: dict[int, int] = {}
    # Up to this offset, chance decides whether the code runs, as after `if random() < 0.5`.
    lucky_until, previous = 0, ""
    for instruction in dis.get_instructions(code):
        kind, target = instruction.opname, instruction.jump_target
        stack = _merged(stack, arriving.pop(instruction.offset, []))
        if instruction.offset < lucky_until and stack:
            stack[-1] = replace(stack[-1], by_chance=True) if isinstance(stack[-1], _Named) else True
        if kind == "STORE_ATTR":
            yield Assignment(instruction.argval, _any(stack[-2:-1]), in_place=False)
        elif (filled := _filled(instruction, stack)) is not None:
            if filled.by_chance:
                drawn.add(filled.name)
            if filled.is_attribute:
                key = getattr(stack[-1], "constant", None) if kind == "STORE_SUBSCR" else None
                yield Assignment(filled.name, filled.by_chance, in_place=True, key=key)
        elif isinstance(instruction.argval, CodeType):
            yield from _follow(instruction.argval, drawn)
        elif target is not None and previous == "COMPARE_OP" and _any(stack[-1:]):
            lucky_until = max(lucky_until, target)
        _apply(instruction, stack, drawn)
        if target is not None:
            if kind == "FOR_ITER":
                loop_ends[instruction.start_offset] = target
            # A jump back to a loop's start leads on to its end.
            target = loop_ends.get(target, target)
            arriving[target] = _merged(stack, arriving.get(target, []))
        if kind.startswith(_LEAVING):
            stack = []
        previous = kind


def _filled(instruction: dis.Instruction, stack: list[_Flag]) -> _Named | None:
    """The container that this instruction changes, as in `walls[index] = x`, `walls.append(x)` or `shuffle(walls)`."""
    if instruction.opname in ("STORE_SUBSCR", "STORE_SLICE"):
        # The value, the container, and the index or the slice's two ends.
        operands = stack[-3:] if instruction.opname == "STORE_SUBSCR" else stack[-4:]
        container = operands[1] if len(operands) > 2 else None
    elif instruction.opname == "CALL":
        # The function, a slot for its `self`, and the arguments.
        operands = stack[-(instruction.arg or 0) - 2 :]
        if len(operands) < 3 or not isinstance(function := operands[0], _Named):
            return None
        is_shuffle = function.name == "shuffle"
        container = operands[2] if is_shuffle else function if function.method else None
    else:
        return None
    return replace(container, by_chance=_any(operands)) if isinstance(container, _Named) else None


def _apply(instruction: dis.Instruction, stack: list[_Flag], drawn: set[str]) -> None:
    def pop(count: int) -> list[_Flag]:
        return [stack.pop() if stack else False for _ in range(count)]

    kind, argument = instruction.opname, instruction.arg or 0
    effect = dis.stack_effect(instruction.opcode, instruction.arg, jump=False)
    names = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
    if kind.startswith("STORE_") and isinstance(names[0], str):
        # STORE_ATTR finds the object on top of the value.
        flags = pop(2)[1:] if kind == "STORE_ATTR" else pop(kind.count("STORE_"))
        drawn.update(name for name, flag in zip(names, flags, strict=False) if _any(flag))
        stack += [_Named(names[-1], False, names[-1] in drawn)] * ("LOAD_" in kind)
    elif kind.startswith(("LOAD_FAST", "LOAD_DEREF")):
        stack += [_Named(name, False, name in drawn) for name in names]
    elif kind in ("LOAD_CONST", "LOAD_SMALL_INT") and isinstance(instruction.argval, str | int):
        stack.append(_Named("", False, False, constant=instruction.argval))
    elif kind in ("LOAD_GLOBAL", "LOAD_ATTR"):
        of_object = pop(kind == "LOAD_ATTR")
        flag = _any(of_object) or names[0] in drawn or bool(_CHANCE_AND_CLOCK.fullmatch(names[0]))
        loaded = _Named(names[0], kind == "LOAD_ATTR", flag)
        if names[0] in _FILLING and of_object and isinstance(of_object[0], _Named):
            loaded = replace(of_object[0], method=names[0])
        stack += [loaded] * (effect + len(of_object))
    elif (kind, instruction.argrepr) == ("BINARY_OP", "[]"):
        index, whole = pop(2)
        flag = _any([index, whole])
        stack.append(replace(whole, by_chance=flag) if isinstance(whole, _Named) else flag)
    elif kind == "SWAP" and len(stack) >= argument:
        stack[-1], stack[-argument] = stack[-argument], stack[-1]
    elif kind == "BUILD_TUPLE":
        stack.append(pop(argument))
    elif kind == "UNPACK_SEQUENCE":
        (whole,) = pop(1)
        stack += whole if isinstance(whole, list) else [whole] * argument
    elif kind in ("LIST_APPEND", "SET_ADD", "MAP_ADD"):
        # A comprehension's result lies `argument` places down, under its iterators.
        if _any(pop(-effect)) and len(stack) >= argument:
            stack[-argument] = True
    elif kind.startswith(("POP_", "END_FOR")):
        pop(-effect)
    elif kind == "COPY":
        stack.append(stack[-argument] if len(stack) >= argument else False)
    elif kind == "FOR_ITER":
        stack.append(_any(stack[-1:]))
    elif effect > 0:
        stack += [False] * effect
    elif effect < 0:
        stack.append(_any(pop(1 - effect)))


def _merged(first: list[_Flag], second: list[_Flag]) -> list[_Flag]:
    return [other if _any(other) or one is False else one for one, other in zip_longest(first, second, fillvalue=False)]


def _any(flag: _Flag) -> bool:
    return any(map(_any, flag)) if isinstance(flag, list) else bool(flag)
