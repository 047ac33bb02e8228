"""The values that a method's code gives to attributes, so that an edit shows even where training has moved them."""

import dis
import inspect
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ...state import is_plain
from .setting import is_incidental

type Code = Sequence[dis.Instruction]

_STATEMENT_ENDS = ("STORE_ATTR", "STORE_SUBSCR", "POP_TOP", "RETURN_VALUE")
_CONSTANTS = ("LOAD_CONST", "LOAD_SMALL_INT")
_OUTSIDE = ("LOAD_GLOBAL", "LOAD_DEREF")


class Block(NamedTuple):
    """Code that runs only until it has assigned the attribute `flag`, as under `if self.flag is None`."""

    flag: str
    code: Code

    def attributes(self) -> set[str]:
        return _names(self.code, "STORE_ATTR")


def statements(code: Code, attribute: str) -> Code:
    """Those that assign or fill `attribute`, with the work on local variables that leads up to them."""
    found: list[dis.Instruction] = []
    pending: list[dis.Instruction] = []
    ended = False
    for instruction in code:
        # In `self.a, self.b = 1, 2`, only `self` is loaded between the two ends.
        if ended and not instruction.opname.startswith(("LOAD_FAST", "STORE_ATTR")):
            pending, ended = [], False
        pending.append(instruction)
        if instruction.opname in _STATEMENT_ENDS:
            stores = instruction.opname == "STORE_ATTR"
            if instruction.argval == attribute if stores else attribute in _names(pending, "LOAD_ATTR"):
                found += pending
            ended = True
    return found


def guarded_blocks(code: Code) -> Iterator[Block]:
    for index, jump in enumerate(code):
        if not jump.opname.startswith("POP_JUMP_IF"):
            continue
        test = [each for each in code[:index] if each.line_number == jump.line_number]
        skipped = [each for each in code[index + 1 :] if each.offset < (jump.jump_target or 0)]
        # Under `if self.flag: return`, the block is the rest of the method.
        block = code[index + 1 + len(skipped) :] if _only_returns(skipped) else skipped
        if _names(test, "COMPARE_OP") <= {"==", "!="}:
            for flag in _names(test, "LOAD_ATTR", "LOAD_CONST") & _names(block, "STORE_ATTR"):
                yield Block(flag, block)


def values_in(code: Code, function: Any, attributes: dict[str, Any]) -> list[Any]:
    """The constants in `code`, and what it reads from the script's variables and from `attributes`."""
    cells = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            cells[name] = cell.cell_contents
    found = []
    for index, instruction in enumerate(code):
        name, value = instruction.argval, None
        if instruction.opname in _CONSTANTS and code[index + 1].argrepr != "[]":
            name, value = "", instruction.argval
        elif instruction.opname in _OUTSIDE:
            scope = cells if instruction.opname == "LOAD_DEREF" else function.__globals__
            name, value = _followed(name, scope.get(name), code[index + 1 :])
        elif instruction.opname == "LOAD_ATTR":
            value = attributes.get(name)
        if value is not None and not isinstance(value, bool) and is_plain(value) and not is_incidental(name, value):
            found.append(value)
    return found


def _followed(name: str, value: Any, after: Code) -> tuple[str, Any]:
    """Of `config.reward["penalty"]`, only the penalty counts."""
    for instruction in after:
        key = instruction.argval
        if instruction.opname == "LOAD_ATTR" and not is_plain(value) and not isinstance(value, dict):
            name, value = key, inspect.getattr_static(value, key, None)
        elif instruction.opname in _CONSTANTS and isinstance(value, dict) and key in value:
            name, value = str(key), value[key]
        elif instruction.argrepr != "[]" and (instruction.opname, key) != ("LOAD_ATTR", "get"):
            break
    return name, value


def _only_returns(code: Code) -> bool:
    return bool(code) and code[-1].opname == "RETURN_VALUE" and not _names(code, "STORE_ATTR")


def _names(code: Code, *kinds: str) -> set[str]:
    return {each.argval for each in code if each.opname in kinds and isinstance(each.argval, str)}
