"""Old import paths that lead to today's modules."""

import importlib
import importlib.abc
import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class Aliases(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Answers `import root.rest` with the first module among `candidates(".rest")` that exists.

    The module itself is handed out, since a second copy would have classes of its own.
    """

    def __init__(self, root: str, candidates: Callable[[str], list[str]]) -> None:
        self._root = root
        self._candidates = candidates

    def install(self) -> None:
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not f"{name}.".startswith(f"{self._root}."):
            return None
        real = next(filter(_exists, self._candidates(name.removeprefix(self._root))), None)
        return None if real is None else ModuleSpec(name, self, loader_state=real)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        sys.modules[module.__name__] = importlib.import_module(module.__spec__.loader_state)


def _exists(name: str) -> bool:
    try:
        return importlib.util.find_spec(name) is not None
    except ModuleNotFoundError:
        return False
