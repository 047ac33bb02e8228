"""Hyperparameters as things that can be read, compared and set."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np


class Setting(NamedTuple):
    """Where a hyperparameter lives, so that it can be compared with a checkpoint's and kept over it."""

    owner: Any
    attribute: str

    def current(self) -> Any:
        value = getattr(self.owner, self.attribute)
        return value.numpy() if hasattr(value, "numpy") else value

    def value(self) -> Any:
        """As a JSON value; a learning rate schedule counts with its arguments, other objects by their class."""
        return _describe(self.current())


def _describe(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = float(str(value)) if value.dtype == np.float32 and not value.ndim else value.tolist()
    if isinstance(value, list | tuple):
        return [_describe(item) for item in value]
    if callable(value) and hasattr(value, "get_config"):
        with suppress(NotImplementedError):
            arguments = ", ".join(f"{name}={_describe(each)}" for name, each in value.get_config().items())
            return f"{type(value).__name__}({arguments})"
    return value if isinstance(value, bool | int | float | str | None) else type(value).__name__


def settings_of(owner: Any, names: Iterable[str], prefix: str = "") -> dict[str, Setting]:
    return {prefix + name: Setting(owner, name) for name in names if hasattr(owner, name)}
